import numpy as np
import pytest
import torch
from helpers import random_checkpoint, random_network

from denoisecli.architectures import DnCNNConfig, FlatConfig, MultiScaleConfig, UTDPFCConfig
from denoisecli.errors import ModelError
from denoisecli.models import find_model
from denoisecli.nets import build
from denoisecli.noise.profile import GUIDE_SIZES

TINY = {"width": 8, "head_width": 8, "depths": (2, 1, 1, 1, 1, 1, 1, 1, 2), "expansion": 1, "window": 4}
CONVOLUTIONAL = [
    FlatConfig(width=8),
    FlatConfig(width=8, kernels=(9, 7, 5, 3, 1)),
    FlatConfig(channels=3, width=8, pseudo=True),
    DnCNNConfig(width=8, depth=5),
    MultiScaleConfig(widths=(16, 16, 16)),
    MultiScaleConfig(widths=(16, 16), encoders=(2, 1), decoders=(1, 2), guide="profile"),
    MultiScaleConfig(channels=1, widths=(16, 16), encoders=(1, 1), decoders=(1, 1), guide="none"),
]
ATTENTIVE = [
    UTDPFCConfig(**TINY),
    UTDPFCConfig(**TINY, sdca=(), feed_forward="ffn", channels=1),
    UTDPFCConfig(**TINY, sdca=(1, 8), pools=()),
    UTDPFCConfig(**TINY, pixels="off", pools=(2, 16)),
    UTDPFCConfig(**TINY, pixels="conv", reduction=4),
]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def inputs(config, side):
    return torch.rand(2, config.channels, side, side), torch.full((2, GUIDE_SIZES[config.contract.guide]), 0.2)


def test_parameter_counts_and_radii_are_the_papers():
    with torch.device("meta"):
        whole = build(UTDPFCConfig())
        assert count(whole) == 52_433_490
        assert [count(module) for module in whole.calibrations] == [1_182_080, 296_128, 74_336, 0]
        assert count(build(UTDPFCConfig(sdca=()))) == 50_880_946
    for kernels, parameters, radius in (((3,) * 3, 443_844, 13), ((3,) * 5, 739_270, 21)):
        assert count(build(FlatConfig(kernels=kernels))) == parameters
        assert FlatConfig(kernels=kernels).contract.radius == radius


@pytest.mark.parametrize("config", CONVOLUTIONAL + ATTENTIVE)
def test_every_parameter_gets_a_gradient(config):
    network, (image, guide) = random_network(config), inputs(config, 64)
    (network(image, guide) - torch.rand_like(image)).square().mean().backward()
    assert [name for name, parameter in network.named_parameters() if not parameter.grad.any()] == []


@pytest.mark.parametrize("config", CONVOLUTIONAL)
def test_no_pixel_sees_beyond_the_radius(config):
    network, (image, guide) = random_network(config).eval(), inputs(config, 224)
    image.requires_grad_()
    for place in range(108, 116):
        (seen,) = torch.autograd.grad(network(image, guide)[0, 0, place, place], image)
        assert 0 < (seen.nonzero()[:, 2:] - place).abs().max() <= config.contract.radius


def test_gates_start_at_one():
    assert torch.nn.functional.softplus(build(FlatConfig()).gates).tolist() == pytest.approx([1, 1, 1])


def test_a_checkpoint_describes_itself(tmp_path):
    config = ATTENTIVE[0]
    model = find_model(str(random_checkpoint(tmp_path / "a.safetensors", config, tile=64)))
    assert (model.header.config, model.tile) == (config, 64)
    given = inputs(config, 64)
    with torch.no_grad():
        np.testing.assert_allclose(model.network()(*given), random_network(config).eval()(*given), atol=2e-3)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("name", ["trap.pth", "trap.safetensors"])
def test_a_pickle_never_runs(tmp_path, name):
    with open(tmp_path / name, "wb") as file:
        torch.save({"weight": Trap(str(tmp_path / "sprung"))}, file)
    with pytest.raises(ModelError, match=name):
        find_model(str(tmp_path / name))
    assert not (tmp_path / "sprung").exists()
