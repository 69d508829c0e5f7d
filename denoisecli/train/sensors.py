"""Synthetic noise as cameras and microscopes make it. Each model returns (noisy, clean)."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image

from denoisecli.frames import luma
from denoisecli.train.filters import blur, convolved, log_uniform, resized, to_eight_bits, white

_GAMMA = 2.2
_TOE = 0.002
"""Keeps the slope of the tone curve finite at black, as sRGB's straight segment does."""


def jpeg(picture: np.ndarray, quality: int, rng: Generator) -> np.ndarray:
    buffer = io.BytesIO()
    levels = np.rint(np.clip(picture, 0, 1) * 255).astype(np.uint8)
    image = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
    image.save(buffer, "JPEG", quality=quality, subsampling=int(rng.integers(3)))
    return np.asarray(Image.open(buffer), np.float32).reshape(picture.shape) / 255


def _to_light(picture: np.ndarray) -> np.ndarray:
    return (picture + _TOE ** (1 / _GAMMA)) ** _GAMMA - _TOE


def _to_tones(light: np.ndarray) -> np.ndarray:
    return (np.maximum(light, 0) + _TOE) ** (1 / _GAMMA) - _TOE ** (1 / _GAMMA)


def _demosaiced(noise: np.ndarray, rng: Generator) -> np.ndarray:
    """Keep one colour per pixel in a Bayer pattern, and interpolate the other two."""
    sites = np.zeros_like(noise)
    sites[::2, ::2, 0] = sites[::2, 1::2, 1] = sites[1::2, ::2, 1] = sites[1::2, 1::2, 2] = 1
    taps = np.array([0.5, 1, 0.5])
    green = noise[..., 1:2] * sites[..., 1:2]
    first = 0.5 if rng.random() < 0.5 else (white(green.shape, rng) > 0).astype(np.float32)  # or along edges
    green = first * convolved(green, taps, (0,)) + (1 - first) * convolved(green, taps, (1,))
    shared = green * rng.choice([0.0, 0.7, 1.0, 1.0]).item()  # better methods interpolate differences from green
    full = convolved((noise - shared) * sites, taps) + shared
    full[..., 1:2] = green
    return full


def _processed(noise: np.ndarray, rng: Generator) -> np.ndarray:
    """What a camera's own noise reduction and sharpening leave of the noise."""
    grain = luma(noise)
    chroma = noise - grain
    if rng.random() < 0.75:
        width = log_uniform(rng, 0.6, 3.0)
        chroma = blur(chroma, width) * rng.uniform(0.5, max(1.0, width))
        if rng.random() < 0.25:  # blotches that were too large for the camera to see
            coarse = resized(white((len(noise) // int(rng.integers(4, 12)) + 2,) * 2 + (3,), rng), len(noise))
            chroma = chroma + (coarse - luma(coarse)) * (rng.uniform(0.2, 0.8) * chroma.std())
    if rng.random() < 0.6:
        smooth = blur(grain, log_uniform(rng, 0.5, 1.5))
        grain = smooth + (grain - smooth) * rng.choice([0.0, rng.uniform(0, 0.6)]).item()
    if rng.random() < 0.2:  # thresholding leaves isolated specks
        grain = grain * np.minimum(0.3 + np.abs(grain) / (2.5 * grain.std() + 1e-9), 1.5)
    if rng.random() < 0.4:
        grain = grain + rng.uniform(0.3, 1.5) * (grain - blur(grain, rng.uniform(0.7, 1.6)))
    return grain + chroma


def _busyness(picture: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """A picture's fine detail, and how far it stands above `threshold` around each pixel, from 0 to 1."""
    detail = picture - blur(picture, 1.3)
    energy = blur(np.square(luma(detail)), 1.3)
    return detail, energy / (energy + threshold**2)


def _without_grain(clean: np.ndarray, rng: Generator) -> np.ndarray:
    """Published pictures have faint noise of their own, which a network would learn to keep."""
    detail, busy = _busyness(clean, log_uniform(rng, 0.8, 3) / 255)
    return clean - detail * (1 - busy)


def camera(clean: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Shot and read noise behind a colour mosaic, developed, and often saved as JPEG."""
    side = len(clean)
    if rng.random() < 0.7:
        clean = _without_grain(clean, rng)
    sensor_side = int(side * log_uniform(rng, 0.55, 1.4)) if rng.random() < 0.15 else side  # resized afterwards
    light = _to_light(clean)
    gains = np.array([rng.uniform(1.4, 2.6), 1, rng.uniform(1.3, 2.6)], np.float32)
    shot = log_uniform(rng, 1e-4, 1.5e-2)
    read = shot * log_uniform(rng, 0.003, 0.25)
    sensed = light if sensor_side == side else resized(light, sensor_side)
    noise = np.sqrt(np.maximum(sensed, 0) * (shot * gains) + read * gains**2) * white(sensed.shape, rng)
    noise = _demosaiced(noise, rng)
    boost = rng.uniform(0, 0.8)
    noise = noise @ ((1 + boost) * np.eye(3) - boost * rng.dirichlet([3, 6, 3], 3).T).astype(np.float32)
    processed = rng.random() < 0.75
    if processed:
        noise = _processed(noise, rng)
    noise = noise if sensor_side == side else resized(noise, side)
    if processed and rng.random() < 0.4:  # a camera smooths plain areas more than it dares to smooth edges
        noise = noise * (1 - rng.uniform(0.2, 0.6) * (1 - _busyness(clean, log_uniform(rng, 1, 5) / 255)[1]))
    if rng.random() < 0.4:  # tone curves differ, and some cameras smooth shadows or highlights more
        noise = noise * (0.4 + 1.5 * luma(clean)) ** rng.uniform(-0.8, 0.8)
    noisy = _to_tones(light + noise)
    if rng.random() < (0.8 if processed else 0.3):
        if rng.random() < 0.2:  # cropped and saved again
            shift = rng.integers(8, size=2)
            noisy = np.roll(jpeg(np.roll(noisy, shift, (0, 1)), int(rng.integers(85, 100)), rng), -shift, (0, 1))
        return jpeg(noisy, int(rng.triangular(60, 95, 100)), rng), clean
    return (to_eight_bits(noisy) if rng.random() < 0.8 else np.minimum(noisy, 1)), clean


def retaken(noisy: np.ndarray, clean: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A real pair, at times as if under other light or at a lower gain, so that few pairs are not learnt by heart."""
    if rng.random() < 0.45:
        return noisy, clean
    if rng.random() < 0.5:
        noisy = clean + (noisy - clean) * rng.uniform(0.5, 1)
    gains = log_uniform(rng, 0.8, 1.4) * np.exp(rng.normal(0, 0.08, clean.shape[2])).astype(np.float32)
    order = rng.choice([1, -1], p=[0.7, 0.3])
    return to_eight_bits(noisy[..., ::order] * gains), np.minimum(clean[..., ::order] * gains, 1)


def _resampled(noise: np.ndarray, rng: Generator) -> np.ndarray:
    """Grey noise as loud as before, but shared by neighbours: one channel of a colour camera, or an enlargement."""
    if rng.random() < 0.5:
        shared = _demosaiced(noise.repeat(3, 2), rng)[..., [rng.integers(3)]]
    else:
        shared = blur(noise, log_uniform(rng, 0.45, 1.1))
    return shared * (noise.std() / (shared.std() + 1e-9))


def photon(clean: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A linear grey detector: counted photons, uneven gain, read noise, and some smear between pixels."""
    light = luma(_without_grain(clean, rng))
    if rng.random() < 0.6:
        light = np.maximum(light - np.quantile(light[::4, ::4], rng.uniform(0, 0.5)), 0) ** rng.uniform(1, 2)
        light = light * (rng.uniform(0.25, 1) / max(float(light.max()), 0.2)) + log_uniform(rng, 0.001, 0.1)
    full_well = log_uniform(rng, 4, 1500)
    counts = rng.poisson(light * full_well).astype(np.float32)
    if rng.random() < 0.4:  # a photomultiplier gives each photon its own gain
        counts = np.maximum(counts + rng.uniform(0.2, 0.7) * np.sqrt(counts) * white(light.shape, rng), 0)
    read = min(log_uniform(rng, 0.05, 6) / full_well, 0.12)
    noise = counts / full_well - light
    smear = rng.random()
    if smear < 0.35:
        noise = blur(noise, log_uniform(rng, 0.35, 0.9), ((0,), (1,), (0, 1))[rng.integers(3)])
    noise = noise + read * white(light.shape, rng)
    if smear > 0.7:
        noise = _resampled(noise, rng)
    if rng.random() < 0.15:
        noise = noise + rng.uniform(0, 0.4) * read * white((len(light), 1, 1), rng)
    light = light + rng.uniform(1.5, 3) * read  # the black level
    return (to_eight_bits(light + noise) if rng.random() < 0.6 else light + noise), np.minimum(light, 1)
