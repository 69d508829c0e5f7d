"""The Additive U-Net as published, and the baselines of its paper."""

from torch import Tensor, nn
from torch.nn import functional as F

from denoisecli.architectures import DnCNNConfig, FlatConfig
from denoisecli.nets.base import Network, conv_block, open_gates


class FlatAdditiveUNet(Network):
    """Each encoder block takes a part out of the features; the decoder adds the parts back through gates."""

    def __init__(self, config: FlatConfig) -> None:
        super().__init__()
        self.stem = nn.Conv2d(config.channels, config.width, 3, padding=1)
        self.encoders = nn.ModuleList(conv_block(config.width, k) for k in config.kernels)
        self.decoders = nn.ModuleList(conv_block(config.width, k) for k in reversed(config.kernels))
        self.gates = None if config.pseudo else open_gates(len(config.kernels))
        self.head = nn.Conv2d(config.width, config.channels, 1)

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        features = self.stem(centred)  # (B, D, H, W)
        skips = []
        for index, encoder in enumerate(self.encoders):
            part = encoder(features)
            if self.gates is None:
                features = part
                skips.append(part)
            else:
                features = features - part
                skips.append(F.softplus(self.gates[index]) * part)
        for decoder in self.decoders:
            features = decoder(features + skips.pop())
        return self.head(features).float() - centred  # the head gives the image itself


class DnCNN(Network):
    def __init__(self, config: DnCNNConfig) -> None:
        super().__init__()
        width = config.width
        layers: list[nn.Module] = [nn.Conv2d(config.channels, width, 3, padding=1), nn.ReLU()]
        for _ in range(config.depth - 2):
            layers += [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, config.channels, 3, padding=1))

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        return -self.layers(centred).float()
