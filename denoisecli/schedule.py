"""The work of a plan, cut into rows of tasks and run in order on a pool of threads."""

from collections import defaultdict, deque
from collections.abc import Generator, Hashable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np

from denoisecli.architectures import Contract
from denoisecli.engines import Engine
from denoisecli.frames import Frame, unchanged_bands
from denoisecli.sweep import Part, Row, Sweep, ready

_SHORT_HALO = 32
"""On average, what lies farther away changes a pixel by less than 8-bit files round off."""
_SHARED_SIDE = 256
"""Small frames go through the network in batches of this many pixels squared."""


@dataclass(slots=True)
class Plan:
    """What will be done to each channel of some frames."""

    frames: Sequence[Frame]
    strength: float
    parts: dict[Hashable, list[Part]] = field(default_factory=dict)

    @property
    def all_parts(self) -> list[Part]:
        return [part for parts in self.parts.values() for part in parts]


@dataclass(frozen=True, slots=True)
class Tiler:
    engine: Engine
    contract: Contract
    tile: int
    batch: int
    exact: bool
    """Use the whole halo even for 8-bit data."""

    def _sweep(self, plan: Plan, frame: Frame) -> Sweep:
        return Sweep(self.engine, self.contract, frame, plan.parts.get(frame.channel, []), plan.strength)

    def _frame_rows(self, sweep: Sweep) -> Iterator[Row]:
        radius = self.contract.radius
        if not sweep.parts:
            return (Row([], partial(ready, [band])) for band in unchanged_bands([sweep.frame]))
        if radius is None:
            return sweep.blended(self.tile, self.batch)
        fine = self.exact or sweep.frame.pixels.dtype.itemsize > 1
        exact = fine and any(part.precision == "fp32" for part in sweep.parts)
        return sweep.haloed(self.tile, radius if exact else min(radius, _SHORT_HALO))

    def _shared_row(self, plan: Plan, frames: list[Frame]) -> Row:
        bands, channels = [frame.pixels[:].copy() for frame in frames], defaultdict(list)
        for frame, band in zip(frames, bands, strict=True):
            channels[frame.channel].append(band)
        sweeps = {frame.channel: self._sweep(plan, frame) for frame in frames}
        return Row([partial(sweeps[key].together, small) for key, small in channels.items()], partial(ready, bands))

    def rows(self, plan: Plan) -> Iterator[Row]:
        for (height, width, _), alike in groupby(plan.frames, lambda frame: frame.pixels.shape):
            frames, count = list(alike), min(self.tile, _SHARED_SIDE) ** 2 // (height * width)
            if min(count, len(frames)) > 1 and self.contract.radius is not None:
                yield from (self._shared_row(plan, frames[n : n + count]) for n in range(0, len(frames), count))
            else:
                yield from (row for frame in frames for row in self._frame_rows(self._sweep(plan, frame)))


def run_rows(rows: Iterator[Row], pool: Executor, lead: int) -> Generator[np.ndarray, None, None]:
    """The rows' bands in order, with the pool kept `lead` tasks ahead."""
    ahead: deque[tuple[Row, list[Future]]] = deque()
    try:
        while True:
            while sum(len(futures) or 1 for _, futures in list(ahead)[1:]) < lead and (row := next(rows, None)):
                ahead.append((row, [pool.submit(task) for task in row.tasks]))
            if not ahead:
                return
            bands = ahead[0][0].finish([future.result() for future in ahead[0][1]])
            ahead.popleft()
            yield from bands
    finally:
        for _, futures in ahead:
            for future in futures:
                future.cancel()
