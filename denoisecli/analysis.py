"""Looking inside a network: its cost, its skip gates, its filters and its attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from denoisecli.models import Model
from denoisecli.nets import Network
from denoisecli.nets.flat import FlatAdditiveUNet
from denoisecli.nets.multiscale import MultiScaleAdditiveUNet
from denoisecli.nets.sdca import SDCA
from denoisecli.trials import Trial

SWEEP = (0.0, 0.25, 0.5, 0.75, 1.0)
_GRID = 32
_RINGS = 8
_TOP_FILTERS = 4


def _mean_scores(network: Network, trials: Sequence[Trial]) -> dict[str, float]:
    return dict(zip(("psnr", "ssim"), np.mean([trial.scores(network) for trial in trials], 0).tolist(), strict=True))


def cost(network: Network, trial: Trial) -> dict[str, Any]:
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:  # the fused kernel is not counted
        network(trial.noisy, trial.guide)
    side = trial.noisy.shape[2]
    return {"tile": side, "macs_per_pixel": round(counter.get_total_flops() / 2 / side**2)}


def _gates(network: Network, gates: Tensor, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    results = []
    for index, learned in enumerate(gates.clone()):
        sweep = []
        for alpha in SWEEP:
            gates[index] = torch.tensor(alpha).expm1().log()
            sweep.append({"alpha": alpha, **_mean_scores(network, trials)})
        gates[index] = learned
        results.append({"skip": index + 1, "alpha": float(F.softplus(learned)), "sweep": sweep})
    return results


def _filters(name: str, layer: nn.Conv2d) -> dict[str, Any]:
    """The layer's mean magnitude response in rings of frequency, and that of its strongest filters in full."""
    spectra = torch.fft.fftshift(torch.fft.fft2(layer.weight, (_GRID, _GRID)).abs().mean(1), (1, 2)).numpy()
    rings = np.rint(np.hypot(*(np.indices((_GRID, _GRID)) - _GRID // 2)) * 2 * _RINGS / _GRID)
    profile = np.array([spectra[:, rings == ring].mean() for ring in range(_RINGS + 1)])
    strongest = np.argsort(-np.square(spectra).sum((1, 2)))[:_TOP_FILTERS]
    top = [
        {"filter": int(index), "spectrum": np.round(spectra[index].astype(float), 4).tolist()} for index in strongest
    ]
    frequencies = np.linspace(0, 0.5, _RINGS + 1).tolist()
    return {"layer": name, "frequencies": frequencies, "profile": (profile / profile.max()).tolist(), "top": top}


def _attention(network: Network, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    modules = {name: module for name, module in network.named_modules() if isinstance(module, SDCA)}
    shares: dict[nn.Module, list[tuple[float, float]]] = {module: [] for module in modules.values()}
    hooks = [
        m.register_forward_pre_hook(lambda m, given: shares[m].append(m.region_share(*given))) for m in modules.values()
    ]
    for trial in trials if modules else ():
        network(trial.noisy, trial.guide)
    for hook in hooks:
        hook.remove()
    means = {name: np.mean(shares[module], 0).tolist() for name, module in modules.items()}
    return [
        {"scale": 8 >> int(name[-1]), "regions": share, "pixels": 1 - share, "region_candidates": candidates}
        for name, (share, candidates) in means.items()
    ]


@torch.no_grad()
def analyse(model: Model, pictures: dict[str, np.ndarray], sigma: float) -> dict[str, Any]:
    """Everything that applies to this model, measured on clean (H, W, C) pictures with noise of `sigma` added."""
    network, radius = model.network().requires_grad_(False), model.contract.radius
    trials = [Trial(model, name, picture, sigma) for name, picture in pictures.items()]
    found = {
        "model": model.name,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        **cost(network, trials[0]),
        "receptive_field": None if radius is None else 2 * radius + 1,
        "sigma": sigma,
        **_mean_scores(network, trials),
        "gates": [],
        "filters": [],
        "attention": _attention(network, trials),
    }
    if isinstance(network, FlatAdditiveUNet | MultiScaleAdditiveUNet):
        layers = network.encoders.named_modules(prefix="encoders")
        found["filters"] = [_filters(name, layer) for name, layer in layers if isinstance(layer, nn.Conv2d)]
        found["gates"] = [] if network.gates is None else _gates(network, network.gates, trials)
    return found
