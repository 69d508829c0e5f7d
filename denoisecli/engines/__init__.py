"""What runs a network: torch on any device, or OpenVINO on a graph exported from it."""

import ctypes
import importlib.util
import platform
import sys
from typing import Protocol

import numpy as np

from denoisecli.architectures import UTDPFCConfig
from denoisecli.models import Model
from denoisecli.settings import Compute, usable_cores

_LARGEST_ATTENTION_SIDE = 64


class Engine(Protocol):
    label: str
    """The device, and what drives it."""
    workers: int
    """How many calls of `run` should be under way at once."""
    batch: int
    tile: int
    """A good side for a convolutional network's tiles."""
    precisions: tuple[str, ...]
    """Those that run natively here, fastest first."""

    def prepare(self, precision: str) -> None:
        """Do ahead of time what the first `run` would have to."""

    def run(self, tiles: np.ndarray, guide: np.ndarray, precision: str) -> np.ndarray:
        """The change to (B, H, W, C) float32 tiles about mid-grey, which holds until this thread's next call."""


def _may_have_gpu() -> bool:
    """Whether it is worth importing torch to ask."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _suits_a_graph(model: Model, compute: Compute) -> bool:
    """A graph may hold SDCA's whole attention matrix, which torch never does."""
    if model.header is None or not isinstance(config := model.header.config, UTDPFCConfig):
        return model.header is not None
    return all((compute.tile or model.tile) <= _LARGEST_ATTENTION_SIDE * scale for scale in config.sdca)


def open_engine(model: Model, compute: Compute) -> Engine:
    threads, device = compute.threads or usable_cores(), compute.device
    if device != "cpu" and (device != "auto" or _may_have_gpu()):
        from denoisecli.engines.devices import find_device

        device = str(find_device(device))
    if device in ("auto", "cpu") and _suits_a_graph(model, compute) and importlib.util.find_spec("openvino"):
        from denoisecli.engines.graph import GraphEngine

        return GraphEngine(model, threads)
    from denoisecli.engines.eager import EagerEngine

    return EagerEngine(model, device, threads)
