"""Fitting a picture into another format. What would be dropped is refused, and what is narrowed is named."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from denoisecli.errors import ImageError
from denoisecli.frames import Frame, MappedRows, frame_bands, gathered, unchanged_bands
from denoisecli.images import exif
from denoisecli.images.formats import Format
from denoisecli.images.picture import Bands, Metadata, Picture

_NAMES = {"icc": "colour profile", "exif": "EXIF", "xmp": "XMP", "iptc": "IPTC", "dpi": "resolution", "text": "text"}
_NARROW = 1 / 16
Change = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, slots=True)
class Conversion:
    """`picture` describes what the writer gets: the bands of `frames`, passed through `bands`."""

    frames: list[Frame]
    picture: Picture
    notes: list[str]
    change: Change | None = None
    turn: int = 1

    def bands(self, bands: Bands) -> Bands:
        for frame in self.frames:
            pieces = (band for _, band in frame_bands(frame, bands))
            if self.turn != 1:
                pieces = (exif.upright(gathered(whole, bands), self.turn) for whole in [frame])
            yield from map(self.change, pieces) if self.change else pieces


def value_range(frame: Frame) -> tuple[float, float]:
    """The least and greatest finite values, alpha aside."""
    low, high = np.inf, -np.inf
    for band in unchanged_bands([frame]):
        values = band if frame.alpha is None else np.delete(band, frame.alpha, 2)
        values = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    return (low, high) if low <= high else frame.nominal


def _window(frame: Frame, depth: int) -> tuple[float, float]:
    """The values that become black and white: the nominal ones, unless that would ruin the picture."""
    black, white = frame.nominal
    if frame.pixels.dtype.kind in "bu" and white < 2**depth:
        return black, white
    low, high = value_range(frame)
    if frame.pixels.dtype.kind in "ui" and low >= 0 and high < 2**depth and depth == 16:
        return 0, 2**depth - 1
    span = white - black
    fits = black - span / 2 <= low and high <= white + span / 2 and (high - low >= span * _NARROW or low == high)
    return (black, white) if fits else (low, high if high > low else low + 1)


def _narrowing(frame: Frame, target: Format, notes: list[str]) -> Change:
    dtype, samples = frame.pixels.dtype, frame.pixels.shape[2]
    depth = target.depths[0] if dtype.itemsize == 1 else target.depths[-1]
    if samples - (frame.alpha is not None) != (3 if frame.colour else 1):
        raise ImageError(f"{target.name} cannot hold its {samples} channels; write TIFF")
    if frame.alpha is not None and not target.alpha:
        if any((band[..., frame.alpha] != frame.nominal[1]).any() for band in unchanged_bands([frame])):
            raise ImageError(f"{target.name} cannot hold its transparency; write PNG or TIFF")
        samples -= 1
    low, high = _window(frame, depth)
    top, unsigned = 2**depth - 1, np.dtype(f"u{depth // 8}")
    if dtype == unsigned and (low, high) == (0, top):
        return lambda band: band[..., :samples]
    if dtype.kind != "b":
        kind = f"{frame.bits}-bit" if frame.bits else dtype.name
        notes.append(f"its {kind} values {low:g} to {high:g} become {depth}-bit 0 to {top}")
    lows, highs = np.full(samples, low, float), np.full(samples, high, float)
    if frame.alpha is not None and target.alpha:
        lows[frame.alpha], highs[frame.alpha] = frame.nominal

    def narrowed(band: np.ndarray) -> np.ndarray:
        levels = np.nan_to_num((band[..., :samples] - lows) * (top / (highs - lows)))
        return np.rint(levels.clip(0, top)).astype(unsigned)

    return narrowed


def _carried(picture: Picture, target: Format, notes: list[str]) -> Metadata:
    metadata = replace(picture.metadata if target.turns else exif.made_upright(picture.metadata))
    if metadata.exif and not exif.parse(metadata.exif)[1]:
        metadata.exif = None
        notes.append("its EXIF is broken, and is left out")
    lost = [name for kind, name in _NAMES.items() if getattr(metadata, kind) and kind not in target.keeps]
    if metadata.icc and target.name == "WebP" and not picture.frames[0].colour:  # WebP has no grey
        metadata.icc = None
        lost.append("grey colour profile")
    if lost := lost + metadata.own:
        notes.append(f"{target.name} does not keep its {', '.join(lost)}")
    return metadata


def convert(picture: Picture, target: Format) -> Conversion:
    if picture.format == target.name:
        return Conversion(picture.all_frames, picture, [])
    frames, notes, change = picture.frames, list[str](), None
    if len(frames) > 1 and (target.depths or (target.name != "TIFF" and not picture.stack)):
        raise ImageError(f"{target.name} cannot hold its {len(frames)} frames; write TIFF")
    if max(frames[0].pixels.shape[:2]) > target.longest:
        raise ImageError(f"{target.name} cannot hold a side of more than {target.longest} pixels; write TIFF")
    turn = 1 if target.turns else exif.orientation(picture.metadata)
    described = frames if turn == 1 else [replace(f, pixels=_turned(f, turn)) for f in frames]
    if target.depths:
        change = _narrowing(frames[0], target, notes)
        alpha = frames[0].alpha if target.alpha else None
        described = [Frame(MappedRows(described[0].pixels, change), frames[0].colour, alpha)]
    elif target.name == "FITS" and frames[0].pixels.dtype in (bool, np.float16):
        raise ImageError(f"FITS cannot hold {frames[0].pixels.dtype} values; write TIFF")
    result = Picture(target.name, described, _carried(picture, target, notes), picture.stack)
    return Conversion(frames, result, notes, change, turn)


def _turned(frame: Frame, turn: int) -> np.ndarray:
    """A stand-in with the shape and dtype of the frame turned upright."""
    return exif.upright(np.broadcast_to(np.zeros((), frame.pixels.dtype), frame.pixels.shape), turn)
