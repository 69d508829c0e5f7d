"""One frame's way through a network: a row of tiles at a time, so that memory does not grow with its height."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from denoisecli.architectures import Contract
from denoisecli.engines import Engine
from denoisecli.errors import ModelError
from denoisecli.frames import Frame
from denoisecli.survey import Survey
from denoisecli.tiling import Span, blend_weights, halo_spans, mirrored, overlapping_spans, round_up

_OVERLAP_SHARE = 8
"""Tiles of a network that sees its whole tile share one part in this many with their neighbours."""


@dataclass(frozen=True, slots=True)
class Part:
    """Samples that are denoised together, and how."""

    samples: slice
    survey: Survey
    precision: str


@dataclass(frozen=True, slots=True)
class Row:
    """Tasks that may run in any order and on any thread, and what makes bands of pixels of their results."""

    tasks: list[Callable[[], object]]
    finish: Callable[[list], list[np.ndarray]]


def ready(bands: list[np.ndarray], _: list) -> list[np.ndarray]:
    """The `finish` of a row whose tasks write into its bands."""
    return bands


@dataclass(frozen=True, slots=True)
class Sweep:
    engine: Engine
    contract: Contract
    frame: Frame
    parts: Sequence[Part]
    strength: float

    def _hidden(self, part: Part, pixels: np.ndarray) -> np.ndarray | None:
        return self.frame.hidden(pixels, part.samples, part.survey.padding)

    def _changes(self, part: Part, windows: list[np.ndarray], height: int, width: int) -> np.ndarray:
        """The network's change to each of some (h, w, samples) windows, on the network's scale."""
        survey, count = part.survey, part.samples.stop - part.samples.start
        if survey.levels is not None and all(np.isin(w[..., part.samples], survey.levels).all() for w in windows):
            return np.zeros((len(windows), height, width, count), np.float32)
        windows = [mirrored(window, height, width) for window in windows]
        scaled = [survey.scale.centred(w[..., part.samples], self._hidden(part, w)) for w in windows]
        tiles = scaled[0][None] if len(scaled) == 1 else np.stack(scaled)
        if count < self.contract.channels:
            tiles = np.concatenate([tiles] * 3, 3)
        change = self.engine.run(np.ascontiguousarray(tiles), survey.guide, part.precision)
        if count < self.contract.channels or (survey.neutral and (tiles[..., :1] == tiles).all()):
            change = (change[..., :1] + change[..., 1:2] + change[..., 2:]) / 3
        if not np.isfinite(change[:, ::4, ::4].sum()):
            raise ModelError("the model gave values that are not numbers; its weights are damaged")
        return change

    def _apply(self, part: Part, pixels: np.ndarray, change: np.ndarray) -> None:
        """Add a change to (h, w, samples) pixels in place, leaving hidden ones as they are."""
        values = pixels[..., part.samples]
        exact = np.result_type(values.dtype, np.float32)
        result = np.multiply(change, part.survey.scale.span * self.strength, dtype=exact)
        result = np.add(result, values, out=result if result.shape == values.shape else None)
        if values.dtype.kind == "f":
            limits = np.finfo(values.dtype)
            np.clip(result, limits.min, limits.max, out=result)
        else:
            black, white = self.frame.nominal
            np.clip(np.rint(result, out=result), black, min(white, np.nextafter(float(white + 1), 0)), out=result)
        if ceiling := part.survey.scale.ceiling:
            np.minimum(result, np.maximum(values, ceiling), out=result)
        hidden = self._hidden(part, pixels)
        np.copyto(values, result, "unsafe", True if hidden is None else ~hidden[..., None])

    def together(self, small: list[np.ndarray]) -> None:
        """Denoise whole frames like this one in place, as a batch. Singly, each costs more to start than to run."""
        height, width = (round_up(side, self.contract.step) for side in self.frame.pixels.shape[:2])
        for part in self.parts:
            for pixels, change in zip(small, self._changes(part, small, height, width), strict=True):
                self._apply(part, pixels, change[: len(pixels), : pixels.shape[1]])

    def _haloed_tile(self, part: Part, source: np.ndarray, band: np.ndarray, row: Span, column: Span) -> None:
        change = self._changes(part, [source[:, column.window]], row.size, column.size)[0, row.core, column.core]
        self._apply(part, band[:, column.kept.start : column.kept.stop], change)

    def haloed(self, tile: int, halo: int) -> Iterator[Row]:
        """For a network with a finite radius: each pixel comes from one tile."""
        rows, columns = (halo_spans(side, tile, halo, self.contract.step) for side in self.frame.pixels.shape[:2])
        for row in rows:
            source = self.frame.pixels[row.window]
            band = source[row.core].copy()
            yield Row(
                [partial(self._haloed_tile, part, source, band, row, at) for part in self.parts for at in columns],
                partial(ready, [band]),
            )

    def _weighted(self, part: Part, source: np.ndarray, row: Span, group: list[tuple[Span, np.ndarray]]) -> list:
        changes = self._changes(part, [source[:, span.window] for span, _ in group], row.size, group[0][0].size)
        return [(part, span, change * weights[:, None]) for (span, weights), change in zip(group, changes, strict=True)]

    def blended(self, tile: int, batch: int) -> Iterator[Row]:
        """For a network that sees its whole tile: neighbouring tiles fade into each other."""
        (height, width, samples), tile = self.frame.pixels.shape, round_up(tile, self.contract.step)
        rows, columns = (
            overlapping_spans(n, tile, tile // _OVERLAP_SHARE, self.contract.step) for n in (height, width)
        )
        across = list(zip(columns, blend_weights(columns), strict=True))
        groups = [across[first : first + batch] for first in range(0, len(across), batch)]
        total = np.zeros((rows[0].size, columns[-1].window.stop, samples), np.float32)

        def finish(source: np.ndarray, row: Span, weights: np.ndarray, results: list) -> list[np.ndarray]:
            for part, column, change in (tile for result in results for tile in result):
                total[:, column.window, part.samples] += change * weights[:, None, None]
            band, done = source[row.core].copy(), len(row.kept)
            for part in self.parts:
                self._apply(part, band, total[:done, :width, part.samples])
            total[:] = np.roll(total, -done, 0)
            total[-done:] = 0
            return [band]

        for row, weights in zip(rows, blend_weights(rows), strict=True):
            source = self.frame.pixels[row.window]
            yield Row(
                [partial(self._weighted, part, source, row, group) for part in self.parts for group in groups],
                partial(finish, source, row, weights),
            )
