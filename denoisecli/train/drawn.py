"""Generated clean scenes, for what photographs lack: hard edges, text, stripes, stars and cells."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from denoisecli.train.filters import blur, log_uniform, resized

_LETTERS = list(string.ascii_letters + string.digits + " " * 12)


def _colour(rng: Generator) -> tuple[int, ...]:
    if rng.random() < 0.25:
        return (int(rng.choice([0, 255])),) * 3
    return tuple(np.clip(rng.uniform(0, 255) + rng.normal(0, 45, 3), 0, 255).astype(int).tolist())


def _clouds(side: int, cell: float, rng: Generator) -> np.ndarray:
    """A smooth random field of about unit size."""
    count = max(2, int(side / cell))
    return resized(rng.standard_normal((count, count, 1), np.float32), side)


def _shapes(side: int, rng: Generator) -> np.ndarray:
    """Dead leaves, or line art."""
    canvas = Image.new("RGB", (2 * side, 2 * side), _colour(rng))
    pen, outlines = ImageDraw.Draw(canvas), rng.random() < 0.35
    for size in np.sort(4 / rng.uniform(0.02, 1, int(side * side * log_uniform(rng, 0.001, 0.02)) + 1))[::-1]:
        x, y = rng.uniform(0, 2 * side, 2)
        corners = (rng.normal(0, 2 * size, (3, 2)) + np.array([x, y])).ravel().tolist()
        if outlines:
            pen.line(corners, _colour(rng), int(rng.integers(1, 6)))
        elif rng.random() < 0.5:
            pen.ellipse((x - size, y - size, x + size, y + size), _colour(rng))
        else:
            pen.polygon(corners, _colour(rng))
    return np.asarray(canvas.reduce(2), np.float32) / 255


def _text(side: int, rng: Generator) -> np.ndarray:
    canvas, size = Image.new("RGB", (side, side), _colour(rng)), int(log_uniform(rng, 8, 40))
    lines = ("".join(rng.choice(_LETTERS, 2 * side // size)) for _ in range(side // size))
    ImageDraw.Draw(canvas).multiline_text((0, 0), "\n".join(lines), _colour(rng), ImageFont.load_default(size))
    return np.asarray(canvas, np.float32) / 255


def _stripes(side: int, rng: Generator) -> np.ndarray:
    rows, columns = np.indices((side, side, 1), np.float32)[:2]
    angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else 0.0
    across = rows * np.cos(angle) + columns * np.sin(angle) + rng.choice([0, 3]) * _clouds(side, 48, rng)
    period = log_uniform(rng, 2, rng.choice([20, 400]))  # fine stripes leave no flat block to measure noise in
    wave = np.clip(np.cos(2 * np.pi * across / period) * log_uniform(rng, 1, 6), -1, 1) / 2 + 0.5
    return (wave * _colour(rng) + (1 - wave) * _colour(rng)) / 255


def _stars(side: int, rng: Generator) -> np.ndarray:
    sky = np.zeros((side, side, 3), np.float32)
    count = int(side * side * log_uniform(rng, 0.0003, 0.01)) + 1
    width = log_uniform(rng, 0.5, 2.5)
    light = rng.pareto(1.3, (count, 1)) * rng.uniform(0.7, 1, (count, 3)) * 2 * width**2
    sky[tuple(rng.integers(side, size=(2, count)))] = light
    return blur(sky, width) + rng.choice([0, 0.05, 0.12]) * (1 + 0.2 * _clouds(side, 90, rng))


def _cells(side: int, rng: Generator) -> np.ndarray:
    """Mottled bodies and filaments on a dark ground, as a fluorescence microscope sees them."""
    bodies = np.clip((_clouds(side, log_uniform(rng, 15, 90), rng) - rng.uniform(-0.5, 0.8)) * 5, 0, 1)
    texture = np.exp(rng.uniform(0, 0.5) * _clouds(side, log_uniform(rng, 2, 10), rng))
    for _ in range(rng.integers(4)):
        texture = texture + np.exp(-np.square(8 * _clouds(side, log_uniform(rng, 8, 40), rng)))
    light = blur(bodies * texture, log_uniform(rng, 0.7, 2.5)) * rng.uniform(0.15, 0.4)
    return light * rng.uniform(0.3, 1, 3) + rng.uniform(0, 0.08)


def draw_scene(side: int, rng: Generator, specimen: bool = False) -> np.ndarray:
    """A (side, side, 3) picture in 0..1. `specimen` keeps to what scientific instruments see."""
    painters = (_cells, _cells, _cells, _stars) if specimen else (_shapes, _stripes) * 2 + (_text, _stars, _cells)
    return np.clip(painters[rng.integers(len(painters))](side, rng), 0, 1).astype(np.float32)
