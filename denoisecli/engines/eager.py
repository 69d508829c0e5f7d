"""Running a network in torch."""

import threading
from contextlib import nullcontext

import numpy as np
import torch

from denoisecli.engines.devices import fast_dtype, find_device
from denoisecli.errors import DeviceMemoryError
from denoisecli.models import Model

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class EagerEngine:
    """On CUDA two threads each have a stream, so that one's copies overlap the other's arithmetic."""

    def __init__(self, model: Model, device: str, threads: int) -> None:
        self.device = find_device(device)
        cuda = self.device.type == "cuda"
        if self.device.type == "cpu":
            torch.set_num_threads(threads)
        self.label = f"{self.device} (torch)"
        self.workers = 2 if cuda else 1
        self.batch = 8 if cuda and model.contract.radius is None else 1
        self.tile = 768 if self.device.type == "cpu" else 1536
        fast = [name for name, dtype in _DTYPES.items() if model.header and dtype == fast_dtype(self.device)]
        self.precisions = tuple(dict.fromkeys([*fast, "fp32"]))
        self._network = model.network().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._local = threading.local()
        if cuda:
            torch.backends.cudnn.allow_tf32 = False  # fp32 is asked for when ten bits are too few
            torch.cuda.synchronize(self.device)

    def prepare(self, precision: str) -> None:
        """Torch needs no preparation."""

    def _change(self, tiles: np.ndarray, guide: np.ndarray, dtype: torch.dtype) -> np.ndarray:
        centred = torch.from_numpy(tiles).to(self.device).permute(0, 3, 1, 2)
        with nullcontext() if dtype == torch.float32 else torch.autocast(self.device.type, dtype):
            change = self._network.change(centred, torch.from_numpy(guide).to(self.device).expand(len(tiles), -1))
        if dtype == torch.float16 and not change.isfinite().all():
            return self._change(tiles, guide, torch.float32)
        return change.permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def run(self, tiles: np.ndarray, guide: np.ndarray, precision: str) -> np.ndarray:
        cuda = self.device.type == "cuda"
        if cuda and not hasattr(self._local, "stream"):
            self._local.stream = torch.cuda.Stream(self.device)
        try:
            with torch.inference_mode(), torch.cuda.stream(self._local.stream) if cuda else nullcontext():
                return self._change(tiles, guide, _DTYPES[precision])
        except RuntimeError as error:
            if "out of memory" in str(error):  # MPS has no class of its own for it
                raise DeviceMemoryError(f"{self.device} ran out of memory") from None
            raise
