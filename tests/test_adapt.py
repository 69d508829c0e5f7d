import numpy as np
import pytest
import torch
from helpers import denoiser, noisy, photo, psnr, save
from PIL import Image

from denoisecli import Denoiser
from denoisecli.models import find_model
from denoisecli.noise.correlation import neighbour_correlation

CLEAN = photo(192, 192)


def heavy_tailed(seed):
    return np.rint(CLEAN + 6 * np.random.default_rng(seed).standard_t(1.3, CLEAN.shape)).clip(0, 255).astype(np.uint8)


def correlated(seed):
    noise = np.random.default_rng(seed).normal(0, 12, CLEAN.shape)
    return np.rint(CLEAN + noise + np.roll(noise, 1, 1)).clip(0, 255).astype(np.uint8)


def adapted(cli, make, *options):
    for seed in range(3):
        save(f"in/{seed}.png", make(seed))
        save(f"gt/{seed}.png", CLEAN)
    return cli("adapt", "in", "-o", "mine.safetensors", *options).err


@pytest.mark.parametrize("options", [(), ("--reference", "gt")])
def test_adapting_gains_on_another_frame(cli, options):
    assert "adapted: +" in adapted(cli, heavy_tailed, "--steps", 60, *options)
    before, after = (
        psnr(model(heavy_tailed(9)), CLEAN) for model in (denoiser("addunet-camera"), Denoiser("mine.safetensors"))
    )
    assert after > before + 0.5


@pytest.mark.parametrize(
    "make, cause", [(correlated, "correlated"), (lambda seed: noisy(CLEAN, seed=seed), "too little")]
)
def test_without_a_clear_gain_the_model_comes_back_unchanged(cli, make, cause):
    assert cause in adapted(cli, make, "--steps", 3)
    mine, shipped = (find_model(name).network().state_dict() for name in ("mine.safetensors", "addunet-camera"))
    assert all(torch.equal(mine[name], shipped[name]) for name in shipped)


def test_a_few_correlated_frames_among_others_are_enough_to_refuse(cli):
    for seed in range(3, 9):
        save(f"in/{seed}.png", heavy_tailed(seed))
    assert "correlated" in adapted(cli, correlated, "--steps", 3)


def test_learning_only_the_made_up_pictures_is_no_gain(cli):
    blobs = np.array(Image.fromarray(CLEAN[:24, :24, 1]).resize((192, 192), Image.Resampling.BICUBIC))
    assert "too little" in adapted(cli, lambda seed: noisy(blobs, seed=seed), "--steps", 60)


def test_too_little_data_is_refused(cli):
    assert "two noisy frames" in cli("adapt", save("a.png", noisy(photo())), "-o", "m.safetensors", status=1).err


def test_correlation_is_measured():
    assert neighbour_correlation(noisy(CLEAN)) < 0.05 and neighbour_correlation(correlated(0)) > 0.3
