"""UT-DPFC: a Uformer whose decoder calibrates its features before they meet the skip."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from denoisecli.architectures import UTDPFCConfig
from denoisecli.nets.base import Network, zeroed
from denoisecli.nets.sdca import SDCA
from denoisecli.nets.windows import Block

_IDENTITY_BIAS = 0.1


def _stage(width: int, depth: int, config: UTDPFCConfig, shifts: bool = True, modulated: bool = False) -> nn.Module:
    return nn.Sequential(*(Block(width, config, shifts and index % 2 == 1, modulated) for index in range(depth)))


class UTDPFC(Network):
    def __init__(self, config: UTDPFCConfig) -> None:
        super().__init__()
        width, depths = config.width, config.depths
        self.stem = nn.Conv2d(config.channels, width, 3, padding=1)
        self.encoders, self.downs = nn.ModuleList(), nn.ModuleList()
        for depth in depths[:4]:
            self.encoders.append(_stage(width, depth, config))
            self.downs.append(nn.Conv2d(width, 2 * width, 4, stride=2, padding=1))
            width *= 2
        self.bottleneck = _stage(width, depths[4], config, shifts=config.shift_bottleneck)
        self.ups, self.calibrations, self.decoders = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for scale, depth in zip((8, 4, 2, 1), depths[5:], strict=True):
            skip = config.width * scale
            self.ups.append(nn.ConvTranspose2d(width, skip, 2, stride=2))
            self.calibrations.append(SDCA(skip, config) if scale in config.sdca else nn.Identity())
            width = 2 * skip
            self.decoders.append(_stage(width, depth, config, modulated=config.modulator))
        self.head = zeroed(nn.Conv2d(width, config.channels, 3, padding=1))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)
        with torch.no_grad():  # noise is faint beside brightness, so start most filters as detectors of contrast
            detectors = self.stem.weight[config.width // 4 :]
            detectors.sub_(detectors.mean((2, 3), keepdim=True)).mul_(4)
            self.stem.get_parameter("bias")[config.width // 4 :] = 0
        self.neutralise_sdca()

    @torch.no_grad()
    def neutralise_sdca(self) -> None:
        """Make the network equal to its backbone. Call it once after setting the backbone's weights.

        A zero scale and bias would leave SDCA's ReLU dead, so it adds a constant that the upsampler takes off.
        """
        for up, calibration in zip(self.ups, self.calibrations, strict=True):
            if isinstance(calibration, SDCA):
                calibration.norm.weight.zero_()
                calibration.norm.bias.fill_(_IDENTITY_BIAS)
                up.get_parameter("bias").sub_(_IDENTITY_BIAS)

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        features = F.leaky_relu(self.stem(centred + 0.5))  # (B, D, H, W)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(features))
            features = down(skips[-1])  # twice the channels, half the sides
        features = self.bottleneck(features)  # (B, 16D, H/16, W/16)
        for up, calibration, decoder in zip(self.ups, self.calibrations, self.decoders, strict=True):
            features = decoder(torch.cat([calibration(up(features)), skips.pop()], 1))
        return self.head(features).float()  # (B, C, H, W)
