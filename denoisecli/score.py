"""Scoring a picture against its reference."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np

from denoisecli.errors import ImageError
from denoisecli.frames import Frame, MappedRows
from denoisecli.images import exif
from denoisecli.images.convert import value_range
from denoisecli.images.picture import Picture
from denoisecli.metrics import Sums, band_sums, window_for
from denoisecli.regions import REGIONS, region_masks
from denoisecli.scaling import OVERSHOOT
from denoisecli.settings import usable_cores

_BAND = 48


def upright_frames(picture: Picture) -> list[Frame]:
    turn = exif.orientation(picture.metadata)
    return [
        frame if turn == 1 else replace(frame, pixels=exif.upright(frame.pixels[:], turn)) for frame in picture.frames
    ]


def _samples(frame: Frame) -> list[int]:
    return [index for index in range(frame.pixels.shape[2]) if index != frame.alpha]


def _size(frames: Sequence[Frame]) -> str:
    height, width, _ = frames[0].pixels.shape
    return f"{width}×{height}×{len(_samples(frames[0]))}" + (f" in {len(frames)} frames" if len(frames) > 1 else "")


def in_units_of(frame: Frame, reference: Frame) -> Frame:
    if frame.nominal == reference.nominal:
        return frame
    (black, white), (low, high) = frame.nominal, reference.nominal
    gain = (high - low) / (white - black)
    return replace(frame, pixels=MappedRows(frame.pixels, lambda rows: (rows.astype(float) - black) * gain + low))


def _far_range(frames: Sequence[Frame]) -> float | None:
    """The range of floats that are plainly not on a scale of 0..1."""
    if frames[0].pixels.dtype.kind != "f":
        return None
    lows, highs = zip(*map(value_range, frames), strict=True)
    return max(highs) - min(lows) or 1.0 if min(lows) < -2 * OVERSHOOT or max(highs) > 1 + 2 * OVERSHOOT else None


def _bands(image: Frame, reference: Frame, data_range: float) -> Iterator[tuple]:
    height = image.pixels.shape[0]
    tall = window_for(height)
    for top in range(0, height - tall + 1, _BAND):
        x, y = (frame.pixels[top : top + _BAND + tall - 1] for frame in (image, reference))
        own_rows = _BAND if top + len(x) < height else len(x)
        for first, second in zip(_samples(image), _samples(reference), strict=True):
            yield x[..., first], y[..., second], data_range, tall, own_rows


def _region_errors(pairs: list[tuple[Frame, Frame]], data_range: float) -> dict[str, float | None]:
    totals = {name: np.zeros(2) for name in REGIONS}
    for pair in pairs:
        x, y = (frame.pixels[:][..., _samples(frame)].astype(np.float32) / data_range for frame in pair)
        squared = np.square(x - y).mean(2)
        for name, mask in region_masks(y.mean(2)).items():
            inside = squared[mask & np.isfinite(squared)]
            totals[name] += (inside.sum(dtype=float), inside.size)
    return {f"rmse_{name}": 255 * math.sqrt(total / n) if n else None for name, (total, n) in totals.items()}


def compare(
    images: Sequence[Frame], references: Sequence[Frame], data_range: float | None = None, regions: bool = False
) -> dict[str, float | None]:
    """PSNR and SSIM over every frame and every channel but alpha, and the range that they were taken against.

    Files of different depths are matched by their nominal ranges, unless a range is given or one holds large floats.
    """
    shapes = [[(*frame.pixels.shape[:2], len(_samples(frame))) for frame in side] for side in (images, references)]
    if shapes[0] != shapes[1]:
        raise ImageError(f"it is {_size(images)}, but its reference is {_size(references)}")
    pairs = list(zip(images, references, strict=True))
    data_range = data_range or _far_range(references)
    if data_range is None:
        black, white = references[0].nominal
        data_range = white - black
        if images[0].nominal != references[0].nominal and not _far_range(images):
            pairs = [(in_units_of(image, reference), reference) for image, reference in pairs]
    sums, bands = Sums(), (band for pair in pairs for band in _bands(*pair, data_range))
    with ThreadPoolExecutor(usable_cores()) as pool:
        while some := list(islice(bands, 64)):
            for part in pool.map(lambda band: band_sums(*band), some):
                sums.add(part)
    if not sums.values:
        raise ImageError("it has no finite values in common with its reference")
    scores: dict[str, float | None] = {"psnr": sums.psnr, "ssim": sums.ssim, "data_range": data_range}
    return scores | (_region_errors(pairs, data_range) if regions else {})


def before_and_after(before: dict[str, float | None], after: dict[str, float | None]) -> dict[str, float | None]:
    return {f"{name}_before": value for name, value in before.items() if name != "data_range"} | after
