"""Small blocks sampled across an image, and their cosine spectra."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def sample_blocks(image: np.ndarray, side: int, most: int) -> np.ndarray:
    """At most about `most` blocks on an even grid over an (H, W, C) image, as (N, C, side, side).

    The grid's pitch is odd, so that it meets every phase of JPEG's blocks and of a colour mosaic.
    """
    short = [(0, max(0, side - length)) for length in image.shape[:2]]
    if any(after for _, after in short):
        image = np.pad(image, [*short, (0, 0)], mode="reflect")
    windows = sliding_window_view(image, (side, side), axis=(0, 1))
    pitch = max(side // 2 + 1, int(math.sqrt(windows.shape[0] * windows.shape[1] / most))) | 1
    return windows[::pitch, ::pitch].reshape(-1, image.shape[2], side, side)


def cosine_energy(blocks: np.ndarray) -> np.ndarray:
    """Squared orthonormal DCT coefficients over the last two axes: white noise gives σ² in each."""
    side = blocks.shape[-1]
    basis = np.cos(np.pi * np.outer(np.arange(side), np.arange(side) + 0.5) / side) * math.sqrt(2 / side)
    basis[0] /= math.sqrt(2)
    basis = basis.astype(np.float32)
    return np.square(basis @ (blocks - blocks[..., :1, :1]) @ basis.T)


def frequencies(side: int) -> np.ndarray:
    """Each coefficient's distance from the mean's, in cycles per two blocks."""
    return np.hypot(*np.indices((side, side)))
