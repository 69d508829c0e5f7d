import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import denoisecli
from denoisecli.checkpoint import Header
from denoisecli.images import open_picture
from denoisecli.nets import build
from denoisecli.nets.storage import save_network
from denoisecli.settings import Reading

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "denoisecli"]
MODELS = ["addunet-camera", "addunet-gauss", "utdpfc-sidd", "addunet-flat"]


def photo(height=96, width=112):
    return np.array(Image.open(Path(denoisecli.__file__).with_name("sample.png")))[40 : 40 + height, 60 : 60 + width]


def noisy(clean, sigma=20, seed=0):
    """σ is in the picture's own units."""
    result = clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)
    if clean.dtype.kind != "f":
        result = np.rint(result).clip(np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max)
    return result.astype(clean.dtype)


def psnr(image, reference, peak=255):
    return 10 * np.log10(peak**2 / (np.mean((np.asarray(image, float) - reference) ** 2) + 1e-30))


def gain(result, source, clean):
    return psnr(result, clean) - psnr(source, clean)


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return Path(path)


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def frames_of(path):
    with open_picture(Path(path), Reading()) as picture:
        return [np.array(frame.pixels[:]) for frame in picture.all_frames]


@cache
def denoiser(name, **options):
    return denoisecli.Denoiser(name, device="cpu", **options)


def random_network(config, seed=0):
    """With no parameter at zero, as heads and SDCA's scale are at first."""
    torch.manual_seed(seed)
    network = build(config)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.02 * torch.randn_like(parameter))
    return network


def random_checkpoint(path, config, tile=128):
    save_network(Path(path), random_network(config), Header(config, tile))
    return Path(path)


def spawn(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
