"""The noise profile: what the flattest parts of a whole image say about its noise.

A network that sees a hundred pixels cannot tell faint noise from texture. This tells it. Trained weights
depend on every detail here, so a change is a new kind of guide, not an edit.
"""

import numpy as np

from denoisecli.noise.blocks import cosine_energy, frequencies

BLOCK = 16
MOST_BLOCKS = 3000
_TONES = 3
_BAND_EDGES = (2.5, 6.0, 11.0, 22.0)
_FLATTEST_SHARE = 0.2
_OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(np.float32)

GUIDE_SIZES = {"none": 0, "sigma": 1, "profile": 2 + _TONES * 2 * (len(_BAND_EDGES) - 1)}
SMALLEST_UNIT = 1e-7
"""A network divides by the guide's first entry, so it is never zero."""


def _band_weights() -> np.ndarray:
    bands = np.digitize(frequencies(BLOCK).ravel(), _BAND_EDGES)[:, None] == np.arange(1, len(_BAND_EDGES))
    return (bands / bands.sum(0)).astype(np.float32)


def noise_profile(blocks: np.ndarray) -> np.ndarray:
    """The guide for (N, C, BLOCK, BLOCK) blocks, whose nominal range is 1.

    It holds the noise's overall size; the share of blocks that are perfectly flat; and the relative size
    in shadows, midtones and highlights, in luma and chroma, at three bands of frequency.
    """
    guide = np.zeros(GUIDE_SIZES["profile"], np.float32)
    guide[0] = SMALLEST_UNIT
    live = (blocks != blocks[..., :1, :1]).any((1, 2, 3))
    if not live.any():
        return guide
    guide[1] = 1 - live.mean()
    blocks = np.ascontiguousarray(blocks[live])
    energy = np.zeros((len(blocks), 2, len(_BAND_EDGES) - 1), np.float32)  # block, luma or chroma, band
    if blocks.shape[1] == 1:
        energy[:, 0] = 3 * cosine_energy(blocks).reshape(len(blocks), -1) @ _band_weights()
    else:
        opponent = (_OPPONENT @ blocks.reshape(len(blocks), 3, -1)).reshape(blocks.shape)
        bands = cosine_energy(opponent).reshape(len(blocks), 3, -1) @ _band_weights()
        energy[:, 0], energy[:, 1] = bands[:, 0], bands[:, 1:].mean(1)
    by_tone = np.argsort(blocks.mean((1, 2, 3)), kind="stable").repeat(_TONES)
    spectra = []
    for members in np.split(by_tone, _TONES):
        flattest = members[np.argsort(energy[members].sum((1, 2)))[: max(1, int(len(members) * _FLATTEST_SHARE))]]
        spectra.append(energy[flattest].mean(0))
    sizes = np.sqrt(spectra)  # tone, luma or chroma, band
    guide[0] = max(np.sqrt(np.square(sizes).mean((1, 2))).mean(), SMALLEST_UNIT)
    guide[2:] = np.log(sizes.ravel() / guide[0] + 0.05) + 0.5
    return guide
