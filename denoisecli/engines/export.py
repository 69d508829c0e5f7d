"""ONNX graphs, traced from the torch networks."""

import io
import warnings

import torch
from torch import Tensor, nn

from denoisecli.models import Model
from denoisecli.noise.profile import GUIDE_SIZES
from denoisecli.tiling import round_up


class _Change(nn.Module):
    """Channels last, as images are stored."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = model.network()

    def forward(self, centred: Tensor, guide: Tensor) -> Tensor:
        return self.network.change(centred.permute(0, 3, 1, 2), guide).permute(0, 2, 3, 1)


def _traced(module: nn.Module, model: Model, shape: tuple[int, ...], free: dict[int, str], output: str) -> bytes:
    example = (torch.zeros(shape), torch.ones(1, GUIDE_SIZES[model.contract.guide]))
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but ten times faster than the other
        torch.onnx.export(
            module.eval(),
            example,
            file,  # type: ignore[arg-type]
            input_names=["noisy", "guide"],
            output_names=[output],
            dynamic_axes={"noisy": free, output: free},
            opset_version=20,
            dynamo=False,
        )
    return file.getvalue()


def change_graph(model: Model, size: tuple[int, ...] | None) -> bytes:
    """The engine's graph: (B, H, W, C) to the change, for one tile of one size, or for any batch."""
    shape = (1, *(size or (round_up(32, model.contract.step),) * 2), model.contract.channels)
    return _traced(_Change(model), model, shape, {} if size else {0: "batch", 1: "height", 2: "width"}, "change")


def public_graph(model: Model) -> bytes:
    """The graph for other programs: (1, C, H, W) to the clean image. Attention fixes the size to one tile."""
    side = round_up(model.tile, model.contract.step)
    free = {} if model.contract.radius is None else {2: "height", 3: "width"}
    return _traced(model.network(), model, (1, model.contract.channels, side, side), free, "clean")
