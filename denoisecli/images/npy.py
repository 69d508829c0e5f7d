"""NumPy's .npy, and arrays as pictures."""

import numpy as np

from denoisecli.errors import ImageError
from denoisecli.frames import array_frames, assembled
from denoisecli.images.picture import Bands, Picture, Sink, Source

_MOST_CHANNELS = 4


def stack_axes(shape: tuple[int, ...]) -> str:
    """Letters for the unnamed axes before Y and X. The last of them that is short enough is taken for channels."""
    axes = ["Q"] * len(shape)
    if short := [index for index, length in enumerate(shape) if 1 < length <= _MOST_CHANNELS]:
        axes[short[-1]] = "C"
    return "".join(axes)


def _guessed_axes(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        raise ImageError(f"an array of shape {shape} is not an image")
    if len(shape) > 2 and (shape[-1] <= _MOST_CHANNELS or 2 * shape[-1] <= min(shape[-3:-1])):
        return "Q" * (len(shape) - 3) + "YXS"
    return stack_axes(shape[:-2]) + "YX"


def stack_of(shape: tuple[int, ...], axes: str) -> tuple[tuple[str, int], ...]:
    return tuple((axis, length) for axis, length in zip(axes, shape, strict=True) if axis not in "YXS")


def read(source: Source) -> Picture:
    array = np.load(source.path, mmap_mode="r", allow_pickle=False)
    axes = (source.reading.axes or _guessed_axes(array.shape)).upper()
    source.admit_array(array.shape, axes)
    frames = array_frames(np.asarray(array), axes)
    picture = Picture("NumPy", frames, stack=stack_of(array.shape, axes), original=(array.shape, axes))
    if not source.reading.axes and (picture.stack or frames[0].pixels.shape[2] > 3):
        picture.notes.append(f"shape {array.shape} is taken as {axes}{', RGBA' * bool(frames[0].alpha)} (see --axes)")
    return picture


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    np.save(sink.file, assembled(picture.frames, bands, *(picture.original or picture.array_layout)))
