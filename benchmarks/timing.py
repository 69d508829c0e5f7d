"""Timing whole commands, and making inputs for them."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from denoisecli.evaluate import read_still
from denoisecli.folders import images_at

DENOISE = [sys.executable, "-m", "denoisecli"]
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(status != 0)
"""
"""A child's peak memory starts at its parent's, so a small process stands between."""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def timed(*command: object, repeat: int = 1, env: dict[str, str] | None = None) -> Run:
    """The fastest of some runs."""
    runs = []
    for _ in range(repeat):
        arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        result = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | (env or {}))
        if result.returncode:
            sys.exit(result.stderr)
        runs.append(Run(*map(float, result.stdout.split())))
    return min(runs)


def colour_pictures(folder: Path) -> list[np.ndarray]:
    return [picture for picture in map(read_still, images_at(folder).values()) if picture.shape[2] == 3]


def collage(pictures: Sequence[np.ndarray], height: int, width: int) -> np.ndarray:
    side = min(min(picture.shape[:2]) for picture in pictures)
    whole = np.empty((height, width, 3), np.uint8)
    for number, (row, column) in enumerate(np.ndindex(-(-height // side), -(-width // side))):
        cell = whole[row * side : (row + 1) * side, column * side : (column + 1) * side]
        cell[:] = pictures[number % len(pictures)][: len(cell), : cell.shape[1]]
    return whole
