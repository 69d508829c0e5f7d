"""Error in the flat, edge and textured regions of a reference."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

REGIONS = ("flat", "edge", "textured")
_WINDOW = 7
_FLAT_BELOW = 3 / 255
_EDGE_ABOVE = 0.6


def _local_mean(values: np.ndarray) -> np.ndarray:
    values = np.pad(values, _WINDOW // 2, mode="edge")
    return sliding_window_view(sliding_window_view(values, _WINDOW, 0).mean(2), _WINDOW, 1).mean(2)


def region_masks(brightness: np.ndarray) -> dict[str, np.ndarray]:
    """From the structure tensor of an (H, W) picture in 0..1: weak gradients, aligned ones, and the rest."""
    padded = np.pad(np.nan_to_num(brightness), 1, mode="edge")
    down, across = (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2, (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2
    yy, xx, xy = (_local_mean(product) for product in (down * down, across * across, down * across))
    flat = yy + xx < _FLAT_BELOW**2
    edge = ~flat & (np.hypot(yy - xx, 2 * xy) > _EDGE_ABOVE * (yy + xx))
    return dict(zip(REGIONS, (flat, edge, ~flat & ~edge), strict=True))
