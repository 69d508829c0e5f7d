import pytest
import torch
from helpers import load, photo, save

from denoisecli.architectures import UTDPFCConfig
from denoisecli.nets.sdca import SDCA


def test_the_flat_network_is_taken_apart(cli):
    found = cli("inspect", "addunet-flat", "--json", "--plot", "plots.png").json
    assert (found["parameters"], found["receptive_field"]) == (443_844, 27)
    assert found["macs_per_pixel"] == 12 * 9 * 64 * 64 + 9 * 64 + 64
    assert len(found["gates"]) == 3 and len(found["filters"]) == 6
    assert all(gate["sweep"][0]["psnr"] < found["psnr"] for gate in found["gates"])
    assert load("plots.png").std() > 10


def test_attention_is_shared_out(cli):
    assert "to regions" in cli("inspect", "utdpfc-sidd", "--images", save("a.png", photo()), "--plot", "a.svg").out


def test_even_attention_gives_regions_their_share_of_the_candidates():
    module = SDCA(8, UTDPFCConfig()).requires_grad_(False)
    module.query.weight.zero_(), module.query.bias.zero_()
    regions = 36 + 16 + 4 + 4
    assert module.region_share(torch.rand(1, 8, 12, 12)) == pytest.approx([regions / (regions + 144)] * 2)
