"""PSNR and SSIM, summed over bands so that they stay in the processor's cache.

SSIM is pytorch-msssim's: a Gaussian window of 11 with σ 1.5, no padding, and the mean over channels.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WINDOW = 11
_C1, _C2 = 0.01**2, 0.03**2
_BLOCK = 32


@dataclass(slots=True)
class Sums:
    squared_error: float = 0.0
    values: int = 0
    similarity: float = 0.0
    windows: int = 0

    def add(self, other: "Sums") -> None:
        self.squared_error += other.squared_error
        self.values += other.values
        self.similarity += other.similarity
        self.windows += other.windows

    @property
    def psnr(self) -> float:
        return -10 * math.log10(self.squared_error / self.values) if self.squared_error else math.inf

    @property
    def ssim(self) -> float:
        return self.similarity / self.windows


def window_for(length: int) -> int:
    """An axis shorter than the window is not smoothed."""
    return WINDOW if length >= WINDOW else 1


@cache
def _smoother(window: int, count: int) -> np.ndarray:
    """The matrix that slides the window over `count` places. A product with it is faster than any filter loop."""
    taps = np.exp(-np.square(np.arange(window) - window // 2) / (2 * 1.5**2))
    rows = [np.pad(taps / taps.sum(), (place, count - 1 - place)) for place in range(count)]
    return np.array(rows, np.float32)


def _similarity(total: np.ndarray, gap: np.ndarray, centre: float, tall: int) -> tuple[float, int]:
    """The sum of SSIM and the count of its windows, from x + y - 2·centre and x - y."""
    wide = window_for(total.shape[1])
    rows, columns = total.shape[0] - tall + 1, total.shape[1] - wide + 1
    maps = np.zeros((4, len(total), -(-columns // _BLOCK) * _BLOCK + wide - 1), np.float32)
    maps[0, :, : total.shape[1]], maps[1, :, : total.shape[1]] = total, gap
    np.square(maps[:2], out=maps[2:])
    maps = _smoother(tall, rows) @ maps
    blocks = sliding_window_view(maps, _BLOCK + wide - 1, 2)[:, :, ::_BLOCK].transpose(0, 2, 1, 3)
    mean_sum, mean_gap, spread_sum, spread_gap = blocks @ _smoother(wide, _BLOCK).T  # (block, row, column)
    spread_sum -= np.square(mean_sum)
    spread_sum += 2 * _C2
    spread_gap -= np.square(mean_gap, out=mean_gap)
    mean_sum += 2 * centre
    np.square(mean_sum, out=mean_sum)
    mean_sum += 2 * _C1
    index = (mean_sum - mean_gap) * (spread_sum - spread_gap)
    index /= (mean_sum + mean_gap) * (spread_sum + spread_gap)
    index[-1, :, (columns - 1) % _BLOCK + 1 :] = 0
    return float(index.sum()), rows * columns


def band_sums(image: np.ndarray, reference: np.ndarray, data_range: float, tall: int, own_rows: int) -> Sums:
    """The sums for two (h, W) bands. Rows after `own_rows` are the next band's, and only complete the windows.

    Values that are not finite in either band count as equal for SSIM, and are left out of PSNR.
    """
    exact = np.result_type(image.dtype, reference.dtype, np.float32)
    x, y, missing = image.astype(exact), reference.astype(exact), 0
    if "f" in (image.dtype.kind, reference.dtype.kind) and not (finite := np.isfinite(x) & np.isfinite(y)).all():
        x[~finite] = y[~finite] = y[finite].mean() if finite.any() else 0
        missing = int((~finite[:own_rows]).sum())
    centre = float(y[::4, ::16].mean())
    gap = (x - y) / data_range
    x += y
    x -= 2 * centre
    x /= data_range
    own = gap[:own_rows]
    squared = float(np.einsum("ij,ij->i", own, own).sum(dtype=np.float64))
    return Sums(squared, own.size - missing, *_similarity(x, gap, centre / data_range, tall))
