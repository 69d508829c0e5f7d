"""Training pairs made from noisy images alone, by the scheme of Pseudo-ISP (Cao et al., 2021).

Noise is lifted from a frame's smooth parts, where it is all that a denoiser removes. It is then put on that frame's
denoised self, mostly at half size, which restores fine detail and shrinks the denoiser's mistakes.
"""

import copy
from typing import Self

import numpy as np
from numpy.random import Generator

from denoisecli.train.data import Scene, random_crops
from denoisecli.train.filters import blur

_TONES = 16
_SMOOTH_SHARE = 0.35
_FULL_SIZE_SHARE = 0.25
_MOST_SAMPLES = 400_000


def _despeckled(picture: np.ndarray) -> np.ndarray:
    """The median of three, down and then across. It takes out the outliers that a denoiser took for stars."""
    for _ in range(2):
        padded = np.pad(picture, ((1, 1), (0, 0), (0, 0)), mode="reflect")
        low, high = np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
        picture = np.clip(picture, low, high).swapaxes(0, 1)
    return picture


def _halved(picture: np.ndarray) -> np.ndarray:
    height, width = (length // 2 * 2 for length in picture.shape[:2])
    return np.mean([picture[down:height:2, across:width:2] for down in (0, 1) for across in (0, 1)], 0)


class Donor:
    """One frame's noise, sorted by the brightness beneath it."""

    def __init__(self, scene: Scene, denoised: np.ndarray) -> None:
        plain, self._guide = _despeckled(denoised), scene.guide
        self._cleans = (plain, _halved(plain))
        self._limits = (scene.noisy.min(), scene.noisy.max())
        step = plain[..., 0].size // _MOST_SAMPLES | 1
        roughness = blur(np.abs(plain - blur(plain, 1.5)).mean(2, keepdims=True), 1.5).ravel()[::step]
        tones, noise = plain.mean(2).ravel()[::step], (scene.noisy - plain).reshape(-1, plain.shape[2])[::step]
        groups = np.array_split(np.argsort(tones), _TONES)
        kept = np.concatenate([g[roughness[g] <= np.quantile(roughness[g], _SMOOTH_SHARE)] for g in groups])
        self._tones, self._noise = tones[kept], noise[kept]

    def gaussian_twin(self, rng: Generator) -> Self:
        """A donor of the same pictures, whose noise has the same mean and size at each brightness but is Gaussian."""
        twin, groups = copy.copy(self), np.array_split(self._noise, _TONES)
        twin._noise = np.concatenate([rng.normal(g.mean(0), g.std(0), g.shape) for g in groups], dtype=np.float32)
        return twin

    def pair(self, side: int, rng: Generator) -> Scene:
        (clean,) = random_crops([self._cleans[rng.random() > _FULL_SIZE_SHARE]], side, rng)
        reach = max(1, len(self._tones) // (4 * _TONES))
        places = np.searchsorted(self._tones, clean.mean(2)).clip(reach, len(self._tones) - reach)
        noisy = clean + self._noise[places + rng.integers(-reach, reach, places.shape)]
        return Scene(noisy.clip(*self._limits), clean, self._guide)
