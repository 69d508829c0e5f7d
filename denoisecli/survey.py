"""A first look at a channel: its scale, and the noise in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
_DOUBT = 8
"""A given σ this many times off the measured one was probably meant in other units."""


@dataclass(frozen=True, slots=True)
class Survey:
    scale: Scale
    guide: np.ndarray
    noise: float
    """The noise's size on the network's scale."""
    sigma: float | None = None
    """The σ that the network is told, in 255ths of the nominal range."""
    levels: np.ndarray | None = None
    """The one or two values that were seen, if there were no more. Such a picture has no noise to remove."""
    neutral: bool = False
    """A grey picture stored as RGB."""
    padding: float | None = None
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


def _survey(frame: Frame, blocks: np.ndarray, part: slice, sigma: Sigma, contract: Contract) -> Survey | None:
    padding = padding_value(blocks[..., part]) if blocks.itemsize > 1 else None
    hidden, blocks = frame.hidden(blocks, part, padding), blocks[..., part]
    values = blocks.reshape(-1, blocks.shape[3]) if hidden is None else blocks[~hidden]
    if not len(values):
        values = np.zeros((1, blocks.shape[3]), blocks.dtype)
    step = (frame.nominal[1] - frame.nominal[0]) / 255
    given = sigma * step if isinstance(sigma, float) and contract.guide == "sigma" else None
    ends = np.array([values.min(), values.max()])
    levels = ends if ((values == ends[0]) | (values == ends[1])).all() else None
    neutral = values.shape[1] == 3 and all(np.array_equal(values[:, 0], values[:, index]) for index in (1, 2))
    own_range = contract.guide == "profile" and (neutral or values.shape[1] == 1)  # so that no dtype matters
    scale = choose_scale(frame, values[:, :1] if neutral else values, given, contract, own_range)
    doubtful = given is not None and blocks.itemsize > 1
    if given is None or doubtful:
        if hidden is not None:
            shown = hidden.mean((1, 2)) <= max(0.1, np.quantile(hidden.mean((1, 2)), 0.05))
            blocks, hidden = blocks[shown], hidden[shown].reshape(-1, BLOCK)
        blocks = blocks[..., :1] if neutral else blocks
        scaled = scale.centred(blocks.reshape(-1, BLOCK, blocks.shape[3]), hidden).reshape(blocks.shape)
        blocks = np.ascontiguousarray(scaled.transpose(0, 3, 1, 2))
    if given is None and _is_drawn(blocks):
        return None
    if contract.guide != "sigma":
        profile = noise_profile(blocks)
        if contract.guide == "profile" and profile[0] < _FAINTEST_BLIND:
            return None
        if profile[0] > _LOUDEST_STRETCHED and (own_range or scale.span != frame.nominal[1] - frame.nominal[0]):
            scale = replace(scale, span=scale.span * float(profile[0]) / _LOUDEST_STRETCHED)
            profile[0] = _LOUDEST_STRETCHED
        return Survey(
            scale, profile if contract.guide == "profile" else profile[:0], profile[0], None, levels, neutral, padding
        )
    doubt = None
    if given and doubtful and not given / _DOUBT < (found := _white_noise(blocks) * scale.span) < given * _DOUBT:
        doubt = f"σ {sigma:g} is {given:.4g} in this image's units, but its noise measures {found:.4g}; try sigma auto"
    noise = _white_noise(blocks) if given is None else given / scale.span
    guide = np.array([max(noise, SMALLEST_UNIT)], np.float32)
    return Survey(scale, guide, noise, noise * scale.span / step, levels, neutral, padding, doubt)


def survey_channel(frames: Sequence[Frame], sigma: Sigma, contract: Contract) -> list[tuple[slice, Survey]]:
    """A survey of each part of one channel's frames that may have noise."""
    frame, blocks = frames[0], _sample(frames)
    parts = frame.parts
    if contract.channels == 1:
        parts = [slice(index, index + 1) for part in parts for index in range(part.start, part.stop)]
    return [(part, survey) for part in parts if (survey := _survey(frame, blocks, part, sigma, contract))]
