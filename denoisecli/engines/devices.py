"""The devices that torch can use here, and the precision that suits each."""

from functools import cache

import torch

from denoisecli.errors import DeviceError


def find_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda[:N]` or `mps`. One that is absent is an error, never a fallback."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise DeviceError(f"device {name} is not available: torch sees {torch.cuda.device_count()} CUDA devices")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise DeviceError("device mps is not available on this machine")
    return device


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """The fastest floating-point type that the device computes natively."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512":
        native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        return torch.bfloat16 if native else torch.float32
    return torch.float32
