"""What the networks have in common."""

import math

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """A denoiser. Subclasses give the change, which is added in float32 at any precision."""

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        """What to add to an image to clean it, as float32. Mid-grey is zero, where 16-bit floats are finest."""
        raise NotImplementedError

    def forward(self, noisy: Tensor, guide: Tensor) -> Tensor:
        return noisy + self.change(noisy - 0.5, guide)


def conv_block(width: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width, width, kernel, padding=kernel // 2),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, width, kernel, padding=kernel // 2),
    )


def open_gates(count: int) -> nn.Parameter:
    """The β of `count` skip gates α = softplus(β), each starting at α = 1."""
    return nn.Parameter(torch.full((count,), math.log(math.e - 1)))


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """Start a head at zero, so that an untrained network changes nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
