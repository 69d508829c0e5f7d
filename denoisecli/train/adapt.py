"""Fine-tuning on the user's images, with a check on frames set aside."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from denoisecli.denoiser import Denoiser
from denoisecli.models import Model
from denoisecli.nets import Network
from denoisecli.noise.correlation import neighbour_correlation
from denoisecli.sampling import evenly
from denoisecli.tiling import round_up
from denoisecli.train.data import Scene, random_crops, stacked
from denoisecli.train.recipe import Budget, OptimiserPlan
from denoisecli.train.step import Stepper, mean_psnr
from denoisecli.train.transplant import Donor

_MOST_CORRELATION = {0.3: 0.08, 0.9: 0.35}
"""Limits on two quantiles over the frames. Texture raises some frames' figures, but not as far as the second."""
_LEAST_SIMULATED_GAIN = 0.25
_BATCH_PIXELS = 12 * 64 * 64
_CHECKS = 64
_PLAN = OptimiserPlan(rate=4e-4, muon_rate=1.5e-3, warmup=20)
PairMaker = Callable[[int, Generator], Scene]


@dataclass(frozen=True, slots=True)
class Verdict:
    network: Network
    improved: bool
    reason: str
    steps: int = 0


def _real_pair(scene: Scene, side: int, rng: Generator) -> Scene:
    noisy, clean = random_crops([scene.noisy, scene.clean], side, rng)
    return Scene(noisy, clean, scene.guide)


def _excess_correlation(scenes: Sequence[Scene]) -> float | None:
    correlations = [neighbour_correlation(scene.noisy) for scene in evenly(scenes, 48)]
    found = np.quantile(correlations, list(_MOST_CORRELATION))
    return next((float(c) for c, most in zip(found, _MOST_CORRELATION.values(), strict=True) if c > most), None)


def _gain(network: Network, base: Network, makers: Sequence[PairMaker], model: Model, device: torch.device) -> float:
    rng, side = np.random.default_rng(1), round_up(128, model.contract.step)
    checks = [stacked([make(side, rng)], model.contract.channels) for make in [*makers] * (_CHECKS // len(makers))]
    return mean_psnr(network, checks, device) - mean_psnr(base, checks, device)


def adapt(
    model: Model,
    scenes: Sequence[Scene],
    set_aside: Sequence[Scene],
    budget: Budget,
    device: torch.device,
    watch: Callable[[float], None],
) -> Verdict:
    """The tuned network if it does clearly better on the scenes set aside, and otherwise the model's own."""
    began, rng, base, every = time.monotonic(), np.random.default_rng(0), model.network(), [*scenes, *set_aside]
    blind = np.array_equal(scenes[0].noisy, scenes[0].clean)
    makers: list[PairMaker] = [partial(_real_pair, scene) for scene in every]
    if blind:
        if found := _excess_correlation(every):
            cause = f"neighbouring pixels are correlated ({found:.2f}), so their noise cannot be told from detail"
            return Verdict(base, False, cause + " without --reference")
        denoiser = Denoiser(model, device=str(device), threads=torch.get_num_threads())
        donors = [Donor(scene, denoiser(scene.noisy)) for scene in every]
        makers = [donor.pair for donor in donors]
    base.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network, channels, side = copy.deepcopy(base), model.contract.channels, round_up(64, model.contract.step)
    stepper, steps, done = Stepper(network.train(), _PLAN, device), 0, 0.0
    while done < 1:
        chosen = rng.integers(len(scenes), size=max(1, _BATCH_PIXELS // side**2))
        stepper.step(stacked([makers[index](side, rng) for index in chosen], channels), _PLAN.share_at(steps, done))
        steps += 1
        watch(min(1.0, done := budget.done(steps, time.monotonic() - began)))
    gain = _gain(network, base, makers[len(scenes) :], model, device)
    if blind:  # the model knew Gaussian noise already, so a gain on that comes from learning the made-up pictures
        twins = [donor.gaussian_twin(rng).pair for donor in donors[len(scenes) :]]
        gain -= max(0, _gain(network, base, twins, model, device))
    improved = gain > (_LEAST_SIMULATED_GAIN if blind else 0)
    reason = f"{gain:+.2f} dB on {'pairs made from ' * blind}{len(set_aside)} frames set aside"
    return Verdict(network if improved else base, improved, reason + " is too little" * (not improved), steps)
