"""Structure-detail candidate attention: UT-DPFC's calibration of upsampled decoder features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from denoisecli.architectures import UTDPFCConfig


class MRPC(nn.Module):
    """Pixel candidates seen through four receptive fields that share their convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.near, self.middle, self.far = (nn.Conv2d(width, width, 3, padding=n, dilation=n) for n in (1, 3, 5))
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        near = self.near(features)
        chained = self.middle(near)
        total = F.relu(near)
        for branch in (self.middle(features), chained, self.far(chained)):
            total = total + F.relu(self.mix(branch))
        return total


def _tokens(features: Tensor) -> Tensor:
    """(B, C, H, W) to (B, 1, H*W, C), contiguous as the memory-light attention kernel needs."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)[:, None].contiguous()


class Candidates(nn.Module):
    """Keys or values: the pooled regions of every scale, then the pixels."""

    def __init__(self, width: int, inner: int, config: UTDPFCConfig) -> None:
        super().__init__()
        self.pools = config.pools
        self.project = nn.Conv2d(width, inner, 1)
        self.pixels: nn.Module | None = None
        if config.pixels == "mrpc":
            self.pixels = MRPC(inner)
        elif config.pixels == "conv":
            self.pixels = nn.Conv2d(inner, inner, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        maps = self.project(features)  # (B, d, H, W)
        groups = [F.max_pool2d(maps, size) for size in self.pools if size <= min(maps.shape[2:])]
        if self.pixels is not None:
            groups.append(self.pixels(maps))
        return torch.cat([_tokens(group) for group in groups], 2)  # (B, 1, candidates, d)


class SDCA(nn.Module):
    def __init__(self, width: int, config: UTDPFCConfig) -> None:
        super().__init__()
        inner = width // config.reduction
        self.query = nn.Conv2d(width, inner, 1)
        self.keys = Candidates(width, inner, config)
        self.values = Candidates(width, inner, config)
        self.out = nn.Conv2d(inner, width, 1)
        self.fuse = nn.Conv2d(2 * width, width, 1)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        mixed = F.scaled_dot_product_attention(
            _tokens(self.query(features)), self.keys(features), self.values(features)
        )  # (B, 1, H*W, d)
        context = self.out(mixed.reshape(batch, height, width, -1).permute(0, 3, 1, 2))  # (B, C, H, W)
        return features + F.relu(self.norm(self.fuse(torch.cat([context, features], 1))))

    def region_share(self, features: Tensor) -> tuple[float, float]:
        """The mean share of attention that goes to regions, and their share of the candidates."""
        query, keys = _tokens(self.query(features)), self.keys(features)
        regions = keys.shape[2] - (0 if self.keys.pixels is None else query.shape[2])
        is_region = torch.zeros_like(keys)
        is_region[:, :, :regions] = 1
        return float(F.scaled_dot_product_attention(query, keys, is_region).mean()), regions / keys.shape[2]
