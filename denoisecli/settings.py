"""What a user can choose about a run. Plain data, so that it can be recorded and sent to other machines."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from denoisecli.errors import UsageError

PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
SMALLEST_TILE = 16
Sigma = float | Literal["auto"] | None


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container may see many more cores than it is given time on
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, -(-quota // period))
    return cores


def check_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"device is '{name}', not auto, cpu, cuda, cuda:N or mps")
    return name


def parse_sigma(value: float | str | None) -> Sigma:
    if value is None:
        return None
    if value == "auto":
        return "auto"
    try:
        if 0 <= float(value) <= 255:
            return float(value)
    except ValueError:
        pass
    raise UsageError(f"sigma is '{value}', not auto or a number from 0 to 255")


@dataclass(frozen=True, slots=True)
class Compute:
    """Where and how a network runs."""

    device: str = "auto"
    precision: str = "auto"
    tile: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        check_device(self.device)
        if self.precision not in PRECISIONS:
            raise UsageError(f"precision is '{self.precision}', not one of {', '.join(PRECISIONS)}")
        if self.tile is not None and self.tile < SMALLEST_TILE:
            raise UsageError(f"tile is {self.tile}, but must be at least {SMALLEST_TILE}")
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads is {self.threads}, but must be at least 1")


@dataclass(frozen=True, slots=True)
class Treatment:
    """How much noise to take out."""

    sigma: Sigma = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise UsageError(f"strength is {self.strength}, not a number from 0 to 1")


@dataclass(frozen=True, slots=True)
class Reading:
    """Limits on what is read, and how to take an array that does not name its axes."""

    max_pixels: int = 4_000_000_000
    """In one frame."""
    max_frames: int = 1_000_000
    axes: str | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    model: str | None = None
    compute: Compute = Compute()
    treatment: Treatment = Treatment()
    reading: Reading = Reading()
    quality: int | None = None

    @property
    def model_name(self) -> str:
        return self.model or ("addunet-camera" if self.treatment.sigma is None else "addunet-gauss")
