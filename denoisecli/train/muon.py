"""Muon (Jordan et al., 2024): momentum with its singular values evened out, for a network's inner layers."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor

_MOMENTUM = 0.95


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value of (N, rows, columns) matrices near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices


def _stacked(kernels: list[Tensor]) -> Tensor:
    return torch.stack([kernel.movedim(1, -1) for kernel in kernels])  # in channels-last memory order


class Muon(torch.optim.Optimizer):
    """Unlike `torch.optim.Muon`, this takes convolution kernels, and processors without bfloat16."""

    def __init__(self, weights: Iterable[Tensor], lr: Tensor, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    def _step_alike(self, weights: list[Tensor], rate: Tensor, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        momenta = [self.state[weight]["momentum"] for weight in weights]
        gradients = [cast(Tensor, weight.grad) for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        ahead = _stacked(gradients).lerp_(_stacked(momenta), _MOMENTUM)
        updates = _orthogonalised(ahead.flatten(2).to(self.dtype)).reshape(ahead.shape)
        moves = rate * torch.add(updates, _stacked(weights), alpha=decay)
        torch._foreach_sub_(weights, moves.movedim(-1, 2).unbind())

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for shape in dict.fromkeys(weight.shape for weight in group["params"]):
                alike = [weight for weight in group["params"] if weight.shape == shape]
                self._step_alike(alike, group["lr"], group["weight_decay"])
