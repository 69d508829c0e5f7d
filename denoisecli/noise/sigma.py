"""The level of white Gaussian noise, from blocks of one image."""

import math

import numpy as np

from denoisecli.noise.blocks import cosine_energy, frequencies

SIDE = 8
_SPLIT = 6.0
_FLATTEST_SHARE = 0.15
_LEAST_SURVIVING = (0.75, 0.2)
"""Blocks that are little clipped give the better measure, unless none of them is flat, as with text on white paper."""
_DISAGREEMENT = 1.5


def _surviving_variance(distance: np.ndarray) -> np.ndarray:
    """The share of its variance that clipped unit noise keeps, when its mean lies `distance` from the limit."""
    true = np.linspace(-3, 5, 65)
    above = np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in true])
    density = np.exp(-np.square(true) / 2) / math.sqrt(2 * math.pi)
    mean = true * above + density
    return np.interp(distance, mean, (np.square(true) + 1) * above + true * density - np.square(mean))


def _flattest_sigma(energy: np.ndarray, room: np.ndarray, least_surviving: float) -> float:
    sigma = math.sqrt(np.median(energy[..., 1]))
    for _ in range(4):
        share = _surviving_variance(room / max(sigma, 1e-9)).mean(1)
        usable = share >= min(least_surviving, np.quantile(share, 0.7))
        low, high = (energy.mean(1) / share[:, None])[usable].T
        sigma = math.sqrt(high[low <= np.quantile(low, _FLATTEST_SHARE)].mean())
    return sigma


def estimate_sigma(blocks: np.ndarray) -> float:
    """σ for (N, C, SIDE, SIDE) blocks, nominally -0.5..0.5.

    Low frequencies pick the flattest blocks and high ones measure them (Ponomarenko et al., 2007). White noise
    is independent between the two, so the choice does not bias the measure. Clipping is allowed for.
    """
    blocks = blocks[(blocks != blocks[..., :1, :1]).any((1, 2, 3))]
    if not len(blocks):
        return 0.0
    radius = frequencies(SIDE).ravel()
    bands = np.stack([(radius > 0) & (radius < _SPLIT), radius >= _SPLIT], 1)
    energy = cosine_energy(blocks).reshape(*blocks.shape[:2], -1) @ (bands / bands.sum(0)).astype(np.float32)
    if blocks.shape[1] == 3:  # fine texture is mostly the same in all three colours, and noise is not
        chroma = cosine_energy(blocks - blocks.mean(1, keepdims=True)).reshape(len(blocks), 3, -1)
        energy[..., 1] = 1.5 * chroma[..., bands[:, 1]].mean(-1)
        if energy[..., 1].mean() < 0.2 * np.quantile(energy[..., 0], _FLATTEST_SHARE):  # noise without colour
            return estimate_sigma(blocks.mean(1, keepdims=True))
    means, (black, white) = blocks.mean((2, 3)), np.isclose([blocks.min(), blocks.max()], [-0.5, 0.5])
    room = np.minimum(0.5 + means if black else np.inf, 0.5 - means if white else np.inf)
    room = np.broadcast_to(room, means.shape)
    strict, lenient = (_flattest_sigma(energy, room, least) for least in _LEAST_SURVIVING)
    return lenient if strict > _DISAGREEMENT * lenient else strict
