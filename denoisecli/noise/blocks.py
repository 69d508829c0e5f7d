"""Small blocks sampled across an image, and their cosine spectra."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoisecli.frames import Rows
from denoisecli.tiling import mirrored


def sample_blocks(image: Rows, side: int, most: int) -> np.ndarray:
    """At most about `most` blocks on an even grid over an (H, W, C) image, as (N, side, side, C).

    The grid's pitch is odd, so that it meets every phase of JPEG's blocks and of a colour mosaic.
    """
    down, across = (max(1, length - side + 1) for length in image.shape[:2])
    pitch = max(side // 2 + 1, int(math.sqrt(down * across / most)), max(down, across) // most) | 1
    columns = np.pad(np.arange(image.shape[1]), (0, max(0, side - image.shape[1])), mode="reflect")
    columns = sliding_window_view(columns, side)[::pitch]
    strips = (mirrored(image[top : top + side], side, image.shape[1]) for top in range(0, down, pitch))
    return np.concatenate([strip.take(columns, 1).swapaxes(0, 1) for strip in strips])


def cosine_energy(blocks: np.ndarray) -> np.ndarray:
    """Squared orthonormal DCT coefficients over the last two axes: white noise gives σ² in each."""
    side = blocks.shape[-1]
    basis = np.cos(np.pi * np.outer(np.arange(side), np.arange(side) + 0.5) / side) * math.sqrt(2 / side)
    basis[0] /= math.sqrt(2)
    basis = basis.astype(np.float32)
    across = ((blocks - blocks[..., :1, :1]).reshape(-1, side) @ basis.T).reshape(blocks.shape)
    return np.square(basis @ across)


def frequencies(side: int) -> np.ndarray:
    """Each coefficient's distance from the mean's, in cycles per two blocks."""
    return np.hypot(*np.indices((side, side)))
