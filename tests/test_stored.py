"""What users stored with a release opens in every later one. Each folder under stored/ is one format version."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import load

from denoisecli.checkpoint import read_header


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def stored(request, cli):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def test_a_checkpoint_gives_what_it_gave(cli, stored):
    cli("in/a.png", "-o", "now.png", "--model", "model.safetensors")
    np.testing.assert_allclose(load("now.png"), load("out/a.png"), atol=2)


@pytest.mark.parametrize("recipe", ["recipe.toml", "addunet-flat", "a-former-name"])
def test_a_training_state_resumes_though_built_in_recipes_change(cli, stored, recipe):
    before = read_header(Path("model.safetensors")).training
    cli("train", recipe, "-o", "model.safetensors", "--clean", "in", "--steps", 4)
    after = read_header(Path("model.safetensors")).training
    assert after["steps"] == 4 and after["loss"] == pytest.approx(before["loss"], abs=0.1)
    assert after["recipe"]["network"] == before["recipe"]["network"]
    assert "another recipe" in cli("train", "addunet-gauss", "-o", "model.safetensors", "--clean", "in", status=2).err


def test_a_batch_record_still_knows_its_output(cli, stored):
    outcome = cli("batch", "in", "-o", "out", "--model", "model.safetensors", "--strength", 0.5, "--json")
    assert outcome.json["images"][0]["status"] == "done"
