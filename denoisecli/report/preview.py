"""Small pictures of a before and an after, for a report."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from denoisecli.frames import Frame
from denoisecli.images import open_picture
from denoisecli.sampling import evenly
from denoisecli.score import upright_frames
from denoisecli.settings import Reading

T = TypeVar("T")
MOST_PREVIEWS = 12
_OVERVIEW = 900
_CROP = 192


@dataclass(frozen=True, slots=True)
class Preview:
    """Pictures as data addresses."""

    name: str
    before: str
    after: str
    crops: list[tuple[str, str, str]]
    """Before, after and their difference, pixel for pixel."""
    gain: float
    """How much the difference is amplified."""


def spread(items: Sequence[T]) -> list[T]:
    """The few that get a preview, from all through the list."""
    return evenly(items, MOST_PREVIEWS)


def _address(picture: np.ndarray, quality: int) -> str:
    file, levels = io.BytesIO(), np.rint(np.nan_to_num(picture).clip(0, 1) * 255).astype(np.uint8)
    Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels).save(
        file, "JPEG", quality=quality, subsampling=0
    )
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _overview(frame: Frame) -> np.ndarray:
    """Every nth pixel: averaging would take out the noise that is to be shown."""
    step = -(-max(frame.pixels.shape[:2]) // _OVERVIEW)
    rows = [frame.pixels[top : top + 1][:, ::step, frame.parts[0]] for top in range(0, frame.pixels.shape[0], step)]
    return np.concatenate(rows).astype(float)


def _window(frame: Frame, overview: np.ndarray) -> tuple[float, float]:
    values, (black, white) = overview[np.isfinite(overview)], frame.nominal
    low, high = np.quantile(values, [0.002, 0.998]) if values.size else (black, white)
    fills = high - low > (white - black) / 4 and high < 2 * white
    return (black, white) if frame.pixels.dtype.itemsize == 1 or fills or low == high else (low, high)


def preview(name: str, before: Sequence[Frame], after: Sequence[Frame]) -> Preview:
    """Of the middle frame, and its first channel unless it is in colour."""
    frames = [side[len(side) // 2] for side in (before, after)]
    overviews = [_overview(frame) for frame in frames]
    windows = [_window(frame, overview) for frame, overview in zip(frames, overviews, strict=True)]
    if frames[0].nominal == frames[1].nominal:
        windows[1] = windows[0]

    def shown(side: int, values: np.ndarray) -> np.ndarray:
        low, high = windows[side]
        return np.nan_to_num((values.astype(float) - low) / (high - low)).clip(0, 1)

    height, width, _ = frames[0].pixels.shape
    corners = {(int(max(0, height - _CROP) * y), int(max(0, width - _CROP) * x)) for y, x in ((0.5, 0.5), (0.2, 0.8))}
    crops = [
        [shown(n, f.pixels[top : top + _CROP][:, left : left + _CROP, f.parts[0]]) for n, f in enumerate(frames)]
        for top, left in sorted(corners)
    ]
    gain = float(np.clip(np.rint(0.15 / (np.std([old - new for old, new in crops]) + 1e-9)), 1, 50))
    return Preview(
        name,
        _address(shown(0, overviews[0]), 75),
        _address(shown(1, overviews[1]), 80),
        [(_address(old, 92), _address(new, 92), _address(0.5 + gain * (old - new), 75)) for old, new in crops],
        gain,
    )


def preview_files(name: str, before: Path, after: Path, reading: Reading) -> Preview:
    with open_picture(before, reading) as first, open_picture(after, reading) as second:
        return preview(name, upright_frames(first), upright_frames(second))
