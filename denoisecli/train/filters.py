"""Small operations on (H, W, C) float32 pictures that scenes and noise models are made from."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional as F


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def white(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Unit Gaussian noise, from torch's generator because it is several times faster than NumPy's."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(int(rng.integers(2**62)))).numpy()


def to_eight_bits(picture: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(picture, 0, 1) * 255) / np.float32(255)


def convolved(picture: np.ndarray, taps: np.ndarray, axes: tuple[int, ...] = (0, 1)) -> np.ndarray:
    """Apply symmetric `taps` along each of `axes`, mirroring at the borders."""
    reach = len(taps) // 2
    for axis in axes:
        lines = picture.swapaxes(0, axis)
        places = np.pad(np.arange(len(lines)), reach, mode="reflect")
        padded = picture.take(places, axis).swapaxes(0, axis)
        total = float(taps[reach]) * lines
        for offset in range(reach):
            mirror = 2 * reach - offset
            total += float(taps[offset]) * (padded[offset : offset + len(lines)] + padded[mirror : mirror + len(lines)])
        picture = total.swapaxes(0, axis)
    return picture


def blur(picture: np.ndarray, width: float, axes: tuple[int, ...] = (0, 1)) -> np.ndarray:
    reach = math.ceil(2.2 * width)
    taps = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / width))
    return convolved(picture, taps / taps.sum(), axes)


def resized(picture: np.ndarray, side: int) -> np.ndarray:
    batch = torch.from_numpy(np.ascontiguousarray(picture)).permute(2, 0, 1)[None]
    return F.interpolate(batch, (side, side), mode="bicubic", antialias=True)[0].permute(1, 2, 0).numpy()
