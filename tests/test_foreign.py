"""Other people's weights, and our weights for other programs."""

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import MODELS, denoiser, load, noisy, photo, save

from denoisecli.architectures import UTDPFCConfig
from denoisecli.errors import ModelError
from denoisecli.nets import build
from denoisecli.noise.profile import GUIDE_SIZES
from denoisecli.train.start import start_from

TINY = {
    "SCUNet": {"dim": 64, "config": [1] * 7},
    "DRUNet": {"in_nc": 4, "out_nc": 3, "nc": [8, 8, 8, 8], "nb": 2},
    "NAFNet": {"width": 8, "enc_blk_nums": [1], "dec_blk_nums": [1]},
    "Restormer": {"dim": 8, "num_blocks": [1] * 4, "num_refinement_blocks": 1},
    "Uformer": {"embed_dim": 8, "depths": [1] * 9},
}


def made(kind, **settings):
    torch.manual_seed(0)
    package = "spandrel_extra_arches" if kind == "Restormer" else "spandrel"
    return getattr(pytest.importorskip(f"{package}.architectures.{kind}"), kind)(**settings).eval()


@pytest.mark.parametrize("kind", TINY)
def test_a_published_denoiser_runs_through_our_files_and_tiles(cli, spandrel, kind):
    network, image = made(kind, **TINY[kind]), noisy(photo(128, 128))
    torch.save({"params": network.state_dict()}, "net.pth")
    cli(save("a.png", image), "--model", "net.pth", "--sigma", 30, "--device", "cpu")
    given = torch.from_numpy(image / np.float32(255)).permute(2, 0, 1)[None]
    given = torch.cat([given, torch.full_like(given[:, :1], 30 / 255)], 1) if kind == "DRUNet" else given
    with torch.no_grad():
        expected = network(given)[0].permute(1, 2, 0).clamp(0, 1).numpy() * 255
    np.testing.assert_allclose(load("a_denoised.png"), expected, atol=0.6)
    cli(save("b.png", noisy(photo(37, 150)[..., 0])), "--model", "net.pth", "--tile", 64)
    assert load("b_denoised.png").shape == (37, 150)


def test_an_upscaler_is_refused(cli, spandrel):
    safetensors.torch.save_file(made("Compact", num_feat=4, num_conv=1, upscale=2).state_dict(), "up.safetensors")
    assert "not a denoiser" in cli(save("a.png", photo()), "--model", "up.safetensors", status=1).err


def test_the_papers_network_starts_equal_to_uformer_b(tmp_path, spandrel):
    uformer = made("Uformer", img_size=256, embed_dim=32, depths=[1, 2, 8, 8, 2, 8, 8, 2, 1], modulator=True)
    torch.save({"state_dict": {f"module.{k}": v for k, v in uformer.state_dict().items()}}, tmp_path / "b.pth")
    network, image = build(UTDPFCConfig()).eval(), torch.rand(1, 3, 256, 256)
    start_from(network, tmp_path / "b.pth")
    with torch.no_grad():
        np.testing.assert_allclose(network(image, torch.zeros(1, 0)), uformer(image), atol=1e-4)
    with pytest.raises(ModelError, match="this recipe's size"):
        start_from(build(UTDPFCConfig(depths=(1,) * 9)), tmp_path / "b.pth")


@pytest.mark.parametrize("name", MODELS)
def test_an_exported_graph_gives_the_networks_result(cli, name):
    openvino = pytest.importorskip("denoisecli.engines.graph").openvino
    cli("models", "export", name)
    model = denoiser(name).model
    sides = (128, 128) if model.contract.radius is None else (24, 56)
    image, guide = (
        torch.rand(1, model.contract.channels, *sides),
        torch.full((1, GUIDE_SIZES[model.contract.guide]), 0.1),
    )
    graph = openvino.Core().compile_model(f"{name}.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    with torch.no_grad():
        expected = model.network()(image, guide)
    np.testing.assert_allclose(graph([image.numpy(), guide.numpy()][: len(graph.inputs)])["clean"], expected, atol=1e-4)
