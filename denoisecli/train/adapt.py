"""Fine-tuning on the user's images: Neighbor2Neighbor (Huang et al., 2021) without references, supervised with them."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from denoisecli.architectures import Contract
from denoisecli.nets import Network
from denoisecli.noise.correlation import neighbour_correlation
from denoisecli.tiling import round_up
from denoisecli.train.data import Batch, Scene, random_crops, stacked
from denoisecli.train.recipe import Budget, OptimiserPlan
from denoisecli.train.step import Stepper, predict

_MOST_CORRELATION = 0.08
_LEAST_BLIND_GAIN = 0.2
"""In dB. The blind check favours smoothing, so a smaller gain in it may be a loss in truth."""
_BATCH_PIXELS = 12 * 64 * 64
_CHECK_SIDE = 256
_NEIGHBOURS = torch.tensor([(0, 1), (1, 0), (0, 2), (2, 0), (1, 3), (3, 1), (2, 3), (3, 2)])
_BLIND = OptimiserPlan(rate=8e-4, muon_rate=3e-3, loss="huber", warmup=20)
_PAIRED = OptimiserPlan(rate=3e-4, muon_rate=1e-3, warmup=20)


@dataclass(frozen=True, slots=True)
class Verdict:
    network: Network
    improved: bool
    reason: str
    steps: int = 0


def _neighbours(images: Sequence[Tensor], rng: np.random.Generator) -> list[tuple[Tensor, Tensor]]:
    """Two half-size views of each (B, C, H, W) batch: adjacent pixels of every 2×2 cell, the same in each batch."""
    count, channels, height, width = images[0].shape
    picks = _NEIGHBOURS[rng.integers(len(_NEIGHBOURS), size=(count, 1, height // 2, width // 2))].movedim(-1, 2)
    picks = picks.expand(-1, channels, -1, -1, -1).to(images[0].device)
    views = [F.pixel_unshuffle(image, 2).unflatten(1, (channels, 4)).gather(2, picks) for image in images]
    return [(view[:, :, 0].contiguous(memory_format=torch.channels_last), view[:, :, 1]) for view in views]


def _crops(
    scenes: Sequence[Scene], side: int, contract: Contract, rng: np.random.Generator, device: torch.device
) -> Batch:
    cut = [Scene(*random_crops(scene[:2], side, rng), scene.guide) for scene in scenes]  # type: ignore[call-arg]
    return Batch(*(part.to(device) for part in stacked(cut, contract.channels)))


@torch.no_grad()
def _blind_batch(network: Network, whole: Batch, weight: float, rng: np.random.Generator) -> Batch:
    """The paper's two terms, with `weight` on the second, amount to one loss against a corrected neighbour."""
    estimate = predict(network, whole.noisy, whole.guide)
    (first, second), (clean_first, clean_second) = _neighbours([whole.noisy, estimate], rng)
    return Batch(first, second + weight / (1 + weight) * (clean_first - clean_second), whole.guide)


@torch.no_grad()
def _check(network: Network, batches: Sequence[Batch]) -> float:
    errors = [(predict(network, batch.noisy, batch.guide) - batch.clean).square().mean() for batch in batches]
    return float(-10 * (torch.stack(errors) + 1e-12).log10().mean())


def adapt(
    base: Network,
    contract: Contract,
    scenes: Sequence[Scene],
    set_aside: Sequence[Scene],
    budget: Budget,
    device: torch.device,
    watch: Callable[[float], None],
) -> Verdict:
    """The tuned network if it does better on the scenes set aside, and otherwise `base`."""
    began, rng = time.monotonic(), np.random.default_rng(0)
    blind = np.array_equal(scenes[0].noisy, scenes[0].clean)
    if blind:
        some = [*scenes, *set_aside][:: math.ceil(len(scenes) / 48)]
        if (found := np.quantile([neighbour_correlation(scene.noisy) for scene in some], 0.3)) > _MOST_CORRELATION:
            cause = f"neighbouring pixels are correlated ({found:.2f}), so noise cannot be told from detail"
            return Verdict(base, False, cause + " without --reference")
    base.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network = copy.deepcopy(base)
    side, stepper = round_up(48 if blind else 64, contract.step), Stepper(network, _BLIND if blind else _PAIRED, device)
    steps, done = 0, 0.0
    while done < 1:
        chosen = [scenes[index] for index in rng.integers(len(scenes), size=max(1, _BATCH_PIXELS // side**2))]
        batch = _crops(chosen, side * (1 + blind), contract, rng, device)
        stepper.step(
            _blind_batch(network, batch, 2 * done, rng) if blind else batch, stepper.plan.share_at(steps, done)
        )
        steps += 1
        watch(min(1.0, done := budget.done(steps, time.monotonic() - began)))
    checks = [
        _crops([scene], round_up(min(_CHECK_SIDE, *scene.noisy.shape[:2]), 2 * contract.step), contract, rng, device)
        for scene in list(set_aside) * (32 // len(set_aside))
    ]
    checks = [_blind_batch(base, batch, 0, rng) for batch in checks] if blind else checks
    gain = _check(network, checks) - _check(base, checks)
    improved, measure = gain > (_LEAST_BLIND_GAIN if blind else 0), "predicting neighbours" if blind else "PSNR"
    reason = f"{gain:+.2f} dB in {measure} on {len(set_aside)} frames set aside" + (
        "" if improved else " is too little"
    )
    return Verdict(network if improved else base, improved, reason, steps)
