"""The multi-scale Additive U-Net: the published encoder and skips, on a pyramid and in units of the noise."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from denoisecli.architectures import MultiScaleConfig
from denoisecli.nets.base import Network, conv_block, open_gates, zeroed
from denoisecli.noise.profile import GUIDE_SIZES

_FEATURE_LIMIT = 8.0
"""Bounds the stem's features, and with them the change: an edge far above the noise is just an edge."""
_FAINTEST = 0.3 / 255
"""Below this, noise levels differ only in their unit."""
_UNGUIDED_UNIT = 0.1
_AT_LIMIT = 1e-6


def _blocks(widths: tuple[int, ...], counts: tuple[int, ...]) -> list[nn.ModuleList]:
    return [nn.ModuleList(conv_block(w) for _ in range(n)) for w, n in zip(widths, counts, strict=True)]


class MultiScaleAdditiveUNet(Network):
    """The first entry of the guide is the noise's size, and the rest describe its character.

    The stem's kernels sum to zero and see the image divided by that size, so they measure local contrast
    in units of the noise at any brightness. Brightness and the guide enter apart, at the second scale.
    """

    averaging: Tensor

    def __init__(self, config: MultiScaleConfig) -> None:
        super().__init__()
        widths, channels = config.widths, config.channels
        self.stem = nn.Conv2d(4 * channels, widths[0], 3)
        self.clipping = zeroed(nn.Conv2d(channels, widths[0], 2, stride=2, bias=False)) if config.clipping else None
        self.brightness = nn.Conv2d(channels, widths[1], 1)
        self.register_buffer("averaging", torch.eye(channels)[..., None, None].repeat(1, 1, 4, 4) / 16, False)
        self.character = None
        if size := GUIDE_SIZES[config.guide]:
            self.character = nn.Sequential(nn.Linear(size, 64), nn.ReLU(), nn.Linear(64, widths[1]))
        self.encoders = nn.ModuleList(_blocks(widths, config.encoders))
        self.decoders = nn.ModuleList(_blocks(widths, config.decoders))
        self.gates = open_gates(sum(config.encoders))
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(widths))
        self.head = zeroed(nn.Conv2d(widths[0], 4 * channels, 3, padding=1))

    def _contrast(self, centred: Tensor, unit: Tensor | float) -> Tensor:
        """Stem features at half size. The kernel is a pixel-unshuffle and a 3×3 convolution in one."""
        kernel = F.pixel_shuffle(self.stem.weight, 2)  # (D, C, 6, 6)
        kernel = kernel - kernel.mean((2, 3), keepdim=True)
        features = F.conv2d(F.pad(centred, (2, 2, 2, 2), mode="reflect"), kernel, stride=2)
        features = (features * (0.5 / unit) + self.stem.get_parameter("bias")[:, None, None]).to(features.dtype)
        if self.clipping is not None:
            features = features + self.clipping(2 * centred * ((centred.abs() - 0.5).abs() < _AT_LIMIT))
        return F.hardtanh(features, -_FEATURE_LIMIT, _FEATURE_LIMIT)

    def _context(self, centred: Tensor, guide: Tensor) -> Tensor:
        means = F.conv2d(centred, self.averaging, stride=4)  # pooling three channels is several times slower
        context = self.brightness(2 * means.clamp(-1, 1))  # (B, D, H/4, W/4)
        if self.character is None:
            return context
        level = 0.5 * torch.log(10 * (guide[:, :1] + _FAINTEST))
        return context + self.character(torch.cat([level, guide[:, 1:]], 1))[:, :, None, None]

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        unit = _UNGUIDED_UNIT if self.character is None else guide[:, :1, None, None]
        features = skip = self._contrast(centred, unit)  # (B, D, H/2, W/2)
        gates = iter(F.softplus(self.gates).unbind())
        skips = []
        for scale, encoders in enumerate(self.encoders):
            if scale:
                features = self.downs[scale - 1](features)
            if scale == 1:
                features = features + self._context(centred, guide)
            for index, encoder in enumerate(encoders.children()):
                part = encoder(features)
                features = features - part
                skip = next(gates) * part if scale and not index else skip + next(gates) * part
            skips.append(skip)
        for scale in reversed(range(len(skips))):
            if scale < len(self.ups):
                features = self.ups[scale](features)
            features = features + skips[scale]
            for decoder in self.decoders[scale].children():
                features = features + decoder(features)
        return F.pixel_shuffle(self.head(features).float() * unit, 2)  # (B, C, H, W)
