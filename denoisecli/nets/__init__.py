"""The networks. Each maps a (B, C, H, W) batch, nominally 0..1, and a (B, K) guide to a cleaner batch."""

from denoisecli.architectures import DnCNNConfig, FlatConfig, MultiScaleConfig, NetConfig
from denoisecli.nets.base import Network
from denoisecli.nets.flat import DnCNN, FlatAdditiveUNet
from denoisecli.nets.multiscale import MultiScaleAdditiveUNet
from denoisecli.nets.utdpfc import UTDPFC

__all__ = ["Network", "build"]


def build(config: NetConfig) -> Network:
    if isinstance(config, FlatConfig):
        return FlatAdditiveUNet(config)
    if isinstance(config, DnCNNConfig):
        return DnCNN(config)
    if isinstance(config, MultiScaleConfig):
        return MultiScaleAdditiveUNet(config)
    return UTDPFC(config)
