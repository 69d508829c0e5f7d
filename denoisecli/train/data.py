"""Noisy and clean scenes, drawn as a recipe's mix says."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from denoisecli.architectures import Contract
from denoisecli.errors import UsageError
from denoisecli.evaluate import as_floats
from denoisecli.frames import luma, plain_frame
from denoisecli.noise.blocks import sample_blocks
from denoisecli.noise.profile import BLOCK, MOST_BLOCKS, noise_profile
from denoisecli.survey import survey_channel
from denoisecli.train import sensors
from denoisecli.train.drawn import draw_scene
from denoisecli.train.filters import log_uniform, resized, to_eight_bits, white
from denoisecli.train.recipe import DataPlan

_NARROWEST_RANGE = 0.05
"""A scene with less contrast than this is a plain corner of a picture, which would not be stretched by itself."""


@dataclass(frozen=True, slots=True)
class Corpus:
    """(H, W, C) pictures, as uint8 or as floats in 0..1."""

    clean: Sequence[np.ndarray] = field(default_factory=list)
    pairs: Sequence[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)


class Scene(NamedTuple):
    noisy: np.ndarray
    clean: np.ndarray
    guide: np.ndarray


class Batch(NamedTuple):
    noisy: Tensor
    clean: Tensor
    guide: Tensor


def stacked(scenes: Sequence[Scene], channels: int) -> Batch:
    """A channels-last batch. Grey scenes become three equal channels where the network has three."""
    noisy, clean = (np.empty((len(scenes), *scenes[0].noisy.shape[:2], channels), np.float32) for _ in range(2))
    for index, scene in enumerate(scenes):
        noisy[index], clean[index] = scene.noisy, scene.clean
    guide = torch.from_numpy(np.stack([scene.guide for scene in scenes]))
    return Batch(torch.from_numpy(noisy).permute(0, 3, 1, 2), torch.from_numpy(clean).permute(0, 3, 1, 2), guide)


def random_crops(pictures: Sequence[np.ndarray], side: int, rng: Generator) -> list[np.ndarray]:
    """The same square of each picture, flipped and turned the same way, as float32."""
    short = [(0, max(0, side - length)) for length in pictures[0].shape[:2]]
    if any(after for _, after in short):
        pictures = [np.pad(picture, [*short, (0, 0)], mode="reflect") for picture in pictures]
    top, left = (rng.integers(length - side + 1) for length in pictures[0].shape[:2])
    down, across, turn = rng.integers(2, size=3)
    crops = [p[top : top + side, left : left + side][:: 2 * down - 1, :: 2 * across - 1] for p in pictures]
    crops = [np.ascontiguousarray(crop.swapaxes(0, turn)) for crop in crops]
    return [as_floats(crop) for crop in crops]


class SceneMaker:
    """Draws scenes according to a recipe's mix."""

    def __init__(self, corpus: Corpus, plan: DataPlan, contract: Contract, rng: Generator) -> None:
        if "pairs" in plan.mix and not corpus.pairs:
            raise UsageError("this recipe trains on real pairs: give --pairs NOISY_DIR CLEAN_DIR")
        if set(plan.mix) != {"pairs"} and not corpus.clean:
            raise UsageError("this recipe adds noise to clean images: give --clean DIR")
        self.corpus, self.plan, self.contract, self.rng = corpus, plan, contract, rng
        self._chances = np.cumsum([np.sqrt(picture.shape[0] * picture.shape[1]) for picture in corpus.clean])

    def _clean(self, side: int, kind: str) -> np.ndarray:
        rng, plan = self.rng, self.plan
        if rng.random() < plan.generated * (6 if kind in ("photon", "clean") else 1):
            return draw_scene(side, rng, specimen=kind == "photon")
        source = self.corpus.clean[np.searchsorted(self._chances, rng.uniform(0, self._chances[-1]))]
        zoom = 1.0
        if plan.varied and kind in ("camera", "photon") and rng.random() < 0.65:
            zoom = log_uniform(rng, 1, 3)  # a sensor's own pixels are softer than those of a published picture
        elif plan.varied and min(source.shape[:2]) > 1000 and rng.random() < 0.7:
            zoom = log_uniform(rng, 0.36, 1)
        (picture,) = random_crops([source], round(side / zoom), rng)
        if zoom != 1:
            picture = resized(picture, side)
        if plan.varied and rng.random() < 0.1:
            picture = picture[..., rng.permutation(picture.shape[2])]
        if plan.varied and rng.random() < (0.6 if kind == "camera" else 0.25):
            picture = picture * log_uniform(rng, 0.35 if kind == "camera" else 0.6, 1.3)
        return np.clip(picture, 0, 1)

    def _noisy(self, side: int, kind: str) -> tuple[np.ndarray, np.ndarray, float]:
        rng, plan = self.rng, self.plan
        if kind == "pairs":
            noisy, clean = random_crops(self.corpus.pairs[int(rng.integers(len(self.corpus.pairs)))], side, rng)
            return *(sensors.retaken(noisy, clean, rng) if plan.varied else (noisy, clean)), 0.0
        clean = self._clean(side, kind)
        if kind == "camera":
            return *sensors.camera(clean.repeat(3 // clean.shape[2], 2), rng), 0.0
        if kind == "photon":
            return *sensors.photon(clean, rng), 0.0
        if self.contract.channels == 1 or rng.random() < plan.grey * (2 if kind == "clean" else 1):
            clean = luma(clean)
        if kind == "clean":
            clean = to_eight_bits(clean) if rng.random() < 0.8 else clean
            return clean.copy(), clean, 0.0
        low, high = plan.sigma
        sigma = (low + (high - low) * rng.random() ** plan.sigma_skew) / 255
        noisy = clean + sigma * white(clean.shape, rng)
        return (to_eight_bits(noisy) if rng.random() < plan.clipped else noisy), clean, sigma

    def _stretched(self, noisy: np.ndarray, clean: np.ndarray) -> Scene | None:
        """A grey scene on the scale that it would be given in use."""
        for _, survey in survey_channel([plain_frame(noisy)], "auto", self.contract):
            if survey.scale.span > _NARROWEST_RANGE:
                return Scene(survey.scale.centred(noisy) + 0.5, survey.scale.centred(clean) + 0.5, survey.guide)
        return None

    def scene(self, side: int) -> Scene:
        rng, plan = self.rng, self.plan
        shares = np.array(list(plan.mix.values()))
        kind = list(plan.mix)[rng.choice(len(shares), p=shares / shares.sum())]
        noisy, clean, sigma = self._noisy(side, kind)
        if self.contract.channels == 1 or (kind == "camera" and rng.random() < plan.grey / 4):
            noisy, clean = luma(noisy), luma(clean)
        if plan.varied and rng.random() < 0.03:  # borders, captions and burnt-out skies have no noise
            area = np.s_[: rng.integers(side), : rng.integers(side // 2, 2 * side)]
            noisy[area] = clean[area] = rng.choice([0, 1, rng.random()])
        stretches = kind == "photon" or (self.contract.guide == "profile" and noisy.shape[2] == 1)
        if stretches and rng.random() < 0.7 and (stretched := self._stretched(noisy, clean)):
            return stretched
        if self.contract.guide == "profile":
            return Scene(noisy, clean, noise_profile(sample_blocks(noisy, BLOCK, MOST_BLOCKS).transpose(0, 3, 1, 2)))
        return Scene(noisy, clean, np.array([sigma] if self.contract.guide == "sigma" else [], np.float32))
