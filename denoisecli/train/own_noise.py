"""The user's own images, cut to a size that fits in memory and brought to the network's scale."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from denoisecli.architectures import Contract
from denoisecli.errors import ImageError
from denoisecli.frames import Frame
from denoisecli.images import about, open_picture
from denoisecli.pairing import Pair
from denoisecli.sampling import evenly
from denoisecli.score import in_units_of, upright_frames
from denoisecli.settings import Reading
from denoisecli.survey import survey_channel
from denoisecli.train.data import Scene

_MOST_FILES = 100
_MOST_PIXELS = 16_000_000
_LARGEST_SIDE = 1536
SMALLEST_SIDE = 128
_ONE_IN = 5


def _scenes(frames: list[Frame], truths: list[Frame], contract: Contract, pixels: int) -> list[Scene]:
    if [frame.pixels.shape for frame in frames] != [truth.pixels.shape for truth in truths]:
        raise ImageError("its size differs from its reference's")
    side, scenes, surveys = min(_LARGEST_SIDE, int(pixels**0.5)), [], {}
    area = min(side, frames[0].pixels.shape[0]) * min(side, frames[0].pixels.shape[1])
    for frame, truth in evenly(list(zip(frames, truths, strict=True)), pixels // area):
        if frame.channel not in surveys:
            surveys[frame.channel] = survey_channel([f for f in frames if f.channel == frame.channel], None, contract)
        top, left = (max(0, length - side) // 2 for length in frame.pixels.shape[:2])
        crops = [f.pixels[top : top + side][:, left : left + side] for f in (frame, in_units_of(truth, frame))]
        for part, survey in surveys[frame.channel] if min(crops[0].shape[:2]) >= SMALLEST_SIDE else []:
            noisy, clean = (
                survey.scale.centred(crop[..., part], frame.hidden(crop, part, survey.padding)) + 0.5 for crop in crops
            )
            scenes.append(Scene(noisy, noisy if truth is frame else clean, survey.guide))
    return scenes


def load_scenes(pairs: Sequence[Pair], contract: Contract, subject: Path) -> tuple[list[Scene], list[Scene]]:
    """Scenes to train on, and scenes set aside. An image without a reference is paired with itself."""
    chosen, scenes = evenly(pairs, _MOST_FILES), []
    for pair in chosen:
        with open_picture(pair.image, Reading()) as picture, about(pair.image):
            frames = truths = upright_frames(picture)
            with (
                open_picture(pair.reference, Reading()) if pair.reference != pair.image else nullcontext() as reference
            ):
                truths = upright_frames(reference) if reference else truths
                scenes += _scenes(frames, truths, contract, _MOST_PIXELS // len(chosen))
    if len(scenes) == 1 and len(scenes[0].noisy) >= 2 * SMALLEST_SIDE:
        halves = zip(*(np.array_split(picture, 2) for picture in scenes[0][:2]), strict=True)
        scenes = [Scene(noisy, clean, scenes[0].guide) for noisy, clean in halves]
    if len(scenes) < 2:
        raise ImageError(f"adapting needs two noisy frames of at least {SMALLEST_SIDE}×{SMALLEST_SIDE}", subject)
    aside = range(1, len(scenes), _ONE_IN)
    return [scene for index, scene in enumerate(scenes) if index not in aside], evenly([scenes[i] for i in aside], 16)
