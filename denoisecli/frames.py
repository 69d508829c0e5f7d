"""Frames: the two-dimensional pictures that every array and file is taken apart into."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from denoisecli.errors import ImageError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Rows(Protocol):
    """(H, W, samples) pixels that are read by slices of rows: an array, or a part of a file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class MappedRows:
    """Rows that pass through a function as they are read."""

    def __init__(self, rows: Rows, change: Callable[[np.ndarray], np.ndarray]) -> None:
        self._rows, self._change = rows, change
        example = change(np.zeros((1, 1, rows.shape[2]), rows.dtype))
        self.shape, self.dtype = (*rows.shape[:2], example.shape[2]), example.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._change(self._rows[rows])


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Rows
    colour: bool = False
    """The first three samples are red, green and blue. Any other sample but alpha is a grey plane of its own."""
    alpha: int | None = None
    """Which sample is alpha."""
    bits: int | None = None
    """The bits of a sample, where the file has fewer than the dtype."""
    channel: Hashable = 0
    """Frames of one channel share one scale and one measure of their noise."""
    missing: float | None = None
    """The value that stands for no data."""

    def __post_init__(self) -> None:
        if self.pixels.dtype.kind not in "buif":
            raise ImageError(f"{self.pixels.dtype} values are not an image")
        if 0 in self.pixels.shape:
            raise ImageError("the image has no pixels")

    @property
    def nominal(self) -> tuple[float, float]:
        """Black and white."""
        dtype = self.pixels.dtype
        if dtype.kind in "bf":
            return 0, 1
        count = 2 ** (self.bits or 8 * dtype.itemsize)
        return (0, count - 1) if dtype.kind == "u" else (-count // 2, count // 2 - 1)

    @property
    def parts(self) -> list[slice]:
        """The samples that are denoised together."""
        first = 3 if self.colour else 0
        planes = [slice(index, index + 1) for index in range(first, self.pixels.shape[2]) if index != self.alpha]
        return [slice(0, 3), *planes] if self.colour else planes

    def hidden(self, pixels: np.ndarray, part: slice, padding: float | None = None) -> np.ndarray | None:
        """Where some of this frame's (..., samples) pixels are transparent, missing or not finite. None: nowhere."""
        masks = [] if self.alpha is None else [pixels[..., self.alpha] == 0]
        if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels[..., part])).all():
            masks.append(~finite.all(-1))
        masks += [(pixels[..., part] == value).all(-1) for value in (self.missing, padding) if value is not None]
        return np.any(masks, 0) if any(mask.any() for mask in masks) else None


def luma(picture: np.ndarray) -> np.ndarray:
    return picture if picture.shape[2] == 1 else (picture @ _LUMA)[..., None]


def plain_frame(pixels: np.ndarray, bits: int | None = None) -> Frame:
    """Grey, grey with alpha, RGB or RGBA, as a decoder of everyday formats gives it."""
    pixels = np.atleast_3d(pixels)
    samples = pixels.shape[2]
    return Frame(pixels, samples >= 3, samples - 1 if samples in (2, 4) else None, bits)


def planes(array: np.ndarray, axes: str) -> Iterator[tuple[int, np.ndarray]]:
    """The channel number and an (H, W, samples) view of each frame of an array."""
    if len(axes) != array.ndim or not all(axes.count(axis) in (axis in "YX", 1) for axis in "YXCS"):
        raise ImageError(f"axes '{axes}' do not fit an array of shape {array.shape}: give one letter each, Y and X too")
    if "S" not in axes:
        array, axes = array[..., None], axes + "S"
    array = np.moveaxis(array, [axes.index(axis) for axis in "YXS"], [-3, -2, -1])
    leading = [axis for axis in axes if axis not in "YXS"]
    for place in np.ndindex(array.shape[:-3]):
        yield (place[leading.index("C")] if "C" in leading else 0), array[place]


def array_frames(array: np.ndarray, axes: str) -> list[Frame]:
    """S of 3 or 4 is RGB or RGBA. Other S, and C, are grey channels. Any other axis counts frames."""
    samples = array.shape[axes.index("S")] if "S" in axes[: array.ndim] else 1
    colour, alpha = samples in (3, 4), 3 if samples == 4 else None
    frames = [Frame(view, colour, alpha, channel=channel) for channel, view in planes(array, axes)]
    if not frames:
        raise ImageError("the image has no pixels")
    return frames


def frame_bands(frame: Frame, bands: Iterator[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Take one frame's worth from a stream of bands, and say which rows each band is."""
    top = 0
    while top < frame.pixels.shape[0]:
        band = next(bands)
        yield slice(top, top + len(band)), band
        top += len(band)


def gathered(frame: Frame, bands: Iterator[np.ndarray], into: np.ndarray | None = None) -> np.ndarray:
    whole = np.empty(frame.pixels.shape, frame.pixels.dtype) if into is None else into
    for rows, band in frame_bands(frame, bands):
        whole[rows] = band
    return whole


def assembled(frames: Sequence[Frame], bands: Iterator[np.ndarray], shape: tuple[int, ...], axes: str) -> np.ndarray:
    """The array that `array_frames` would take apart into such frames."""
    array = np.empty(shape, frames[0].pixels.dtype)
    for frame, (_, view) in zip(frames, planes(array, axes), strict=True):
        gathered(frame, bands, view)
    return array


def unchanged_bands(frames: Iterable[Frame], rows: int = 512) -> Iterator[np.ndarray]:
    for frame in frames:
        for top in range(0, frame.pixels.shape[0], rows):
            yield frame.pixels[top : top + rows]
