import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import MODELS, gain, noisy, photo, save

from denoisecli import Denoiser
from denoisecli.architectures import Contract
from denoisecli.models import find_model
from denoisecli.nets import build
from denoisecli.records import parse
from denoisecli.train.data import Batch, Corpus, SceneMaker
from denoisecli.train.recipe import BUILT_IN, NOISE_MODELS, DataPlan, Recipe, load_recipe
from denoisecli.train.replay import Replay
from denoisecli.train.start import start_from
from denoisecli.train.supply import Batches

TINY = """
network = { kind = "addunet-multiscale", widths = [16, 16], encoders = [1, 1], decoders = [1, 1], guide = "profile" }
data = { mix = { white = 1, pairs = 1 }, patch = 32, batch = 4, sigma = [15, 25], mixup_from = 0.9 }
optimiser = { rate = 0.004, muon_rate = 0.01, warmup = 5 }
budget = { steps = 80 }
"""


def test_a_short_run_learns_and_a_second_starts_from_it(cli):
    for seed in range(5):
        save(f"gt/{seed}.png", photo())
        save(f"noisy/{seed}_noisy.png", noisy(photo(), seed=seed))
    Path("r.toml").write_text(TINY)
    data = ("--clean", "gt", "--pairs", "noisy", "gt", "--threads", 1)
    assert "validation" in cli("train", "r.toml", "-o", "a.safetensors", *data).err
    cli("train", "r.toml", "-o", "b.safetensors", *data, "--init", "a.safetensors", "--steps", 1)
    image = noisy(photo(), seed=99)
    assert gain(Denoiser("b.safetensors")(image), image, photo()) > 3
    assert "--pairs" in cli("train", "r.toml", "-o", "c.safetensors", "--clean", "gt", status=2).err


@pytest.mark.parametrize(
    "old, new, cause",
    [("patch", "pach", "unknown setting 'pach'"), ("= 32", "= 30", "multiple of 4"), ("= 80", '= "many"', "'steps'")],
)
def test_a_bad_recipe_is_explained(cli, old, new, cause):
    Path("r.toml").write_text(TINY.replace(old, new))
    assert cause in cli("train", "r.toml", "-o", "a.safetensors", status=2).err


@pytest.mark.parametrize("kind", NOISE_MODELS)
def test_noise_models_add_noise_and_keep_the_brightness(kind):
    corpus, plan = Corpus([photo()], [(noisy(photo()), photo())]), DataPlan({kind: 1}, generated=0.1, varied=True)
    maker = SceneMaker(corpus, plan, Contract(3, guide="profile"), np.random.default_rng(0))
    scenes = [maker.scene(48) for _ in range(40)]
    assert all(np.isfinite(part).all() and part.dtype == np.float32 for scene in scenes for part in scene)
    errors = [scene.noisy - scene.clean for scene in scenes]
    assert (np.median([error.std() for error in errors]) > 0.005) == (kind != "clean")
    assert abs(np.mean([error.mean() for error in errors])) < 0.005


@pytest.mark.parametrize("path", sorted(BUILT_IN.glob("*.toml")), ids=lambda path: path.stem)
def test_built_in_recipes_load(path):
    assert load_recipe(path.stem) == load_recipe(str(path))


@pytest.mark.parametrize("name", MODELS)
def test_shipped_weights_were_made_by_the_shipped_recipe(name):
    training = find_model(name).header.training
    assert parse(Recipe, training["recipe"]) == load_recipe(name) and training["done"] == 1


def test_a_network_grown_from_a_checkpoint_starts_equal_to_it():
    model = find_model("addunet-camera")
    grown, given = (
        build(replace(model.header.config, encoders=(2, 3, 2), decoders=(4, 3, 1), clipping=True)),
        (torch.rand(1, 3, 32, 32), torch.rand(1, 20)),
    )
    start_from(grown, model.path)
    assert torch.equal(grown(*given), model.network()(*given))


forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=forks)])
def test_patches_are_whole_squares_in_every_orientation(workers):
    rows, columns = np.mgrid[:200, :200].astype(np.uint8)
    clean = np.dstack([rows, columns, 0 * rows])
    plan = DataPlan({"pairs": 1}, patch=8, batch=32, scene=16)
    maker = SceneMaker(Corpus([], [(clean + 7, clean)]), plan, Contract(3), np.random.default_rng(0))
    batches = Batches(maker, torch.device("cpu"), workers)
    noisy, clean = (
        (255 * torch.cat(part)).round() for part in zip(*(batches.draw(0)[:2] for _ in range(4)), strict=True)
    )
    assert (noisy - clean == 7).all()
    moves = torch.cat([clean.diff(dim=2).flatten(2), clean.diff(dim=3).flatten(2)], 1)  # down, then across
    assert (moves == moves[..., :1]).all() and (moves.abs().sum(1) == 2).all()
    assert len(moves[..., 0].unique(dim=0)) == 8


@forks
def test_workers_make_different_scenes():
    plan = DataPlan(patch=8, batch=1)
    maker = SceneMaker(Corpus([photo()]), plan, Contract(3), np.random.default_rng(0))
    batches = Batches(maker, torch.device("cpu"), workers=2)
    assert len(torch.cat([batches.draw(0).noisy for _ in range(4)]).unique(dim=0)) == 4


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_replayed_step_sees_each_new_batch():
    cuda = torch.device("cuda")
    replay = Replay(lambda batch: (batch.noisy - batch.clean).sum(), cuda)
    for value in range(8):
        assert replay(Batch(*(torch.full((2,), float(n), device=cuda) for n in (value, 1, 0)))) == 2 * (value - 1)
