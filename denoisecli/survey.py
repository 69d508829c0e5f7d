"""A first look at a channel: its scale, and the noise in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from denoisecli.architectures import Contract
from denoisecli.frames import Frame
from denoisecli.noise.blocks import sample_blocks
from denoisecli.noise.profile import BLOCK, MOST_BLOCKS, SMALLEST_UNIT, noise_profile
from denoisecli.noise.sigma import SIDE, estimate_sigma
from denoisecli.sampling import evenly
from denoisecli.scaling import Scale, choose_scale, padding_value
from denoisecli.settings import Sigma

_MOST_FRAMES = 64
_ENOUGH_BLOCKS = 700
_LOUDEST_STRETCHED = 0.08
"""A dim frame is mostly noise. If stretching makes that larger than this, a blind model takes it for texture."""
_FAINTEST_BLIND = 0.5 / 255
"""Half a level of 8 bits. A blind model was never trained to remove less, and could only do harm."""
_FAINTEST_DEEP = 3 / 255
"""A blind model is shy of noise that would be mere rounding in 8 bits. Deeper data is stretched until it has this."""
_DOUBT = 8
"""A given σ this many times off the measured one was probably meant in other units."""


@dataclass(frozen=True, slots=True)
class Survey:
    scale: Scale
    levels: np.ndarray | None
    """The one or two values that were seen, if there were no more. Such a picture has no noise to remove."""
    neutral: bool
    """A grey picture stored as RGB."""
    padding: float | None
    guide: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    noise: float = 0.0
    """The noise's size on the network's scale."""
    sigma: float | None = None
    """The σ that the network is told, in 255ths of the nominal range."""
    doubt: str | None = None


def _sample(frames: Sequence[Frame]) -> np.ndarray:
    """(N, BLOCK, BLOCK, samples) blocks from across the frames."""
    chosen = evenly(frames, _MOST_FRAMES)
    pixels = len(chosen) * frames[0].pixels.shape[0] * frames[0].pixels.shape[1]
    most = min(MOST_BLOCKS, max(_ENOUGH_BLOCKS, pixels // BLOCK**2))  # blocks that overlap add little
    return np.concatenate([sample_blocks(frame.pixels, BLOCK, most // len(chosen)) for frame in chosen])


def _white_noise(blocks: np.ndarray) -> float:
    quarters = blocks.reshape(len(blocks), -1, BLOCK // SIDE, SIDE, BLOCK // SIDE, SIDE).transpose(0, 2, 4, 1, 3, 5)
    return estimate_sigma(quarters.reshape(-1, blocks.shape[1], SIDE, SIDE))


def _is_drawn(blocks: np.ndarray) -> bool:
    """Text and diagrams: strong edges among runs of equal pixels, all over. Noise leaves no such runs."""
    planes = blocks[:: len(blocks) // 500 | 1].sum(1)
    planes = planes[(planes != planes[:, :1, :1]).any((1, 2))]
    if not len(planes):
        return False
    runs = np.maximum(*((np.diff(planes, axis=axis) == 0).mean((1, 2)) for axis in (1, 2)))
    return bool(np.quantile(runs, 0.1) > 0.4 and np.median(np.ptp(planes, (1, 2))) > 0.25 * blocks.shape[1])


def _scaled(blocks: np.ndarray, hidden: np.ndarray | None, scale: Scale) -> np.ndarray:
    """The blocks that are mostly visible, as (N, C, BLOCK, BLOCK) on the network's scale."""
    if hidden is not None:
        shown = hidden.mean((1, 2)) <= max(0.1, np.quantile(hidden.mean((1, 2)), 0.05))
        blocks, hidden = blocks[shown], hidden[shown].reshape(-1, BLOCK)
    scaled = scale.centred(blocks.reshape(-1, BLOCK, blocks.shape[3]), hidden).reshape(blocks.shape)
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2))


def _blind(survey: Survey, blocks: np.ndarray, contract: Contract, stretched: bool, deep: bool) -> Survey | None:
    profile, scale, guided = noise_profile(blocks), survey.scale, contract.guide == "profile"
    if guided and profile[0] < _FAINTEST_BLIND:
        return None
    shown = np.clip(profile[0], _FAINTEST_DEEP if guided and deep else 0, _LOUDEST_STRETCHED if stretched else np.inf)
    scale = replace(scale, span=scale.span * float(profile[0] / shown))
    profile[0] = shown
    return replace(survey, scale=scale, guide=profile if guided else profile[:0], noise=profile[0])


def _told(survey: Survey, noise: float, step: float) -> Survey:
    guide = np.array([max(noise, SMALLEST_UNIT)], np.float32)
    return replace(survey, guide=guide, noise=noise, sigma=noise * survey.scale.span / step)


def _doubt(given: float, found: float, step: float) -> str | None:
    if given / _DOUBT < found < given * _DOUBT:
        return None
    meaning = f"σ {given / step:g} is {given:.4g} in this image's units"
    return f"{meaning}, but its noise measures {found:.4g}; try sigma auto"


def _survey(frame: Frame, blocks: np.ndarray, part: slice, sigma: Sigma, contract: Contract) -> Survey | None:
    padding = padding_value(blocks[..., part]) if blocks.itemsize > 1 else None
    hidden, blocks = frame.hidden(blocks, part, padding), blocks[..., part]
    values = blocks.reshape(-1, blocks.shape[3]) if hidden is None else blocks[~hidden]
    if not len(values):
        values = np.zeros((1, blocks.shape[3]), blocks.dtype)
    ends = np.array([values.min(), values.max()])
    levels = ends if ((values == ends[0]) | (values == ends[1])).all() else None
    neutral = values.shape[1] == 3 and all(np.array_equal(values[:, 0], values[:, index]) for index in (1, 2))
    if neutral:
        blocks, values = blocks[..., :1], values[:, :1]
    nominal = frame.nominal[1] - frame.nominal[0]
    step = nominal / 255
    given = sigma * step if isinstance(sigma, float) and contract.guide == "sigma" else None
    own_range = contract.guide == "profile" and values.shape[1] == 1  # so that no dtype matters
    scale = choose_scale(frame, values, given, contract, own_range)
    survey = Survey(scale, levels, neutral, padding)
    if given is not None:
        if given and blocks.itemsize > 1:
            found = _white_noise(_scaled(blocks, hidden, scale)) * scale.span
            survey = replace(survey, doubt=_doubt(given, found, step))
        return _told(survey, given / scale.span, step)
    if _is_drawn(scaled := _scaled(blocks, hidden, scale)):
        return None
    if contract.guide == "sigma":
        return _told(survey, _white_noise(scaled), step)
    return _blind(survey, scaled, contract, stretched=own_range or scale.span != nominal, deep=blocks.itemsize > 1)


def survey_channel(frames: Sequence[Frame], sigma: Sigma, contract: Contract) -> list[tuple[slice, Survey]]:
    """A survey of each part of one channel's frames that may have noise."""
    frame, blocks = frames[0], _sample(frames)
    parts = frame.parts
    if contract.channels == 1:
        parts = [slice(index, index + 1) for part in parts for index in range(part.start, part.stop)]
    return [(part, survey) for part in parts if (survey := _survey(frame, blocks, part, sigma, contract))]
