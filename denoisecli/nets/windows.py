"""Uformer's transformer block: attention in shifted windows, then a locally enhanced feed-forward."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from denoisecli.architectures import UTDPFCConfig

_MASKED = -100.0


def _to_windows(maps: Tensor, side: int) -> Tensor:
    """(B, H, W, C) to (B, windows, side², C)."""
    batch, height, width, channels = maps.shape
    grid = maps.reshape(batch, height // side, side, width // side, side, channels)
    return grid.transpose(2, 3).reshape(batch, -1, side * side, channels)


def _from_windows(windows: Tensor, side: int, height: int, width: int) -> Tensor:
    grid = windows.reshape(-1, height // side, width // side, side, side, windows.shape[-1])
    return grid.transpose(2, 3).reshape(-1, height, width, windows.shape[-1])


class WindowAttention(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, config: UTDPFCConfig, shifted: bool, modulated: bool) -> None:
        super().__init__()
        self.side = side = config.window
        self.shift = side // 2 if shifted else 0
        self.heads = width // config.head_width
        self.modulator = nn.Parameter(0.02 * torch.randn(side * side, width)) if modulated else None
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.position_bias = nn.Parameter(0.02 * torch.randn((2 * side - 1) ** 2, self.heads))
        places = torch.cartesian_prod(torch.arange(side), torch.arange(side))
        apart = places[:, None] - places[None] + side - 1  # (N, N, 2)
        self.register_buffer("offsets", apart[..., 0] * (2 * side - 1) + apart[..., 1], persistent=False)

    def _wrap_mask(self, height: int, width: int) -> Tensor:
        """(windows, 1, N, N): keeps apart the pixels that only the cyclic shift made neighbours."""
        rows = torch.arange(height, device=self.offsets.device) >= height - self.shift
        columns = torch.arange(width, device=self.offsets.device) >= width - self.shift
        zones = _to_windows((2 * rows[:, None].float() + columns.float())[None, :, :, None], self.side)[0]
        return (zones != zones.transpose(1, 2)).float()[:, None] * _MASKED

    def forward(self, maps: Tensor) -> Tensor:
        """Attend within the windows of (B, H, W, C) maps."""
        batch, height, width, channels = maps.shape
        bias = self.position_bias[self.offsets].permute(2, 0, 1)[None]  # (1, heads, N, N)
        if self.shift:
            maps = maps.roll((-self.shift, -self.shift), (1, 2))
            bias = (bias + self._wrap_mask(height, width)).repeat(batch, 1, 1, 1)
        windows = _to_windows(maps, self.side).flatten(0, 1)  # (B*windows, N, C)
        if self.modulator is not None:
            windows = windows + self.modulator.to(windows.dtype)
        query, key, value = (
            part.reshape(-1, self.side**2, self.heads, channels // self.heads).transpose(1, 2)
            for part in (self.query(windows), *self.key_value(windows).chunk(2, -1))
        )  # each (B*windows, heads, N, C/heads)
        # Written out: with a trainable bias, `scaled_dot_product_attention` falls back to float32 on a CPU.
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3) + bias.to(query.dtype)
        mixed = scores.softmax(-1) @ value
        maps = _from_windows(self.out(mixed.transpose(1, 2).flatten(2)), self.side, height, width)
        return maps.roll((self.shift, self.shift), (1, 2)) if self.shift else maps


class FeedForward(nn.Module):
    """LeFF, or the plain two-layer network of the paper's ablation."""

    def __init__(self, width: int, config: UTDPFCConfig) -> None:
        super().__init__()
        hidden = width * config.expansion
        self.expand = nn.Linear(width, hidden)
        self.local = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden) if config.feed_forward == "leff" else None
        self.reduce = nn.Linear(hidden, width)

    def forward(self, maps: Tensor) -> Tensor:
        hidden = F.gelu(self.expand(maps))  # (B, H, W, hidden)
        if self.local is not None:
            hidden = F.gelu(self.local(hidden.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return self.reduce(hidden)


class Block(nn.Module):
    def __init__(self, width: int, config: UTDPFCConfig, shifted: bool, modulated: bool) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attention = WindowAttention(width, config, shifted, modulated)
        self.norm2 = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, config)

    def forward(self, features: Tensor) -> Tensor:
        """Refine (B, C, H, W) features."""
        sides = features.shape[2:]
        # Given four axes, OpenVINO would take the second for channels and reorder the sums' memory to suit.
        tokens = features.permute(0, 2, 3, 1).flatten(1, 2)  # (B, H*W, C)
        for norm, layer in ((self.norm1, self.attention), (self.norm2, self.feed_forward)):
            tokens = tokens + layer(norm(tokens).unflatten(1, sides)).flatten(1, 2)
        return tokens.unflatten(1, sides).permute(0, 3, 1, 2)
