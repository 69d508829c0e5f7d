"""The Python interface: a model, ready to denoise arrays and frames."""

import math
import os
import threading
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from denoisecli.engines import Engine, open_engine
from denoisecli.errors import DeviceError, DeviceMemoryError, ImageError
from denoisecli.frames import Frame, array_frames, assembled, unchanged_bands
from denoisecli.models import Model, find_model
from denoisecli.settings import Compute, Treatment, parse_sigma
from denoisecli.survey import Survey, survey_channel
from denoisecli.sweep import Part, Row, Sweep, ready

T = TypeVar("T")

_FAINTEST_NOISE = {"int8": (3, math.inf), "bf16": (3, 20), "fp16": (3, 20), "fp32": (0, 0)}
"""The noise, in 255ths of the scale, below which a precision's rounding would show: in 8-bit data, and in deeper."""
_SHORT_HALO = 32
"""What lies farther away changes a pixel by less than 8-bit files or reduced precision round off."""
_SHARED_SIDE = 256
"""Small frames go through the network in batches of this many pixels squared."""
_SMALLEST_RETRY = 128


@dataclass(slots=True)
class Plan:
    """What will be done to each channel of some frames."""

    frames: Sequence[Frame]
    strength: float
    parts: dict[Hashable, list[Part]] = field(default_factory=dict)

    @property
    def all_parts(self) -> list[Part]:
        return [part for parts in self.parts.values() for part in parts]


class Denoiser:
    """Denoises arrays with one model. It may be called from several threads.

    `model` is a catalogue name, a checkpoint's path or an hf:// address.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "addunet-camera",
        *,
        device: str = "auto",
        precision: str = "auto",
        tile: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.compute = Compute(device, precision, tile, threads)
        self.model = model if isinstance(model, Model) else find_model(os.fspath(model))
        self.engine: Engine = open_engine(self.model, self.compute)
        if precision not in ("auto", *self.engine.precisions):
            known = ", ".join(self.engine.precisions)
            raise DeviceError(f"{self.engine.label} cannot run {self.model.name} in {precision}, only in {known}")
        self._tile = tile or (self.model.tile if self.model.contract.radius is None else self.engine.tile)
        measured = self.model.entry and self.model.entry.int8
        automatic = [name for name in self.engine.precisions if name != "int8" or measured]
        self._precisions = automatic if precision == "auto" else [precision]
        self._batch = self.engine.batch
        self._pool = ThreadPoolExecutor(self.engine.workers, "denoise")
        self._stopped = threading.Event()

    def prepare(self) -> None:
        """Get the engine ready now, and not at the first image."""
        self.engine.prepare(self._precisions[0])

    @property
    def takes_sigma(self) -> bool:
        return self.model.contract.guide == "sigma"

    def __call__(
        self, image: ArrayLike, sigma: float | str | None = None, strength: float = 1.0, axes: str | None = None
    ) -> np.ndarray:
        """Denoise an (H, W) or (H, W, C) array, and return one of the same shape and dtype.

        Three channels are RGB and four RGBA; any other number are separate grey planes. `axes` names another
        layout, such as "TCYX". `sigma` is in 255ths of the dtype's range; floats are nominally 0..1.
        """
        array, treatment = np.asarray(image), Treatment(parse_sigma(sigma), strength)
        if axes is None and array.ndim not in (2, 3):
            raise ImageError(f"an array of shape {array.shape} is not (H, W) or (H, W, C): name its axes")
        axes = (axes or "YXS"[: array.ndim]).upper()
        if sigma is not None and not self.takes_sigma:
            warnings.warn(f"{self.model.name} is blind and takes no sigma", stacklevel=2)
        plan = self.plan(array_frames(array, axes), treatment)
        for doubt in {part.survey.doubt for part in plan.all_parts} - {None}:
            warnings.warn(str(doubt), stacklevel=2)
        return self.deliver(plan, lambda bands: assembled(plan.frames, bands, array.shape, axes))

    def _precision(self, survey: Survey, frame: Frame) -> str:
        deep = frame.pixels.dtype.itemsize > 1
        safe = (name for name in self._precisions if 255 * survey.noise >= _FAINTEST_NOISE[name][deep])
        return next(safe, self._precisions[-1])

    def plan(self, frames: Sequence[Frame], treatment: Treatment) -> Plan:
        plan, channels = Plan(frames, treatment.strength), defaultdict(list)
        if treatment.strength == 0 or (treatment.sigma == 0 and self.takes_sigma):
            return plan
        for frame in frames:
            if frame.pixels.dtype != bool:
                channels[frame.channel].append(frame)
        for channel, members in channels.items():
            surveys = survey_channel(members, treatment.sigma, self.model.contract)
            plan.parts[channel] = [
                Part(samples, survey, self._precision(survey, members[0])) for samples, survey in surveys
            ]
        return plan

    def _sweep(self, plan: Plan, frame: Frame) -> Sweep:
        return Sweep(self.engine, self.model.contract, frame, plan.parts.get(frame.channel, []), plan.strength)

    def _frame_rows(self, sweep: Sweep) -> Iterator[Row]:
        radius = self.model.contract.radius
        if not sweep.parts:
            return (Row([], partial(ready, [band])) for band in unchanged_bands([sweep.frame]))
        if radius is None:
            return sweep.blended(self._tile, self._batch)
        fine = self.compute.precision == "fp32" or sweep.frame.pixels.dtype.itemsize > 1
        exact = fine and any(part.precision == "fp32" for part in sweep.parts)
        return sweep.haloed(self._tile, radius if exact else min(radius, _SHORT_HALO))

    def _shared_row(self, plan: Plan, frames: list[Frame]) -> Row:
        bands, channels = [frame.pixels[:].copy() for frame in frames], defaultdict(list)
        for frame, band in zip(frames, bands, strict=True):
            channels[frame.channel].append(band)
        sweeps = {frame.channel: self._sweep(plan, frame) for frame in frames}
        return Row([partial(sweeps[key].together, small) for key, small in channels.items()], partial(ready, bands))

    def _rows(self, plan: Plan) -> Iterator[Row]:
        for (height, width, _), alike in groupby(plan.frames, lambda frame: frame.pixels.shape):
            frames, count = list(alike), min(self._tile, _SHARED_SIDE) ** 2 // (height * width)
            if min(count, len(frames)) > 1 and self.model.contract.radius is not None:
                yield from (self._shared_row(plan, frames[n : n + count]) for n in range(0, len(frames), count))
            else:
                yield from (row for frame in frames for row in self._frame_rows(self._sweep(plan, frame)))

    def _bands(self, plan: Plan) -> Generator[np.ndarray, None, None]:
        """The results from top to bottom, frame after frame, with the workers kept a little ahead."""
        ahead: deque[tuple[Row, list[Future]]] = deque()
        rows = self._rows(plan)

        def result(future: Future) -> object:
            if self._stopped.is_set():
                raise CancelledError
            return future.result()

        try:
            while True:
                while sum(len(futures) or 1 for _, futures in list(ahead)[1:]) < 2 * self.engine.workers:
                    if (row := next(rows, None)) is None:
                        break
                    ahead.append((row, [self._pool.submit(task) for task in row.tasks]))
                if not ahead:
                    return
                bands = ahead[0][0].finish([result(future) for future in ahead[0][1]])
                ahead.popleft()
                yield from bands
        finally:
            for _, futures in ahead:
                for future in futures:
                    future.cancel()

    def deliver(self, plan: Plan, consume: Callable[[Iterator[np.ndarray]], T]) -> T:
        """Give `consume` the plan's bands. If the device runs out of memory, it starts again with smaller tiles."""
        while True:
            bands, tile, batch = self._bands(plan), self._tile, self._batch
            try:
                return consume(bands)
            except DeviceMemoryError:
                if batch == 1 and tile <= _SMALLEST_RETRY:
                    raise
                self._tile, self._batch = (tile if batch > 1 else tile // 2), 1
            finally:
                bands.close()

    def stop(self) -> None:
        """End the work of every thread that is using this denoiser, for good."""
        self._stopped.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
