"""Eight-bit arithmetic for the blocks of a multi-scale network.

At the finest scale, the first encoder and the first decoder part each pixel from its noise. Eight bits would cost
0.1 to 0.3 dB there, so they stay float.
"""

import re
from typing import Any

import numpy as np
import torch
from openvino import opset13 as ops

from denoisecli.models import Model
from denoisecli.trials import Trial, sample_picture

_COARSE_LAYER = re.compile(r"(en|de)coders\.[1-9]\.\d+\.\d")
_TOLERANT_LAYER = re.compile(r"(en|de)coders\.(?!0\.0\.)\d+\.\d+\.\d")
_HEADROOM = 1.25


@torch.no_grad()
def _input_ranges(model: Model, layers: dict[str, torch.nn.Module], network: torch.nn.Module) -> dict[str, np.ndarray]:
    """The largest magnitude in each channel of each layer's input, on a photograph and on hard edges."""
    seen: dict[torch.nn.Module, list[torch.Tensor]] = {layer: [] for layer in layers.values()}
    for layer in layers.values():
        layer.register_forward_pre_hook(lambda layer, given: seen[layer].append(given[0].abs().amax((0, 2, 3))))
    photo = sample_picture()
    for picture in (photo, photo.mean(2, keepdims=True), np.rint(photo)):
        for sigma in (4.0, 25.0):
            trial = Trial(model, "sample", picture, sigma)
            network(trial.noisy, trial.guide)
    return {name: torch.stack(seen[layer]).amax(0).numpy() for name, layer in layers.items()}


def _levels(source: Any, count: int, *limits: np.ndarray | float) -> Any:
    return ops.fake_quantize(source, *(ops.constant(np.asarray(limit, np.float32)) for limit in limits), count).output(
        0
    )


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Each tap makes up for the rounding of those before it, so that the response to smooth features holds."""
    totals = np.rint(kernel.reshape(*kernel.shape[:2], -1).cumsum(2))
    return np.diff(totals, prepend=np.float32(0)).reshape(kernel.shape)


def quantise(graph: Any, model: Model, narrow: bool) -> None:
    """Mark those convolutions for int8, with each input channel's scale folded into the kernel.

    With `narrow` the kernels get seven bits: AVX2 sums two products in sixteen bits, which eight would overflow.
    Otherwise the processor has bfloat16, which the whole finest scale keeps.
    """
    network, pattern = model.network(), _TOLERANT_LAYER if narrow else _COARSE_LAYER
    layers = {n: m for n, m in network.named_modules() if pattern.fullmatch(n) and isinstance(m, torch.nn.Conv2d)}
    ranges = _input_ranges(model, dict(layers), network)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Convolution" and (found := pattern.search(node.get_friendly_name())):
            reach = ranges[found[0]]
            reach = _HEADROOM * np.maximum(reach, np.median(reach) / 2 + 1e-3).reshape(1, -1, 1, 1)
            low = -128 / 127 if found[0].endswith("0") else 0  # a block's second convolution follows a ReLU
            kernel = layers[found[0]].weight.detach().numpy() * reach
            top = np.abs(kernel).max((1, 2, 3), keepdims=True) + 1e-9
            node.input(0).replace_source_output(_levels(node.input_value(0), 256, low * reach, reach, low, 1))
            if narrow:
                kernel, top = _rounded(kernel / top * 63) * top / 63, top * 127 / 63
            node.input(1).replace_source_output(_levels(ops.constant(kernel), 255, -top, top, -top, top))
