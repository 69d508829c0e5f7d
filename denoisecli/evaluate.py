"""The papers' protocol: seeded Gaussian noise is added to clean images, removed, and scored."""

import os
import zlib
from pathlib import Path

import numpy as np

from denoisecli.errors import ImageError
from denoisecli.frames import luma, plain_frame
from denoisecli.images import about, open_picture
from denoisecli.score import compare, upright_frames
from denoisecli.settings import Reading


def read_still(path: Path) -> np.ndarray:
    """An (H, W, 1 or 3) picture: uint8 if it is stored so, and otherwise float32 in 0..1."""
    with open_picture(path, Reading()) as picture, about(path):
        frame, *others = upright_frames(picture)
        if others or len(frame.parts) > 1:
            raise ImageError("a stack cannot serve here; save its planes one by one")
        pixels, (black, white) = frame.pixels[:][..., frame.parts[0]], frame.nominal
    if pixels.dtype.kind == "f" and not np.abs(pixels).max() < 4:
        raise ImageError("its floats are not all numbers on a scale of 0 to 1", path)
    return np.array(pixels) if (black, white) == (0, 255) else (pixels.astype(np.float32) - black) / (white - black)


def as_floats(picture: np.ndarray) -> np.ndarray:
    return picture / np.float32(255) if picture.dtype == np.uint8 else picture.astype(np.float32)


def read_clean(path: Path, grey: bool = False) -> np.ndarray:
    clean = as_floats(read_still(path))
    return luma(clean) if grey else clean


def with_noise(clean: np.ndarray, sigma: float, name: str, seed: int = 0, clip: bool = False) -> np.ndarray:
    """The noise depends on the name, σ and seed alone. `clip` gives what an 8-bit file would hold."""
    rng = np.random.default_rng([seed, zlib.crc32(os.fsencode(name)), round(sigma * 100)])
    noisy = clean + rng.standard_normal(clean.shape, np.float32) * (sigma / 255)
    return np.rint(noisy.clip(0, 1) * 255).astype(np.uint8) if clip else noisy


def scored(result: np.ndarray, clean: np.ndarray, clip: bool = True) -> dict[str, float | None]:
    """As in the papers, a result is clipped to 0..1 before it is scored."""
    result = as_floats(result)
    return compare([plain_frame(result.clip(0, 1) if clip else result)], [plain_frame(clean)], 1.0)
