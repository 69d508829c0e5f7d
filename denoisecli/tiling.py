"""Tile geometry, one axis at a time, and the blending of overlapping tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Span:
    """A tile's place along one axis. It may run past the image's end, where the image is mirrored."""

    start: int
    size: int
    kept: range
    """The pixels that this tile is the best one for. The tiles' ranges partition the axis."""

    @property
    def window(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def core(self) -> slice:
        """`kept`, counted from the tile's start."""
        return slice(self.kept.start - self.start, self.kept.stop - self.start)


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def halo_spans(length: int, tile: int, halo: int, step: int) -> list[Span]:
    """Equal tiles on the network's grid, each keeping about `tile` pixels that lie `halo` from its inner edges."""
    padded, halo = round_up(length, step), round_up(halo, step)
    count = max(1, -(-(padded - 2 * halo) // round_up(tile, step)))
    size = round_up(-(-(padded + 2 * halo * (count - 1)) // count), step)
    starts = sorted({min(index * (size - 2 * halo), padded - size) for index in range(count)})
    cuts = [0, *(start + halo for start in starts[1:]), length]
    return [Span(start, size, range(cuts[index], cuts[index + 1])) for index, start in enumerate(starts)]


def overlapping_spans(length: int, tile: int, overlap: int, step: int) -> list[Span]:
    """Equal tiles, spread evenly, that share at least `overlap` pixels. Each keeps what no later tile reaches."""
    size = round_up(min(tile, length), step)
    if size >= length:
        return [Span(0, size, range(length))]
    gaps = -(-(length - size) // (size - overlap))
    starts = [index * (length - size) // gaps for index in range(gaps + 1)]
    return [Span(start, size, range(start, stop)) for start, stop in zip(starts, [*starts[1:], length], strict=True)]


def blend_weights(spans: Sequence[Span]) -> list[np.ndarray]:
    """For each span, weights that fade smoothly toward its ends and sum to 1 at every pixel."""
    size = spans[0].size
    bell = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    total = np.zeros(spans[-1].start + size)
    for span in spans:
        total[span.window] += bell
    return [(bell / total[span.window]).astype(np.float32) for span in spans]


def mirrored(tile: np.ndarray, height: int, width: int) -> np.ndarray:
    """Extend an (H, W, C) tile down and to the right. NumPy mirrors as often as a small tile needs."""
    if tile.shape[:2] == (height, width):
        return tile
    return np.pad(tile, ((0, height - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)), mode="reflect")
