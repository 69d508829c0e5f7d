"""How much the noise of neighbouring pixels is alike."""

import numpy as np

from denoisecli.noise.blocks import cosine_energy, frequencies, sample_blocks

_SIDE = 16
_COARSE = 4
_FLATTEST_SHARE = 0.3


def neighbour_correlation(image: np.ndarray) -> float:
    """The larger of the correlations down and across, from the spectra of an (H, W, C) image's flattest blocks.

    It is near 0 for white noise and about 0.3 behind a colour mosaic. Texture can only raise it.
    """
    blocks = sample_blocks(image, _SIDE, 1500).transpose(0, 3, 1, 2).reshape(-1, _SIDE, _SIDE)
    energy, fine = cosine_energy(blocks.astype(np.float32)), frequencies(_SIDE) >= _COARSE
    energy[:, 0, 0] = 0
    level = energy[:, fine].mean(1)
    if not (level > 0).any():
        return 1.0
    energy = energy[level > 0] / level[level > 0, None, None]
    structure = energy[:, ~fine].mean(1)
    spectrum = energy[structure <= np.quantile(structure, _FLATTEST_SHARE)].mean(0)
    return max(
        abs(float(((spectrum - 1) * wave)[fine].mean())) for wave in np.cos(np.pi * np.indices(fine.shape) / _SIDE)
    )
