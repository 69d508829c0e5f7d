"""The scale that brings a channel's values to a network's range."""

from dataclasses import dataclass

import numpy as np

from denoisecli.architectures import Contract
from denoisecli.frames import Frame

_TAIL = 0.002
"""The share of pixels at each end that may lie outside the scale: hot pixels, stars and glints."""
OVERSHOOT = 0.75
"""How far unclipped noise can take a picture beyond black and white."""
_TRAINED_SIGMA = (2 / 255, 75 / 255)
_CELL = 8
_SENSOR_LIMITS = {2**bits - 1 for bits in (8, 10, 12, 14, 16)}


@dataclass(frozen=True, slots=True)
class Scale:
    """Values from `low` to `low + span` are a network's 0..1."""

    low: float
    span: float
    typical: float
    reach: float | None
    """How far beyond 0..1 the network may see. None: the values cannot get there."""
    ceiling: int | None = None
    """Where a sensor with fewer bits than the file saturates. No pixel is raised above it."""

    def centred(self, values: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
        """(H, W, C) values as float32 about mid-grey. Hidden pixels take the mean of the visible ones near them."""
        exact, middle = np.result_type(values.dtype, np.float32), self.low + self.span / 2
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.subtract(values, middle, dtype=exact)
            scaled = np.divide(scaled, self.span, out=scaled).astype(np.float32, copy=False)
        if self.reach is not None:
            np.clip(scaled, -0.5 - self.reach, 0.5 + self.reach, out=scaled)
        if hidden is not None:
            scaled[hidden] = 0
            totals, counts = _cell_sums(scaled), _cell_sums((~hidden).astype(np.float32))[..., None]
            means = np.where(counts > 0, totals / np.maximum(counts, 1), (self.typical - middle) / self.span)
            rows, columns = hidden.nonzero()
            scaled[rows, columns] = means[rows // _CELL, columns // _CELL]
        return scaled


def _cell_sums(values: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], _CELL), axis)
    return values


def padding_value(blocks: np.ndarray) -> float | None:
    """A value that fills whole blocks and lies far from all others, as in the border of a registered image."""
    flat = blocks[(blocks == blocks[:, :1, :1, :1]).all((1, 2, 3)), 0, 0, 0]
    if not len(flat):
        return None
    rest = blocks[(blocks != flat[0]) & np.isfinite(blocks)][::7].astype(float)
    low, high = np.quantile(rest, [_TAIL, 1 - _TAIL]) if len(rest) > blocks.size // 140 else (0, 0)
    return float(flat[0]) if low < high and max(low - flat[0], flat[0] - high) > high - low else None


def choose_scale(frame: Frame, values: np.ndarray, sigma: float | None, contract: Contract, own_range: bool) -> Scale:
    """The nominal range for a picture that roughly fills it; otherwise, or if asked, the range that it does fill."""
    black, white = frame.nominal
    low, span, reach = black, white - black, 1e3 if contract.noise_units else OVERSHOOT
    values = np.sort(values[:: len(values) // 40_000 | 1].ravel(), kind="stable" if values.itemsize == 1 else None)
    top = int(values[-1]) if values.dtype.kind in "iu" else 0
    ceiling = top if top in _SENSOR_LIMITS and top < white else None
    tail = min(int(len(values) * _TAIL) + 1, (len(values) - 1) // 4)
    least, typical, most = (float(values[index]) for index in (tail, len(values) // 2, -1 - tail))
    if least == most:
        least, most = float(values[0]), float(values[-1])
    inside = black - OVERSHOOT * span <= least and most <= white + OVERSHOOT * span
    fills = most - least >= span / 2 or (sigma or 0) >= _TRAINED_SIGMA[0] * span
    if least < most and (own_range or (values.itemsize > 1 and not (inside and fills))):
        low, span = least, most - least
    elif values.dtype.kind != "f":
        return Scale(low, span, typical, None, ceiling)
    return Scale(low, max(span, (sigma or 0) / _TRAINED_SIGMA[1]), typical, reach, ceiling)
