"""Running an exported graph in OpenVINO, which on a CPU is faster than torch and starts in a tenth of the time."""

import os
import platform
import re
import sys
import threading
from typing import Any

import numpy as np

from denoisecli import __version__
from denoisecli.architectures import MultiScaleConfig
from denoisecli.cache import cached
from denoisecli.models import Model

# Importing OpenVINO imports its model converter if it can, and the converter reports that over the network.
_CONVERTER = "openvino.tools.ovc"
_blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
try:
    import openvino
finally:
    if _blocked:
        del sys.modules[_CONVERTER]

# OpenVINO's first sight of an array lets go of the GIL while it holds a lock, so two threads that get there together
# wait for each other for ever. An import happens on one thread.
openvino.Tensor(np.zeros(1, openvino.Type.f32.to_dtype()))

_CAP = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA")
"""OpenVINO's kernels obey this limit on the instruction set, but what it reports of the processor does not."""
_X86 = ("x86_64", "AMD64")
_PROCESSOR_PROPERTIES = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")


class _Requests(threading.local):
    def __init__(self) -> None:
        self.by_graph: dict[object, Any] = {}


class GraphEngine:
    """Each worker runs whole tiles on one core, which is faster than sharing the cores within a tile."""

    label = "cpu (OpenVINO)"
    batch = 1
    tile = 640

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.workers = model, threads
        self._core = openvino.Core()
        native = self._core.get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16
        native = native and not (_CAP and re.match("SSE|AVX$|AVX2|AVX512_CORE(_VNNI)?$", _CAP.upper()))
        self._floats = ("bf16", "fp32") if native else ("fp32",)
        self.precisions: tuple[str, ...] = self._floats
        if (
            (native or platform.machine() in _X86)
            and model.header
            and isinstance(model.header.config, MultiScaleConfig)
        ):
            self.precisions = ("int8", *self.precisions)
        self._compiled: dict[object, Any] = {}
        self._lock, self._requests = threading.Lock(), _Requests()

    def _export(self, size: tuple[int, ...] | None) -> bytes:
        from denoisecli.engines.export import change_graph

        return change_graph(self.model, size)

    def _options(self, precision: str) -> dict[str, str]:
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if precision != "fp32" and "bf16" in self._floats else "f32",
            "NUM_STREAMS": str(self.workers),
            "INFERENCE_NUM_THREADS": str(self.workers),
            "ENABLE_CPU_PINNING": "NO",
            "ENABLE_HYPER_THREADING": "YES",
        }

    def _build(self, key: tuple[object, ...], precision: str, size: tuple[int, ...] | None) -> bytes:
        graph = self._core.read_model(cached(key, lambda: self._export(size)))
        if precision == "int8":
            from denoisecli.engines.quantise import quantise

            quantise(graph, self.model, narrow="bf16" not in self._floats)
        return self._core.compile_model(graph, "CPU", self._options(precision)).export_model().getvalue()

    def _compile(self, precision: str, size: tuple[int, ...] | None) -> Any:
        with self._lock:
            if (precision, size) not in self._compiled:
                key = (self.model.digest, __version__, openvino.__version__, size)
                processor = [self._core.get_property("CPU", name) for name in _PROCESSOR_PROPERTIES]
                blob = cached((*key, precision, processor, _CAP), lambda: self._build(key, precision, size))
                self._compiled[precision, size] = self._core.import_model(blob, "CPU", self._options(precision))
            return self._compiled[precision, size]

    def prepare(self, precision: str) -> None:
        if self.model.contract.radius is not None:
            self._compile(precision, None)

    def run(self, tiles: np.ndarray, guide: np.ndarray, precision: str) -> np.ndarray:
        key = (precision, tiles.shape[1:3] if self.model.contract.radius is None else None)
        requests = self._requests.by_graph
        if key not in requests:
            requests[key] = self._compile(*key).create_infer_request()
        inputs = [tiles, guide[None]] if len(guide) else [tiles]
        return requests[key].infer(inputs, share_inputs=True, share_outputs=True)[0]
