"""Small inputs for trying a network on."""

from pathlib import Path

import numpy as np
import torch

from denoisecli.evaluate import read_clean, scored, with_noise
from denoisecli.frames import luma, plain_frame
from denoisecli.models import Model
from denoisecli.nets import Network
from denoisecli.survey import survey_channel
from denoisecli.tiling import mirrored, round_up

_SIDE = 256


def sample_picture() -> np.ndarray:
    """NASA's portrait of Eileen Collins, which is in the public domain and in no training or test set."""
    return read_clean(Path(__file__).with_name("sample.png"))


class Trial:
    """The centre of a clean picture, with noise added, as the network takes it."""

    def __init__(self, model: Model, name: str, picture: np.ndarray, sigma: float) -> None:
        contract = model.contract
        side = round_up(min(model.tile, _SIDE) if contract.radius is None else _SIDE, contract.step)
        top, left = (max(0, length - side) // 2 for length in picture.shape[:2])
        clean = mirrored(picture[top : top + side, left : left + side], side, side)
        self.clean = luma(clean) if contract.channels == 1 else clean
        noisy = with_noise(self.clean, sigma, name)
        self.guide = torch.from_numpy(survey_channel([plain_frame(noisy)], sigma, contract)[0][1].guide)[None]
        self.noisy = torch.from_numpy(noisy).permute(2, 0, 1)[None].expand(-1, contract.channels, -1, -1)

    def scores(self, network: Network) -> tuple[float, float]:
        result = network(self.noisy, self.guide)[0].permute(1, 2, 0).numpy()
        scores = scored(result if self.clean.shape[2] == 3 else result.mean(2, keepdims=True), self.clean)
        return scores["psnr"] or 0.0, scores["ssim"] or 0.0
