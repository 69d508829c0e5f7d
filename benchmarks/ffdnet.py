"""FFDNet (Zhang et al., 2018) on its authors' weights, and the scripts that denoise is timed against.

python benchmarks/ffdnet.py stock|tuned WEIGHTS.pt IN OUT SIGMA
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

Layers = list[tuple[Tensor, Tensor]]
_TUNED_TILE = 768
_HALO = 32


def load(folder: Path, colour: bool, clipped: bool) -> Layers:
    import mat73

    path = folder / f"FFDNet_{'Clip_' * clipped}{'color' if colour else 'gray'}.mat"
    found = [layer["weights"] for layer in mat73.loadmat(path)["net"]["layers"] if layer["type"] == "conv"]
    layers = [
        (torch.tensor(kernel).permute(3, 2, 0, 1).float(), torch.tensor(bias).flatten().float())
        for kernel, bias in found
    ]
    order = [4 * channel + place for channel in range(3 if colour else 1) for place in (0, 2, 1, 3)]  # MATLAB's
    layers[0] = (layers[0][0][:, [*order, len(order)]], layers[0][1])
    layers[-1] = (layers[-1][0][order], layers[-1][1][order])
    return [(kernel.contiguous(), bias) for kernel, bias in layers]


def forward(layers: Layers, noisy: Tensor, sigma: float) -> Tensor:
    height, width = noisy.shape[2:]
    features = F.pixel_unshuffle(F.pad(noisy, (0, width % 2, 0, height % 2), mode="replicate"), 2)
    features = torch.cat([features, torch.full_like(features[:, :1], sigma / 255)], 1)
    for kernel, bias in layers[:-1]:
        features = F.conv2d(features, kernel, bias, padding=1).relu_()
    return F.pixel_shuffle(F.conv2d(features, *layers[-1], padding=1), 2)[..., :height, :width]


def _tuned(layers: Layers, noisy: Tensor, sigma: float) -> Tensor:
    """Channels-last, bfloat16 where the processor has it, and tiles, whose buffers are reused."""
    dtype = torch.bfloat16 if torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32
    layers = [(kernel.to(dtype, memory_format=torch.channels_last), bias.to(dtype)) for kernel, bias in layers]
    clean = torch.empty_like(noisy)
    for top in range(0, noisy.shape[2], _TUNED_TILE):
        for left in range(0, noisy.shape[3], _TUNED_TILE):
            up, back = min(top, _HALO), min(left, _HALO)
            tile = noisy[..., top - up : top + _TUNED_TILE + _HALO, left - back : left + _TUNED_TILE + _HALO]
            result = forward(layers, tile.to(dtype), sigma)[..., up : up + _TUNED_TILE, back : back + _TUNED_TILE]
            clean[..., top : top + _TUNED_TILE, left : left + _TUNED_TILE] = result
    return clean


@torch.inference_mode()
def denoise(layers: Layers, picture: np.ndarray, sigma: float, tuned: bool = False) -> np.ndarray:
    """An (H, W, C) picture, as uint8 or as floats in 0..1."""
    noisy = torch.tensor(picture).permute(2, 0, 1)[None].float() / (255 if picture.dtype == np.uint8 else 1)
    clean = (_tuned(layers, noisy, sigma) if tuned else forward(layers, noisy.contiguous(), sigma))[0].permute(1, 2, 0)
    return (clean.clamp_(0, 1).mul_(255).round_().byte() if picture.dtype == np.uint8 else clean).numpy()


def main(style: str, weights: str, source: str, target: str, sigma: str) -> None:
    layers = torch.load(weights, weights_only=True)
    if style == "stock":
        Image.fromarray(denoise(layers, np.asarray(Image.open(source)), float(sigma))).save(target)
        return
    import imagecodecs

    clean = denoise(layers, imagecodecs.png_decode(Path(source).read_bytes()), float(sigma), tuned=True)
    fast = {"level": 1, "strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.PAETH}
    Path(target).write_bytes(imagecodecs.png_encode(np.ascontiguousarray(clean), **fast))


if __name__ == "__main__":
    main(*sys.argv[1:])
