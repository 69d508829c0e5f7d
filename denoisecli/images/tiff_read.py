"""Reading TIFF: which pages there are, what their samples mean, and which channel each belongs to."""

import logging
import math
import re
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from denoisecli.errors import ImageError
from denoisecli.frames import Frame, MappedRows, Rows
from denoisecli.images import exif
from denoisecli.images.ifd import Dialect, Tag
from denoisecli.images.npy import stack_axes
from denoisecli.images.picture import Metadata, Picture, Source, cut_short
from denoisecli.images.tiff_rows import PageRows

_IN_MEMORY = 128 << 20
"""Smaller files are decoded once and held. Larger ones are decoded twice: to survey them, and to denoise."""
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG2000, 33003, 33005)
_REFUSED = {5: "CMYK", 8: "Lab", 9: "Lab", 10: "Lab", 32803: "a colour mosaic"}
_PER_INCH = {"nm": 25.4e6, "um": 25400, "µm": 25400, "\\u00B5m": 25400, "micron": 25400, "microns": 25400, "mm": 25.4}
_DAMAGE = re.compile(r"invalid (page |value )?offset|corrupted|failed to read")
_complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


def _collect(record: logging.LogRecord) -> bool:
    """Tifffile logs damage and carries on with what is left. Here that would lose frames."""
    if (complaints := _complaints.get()) is not None:
        complaints.append(record.getMessage() if record.levelno >= logging.ERROR else "")
    return complaints is None


tifffile.logger().addFilter(_collect)


@dataclass(frozen=True, slots=True)
class Page:
    """A directory of the file, and the frames whose pixels it describes."""

    stored: Any
    tags: list[Tag]
    frames: list[Frame]
    children: list["Page"] = field(default_factory=list)

    def walk(self) -> Iterator["Page"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, slots=True)
class Original:
    name: str
    dialect: Dialect
    pages: list[Page]


def is_inverted(page: Any) -> bool:
    return page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype.kind in "bu"


def inverted(pixels: np.ndarray, frame: Frame) -> np.ndarray:
    if pixels.dtype == bool:
        return ~pixels
    flipped = pixels.copy()
    flipped[..., 0] = frame.nominal[1] - pixels[..., 0]
    return flipped


def _is_display_table(page: Any) -> bool:
    """Whether a palette only colours intensities. Then it is smooth, where a picture's own colours jump about."""
    table = page.colormap.astype(float) / (257 if page.colormap.max() > 255 else 1)
    steps = np.abs(np.diff(np.trim_zeros(table.T, "b", axis=0), axis=0)).max(1, initial=0)
    if len(steps) < 128:
        return False
    return bool(np.median(steps) <= 12 if page.parent.is_imagej or page.parent.is_ome else steps.max() <= 8)


def _frame(page: Any, rows: Rows, channel: Hashable, colour: bool, notes: list[str]) -> Frame:
    kind, samples = page.photometric, rows.shape[2]
    colour = colour and samples >= 3 and kind in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    extras = [index for index, meaning in enumerate(page.extrasamples, samples - len(page.extrasamples)) if meaning]
    alpha = extras[0] if extras and (colour or samples == 2) else None
    if colour and samples == 4 and not page.extrasamples:
        alpha = 3
    bits = page.bitspersample if rows.dtype.kind in "ui" and page.bitspersample != 8 * rows.dtype.itemsize else None
    frame = Frame(rows, colour, alpha, bits, channel, page.nodata if "GDAL_NODATA" in page.tags else None)
    if is_inverted(page):
        return Frame(MappedRows(rows, lambda pixels: inverted(pixels, frame)), colour, alpha, bits, channel)
    if kind == PHOTOMETRIC.PALETTE and not _is_display_table(page):
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        notes.append("its palette becomes RGB")
        expanded = MappedRows(rows, lambda pixels: np.dstack([table[pixels[..., 0].astype(int)], pixels[..., 1:]]))
        return Frame(expanded, True, 3 if samples == 2 else None, channel=channel)
    return frame


def _admit(source: Source, page: Any) -> None:
    source.admit(page.imagelength, page.imagewidth)
    if page.photometric in _REFUSED or page.photometric > PHOTOMETRIC.YCBCR:
        raise ImageError(f"{_REFUSED.get(page.photometric, 'its colour model')} cannot be denoised; convert it to RGB")
    if page.photometric == PHOTOMETRIC.YCBCR and (page.compression not in _JPEG or page.shaped[0] > 1):
        raise ImageError("YCbCr without JPEG compression cannot be denoised; convert it to RGB")
    if page.imagedepth > 1 or page.dtype is None or not isinstance(page.bitspersample, int):
        raise ImageError("volumetric tiles and samples of mixed or unknown depth cannot be denoised")


def _stack(series: Any) -> tuple[tuple[str, int], ...]:
    """The axes along which a series has its pages."""
    count = series.size // series.keyframe.size
    stack: list[tuple[str, int]] = []
    for axis, length in zip(series.axes, series.shape, strict=True):
        if math.prod(n for _, n in stack) >= count:
            break
        stack.append((axis, length))
    if math.prod(n for _, n in stack) != count:
        stack = [("Q", count)]
    lengths = tuple(n for _, n in stack)
    unnamed = all(axis in "IQYXS" for axis, _ in stack)
    return tuple(zip(stack_axes(lengths), lengths, strict=True)) if unnamed else tuple(stack)


def _channels(series: Any) -> list[int]:
    stack = _stack(series)
    axes = [axis for axis, _ in stack]
    return [place[axes.index("C")] if "C" in axes else 0 for place in np.ndindex(*(n for _, n in stack))]


def _metadata(tiff: Any, dialect: Dialect, page: Page) -> Metadata:
    data = {tag.code: tag.data for tag in reversed(page.tags)}
    scientific = tiff.is_imagej or tiff.is_ome or tiff.is_shaped
    described = [tag for tag in exif.descriptive(page.tags) if not (scientific and tag.code in (270, 305))]
    metadata = Metadata(data.get(34675), exif.packed(dialect, described), data.get(700), data.get(33723))
    metadata.dpi = exif.resolution(dialect, page.tags)
    if tiff.is_imagej and (per_inch := _PER_INCH.get(tiff.imagej_metadata.get("unit"))):
        metadata.dpi = (page.stored.resolution[0] * per_inch, page.stored.resolution[1] * per_inch)
    if tiff.is_imagej or tiff.is_ome:
        metadata.text["Description"] = page.stored.description
    if page.stored.colormap is not None and not page.frames[0].colour:
        metadata.own.append("display table")
    if 34735 in data:
        metadata.own.append("georeferencing")
    return metadata


def _picture(source: Source, tiff: Any) -> Picture:
    _admit(source, tiff.pages.first)
    source.admit(1, 1, len(tiff.pages))
    picture, dialect = Picture("TIFF", []), Dialect(tiff.byteorder, tiff.is_bigtiff)
    roles: dict[int, tuple[Hashable, list[int], bool]] = {}  # by offset: the series, each frame's channel, colour
    for number, series in enumerate(tiff.series):
        for level, layer in enumerate(series.levels):
            source.admit(1, 1, layer.size // layer.keyframe.size)
            channels = _channels(layer)
            for index, stored in enumerate(layer[:1] if layer.is_truncated else layer):
                if stored is not None:
                    own = channels if layer.is_truncated else channels[index : index + 1]
                    roles[stored.offset] = ((number, level), own, "S" in layer.axes)
    held = sum(layer.nbytes for series in tiff.series for layer in series.levels) <= _IN_MEMORY

    def opened(stored: Any, depth: int = 0) -> Page:
        _admit(source, stored)
        series, channels, colour = roles.get(stored.offset, (stored.offset, [0], True))
        page = Page(stored, dialect.read(tiff.filehandle, stored.offset), [])
        for index, channel in enumerate(channels):
            rows = PageRows(stored, index * stored.nbytes)
            page.frames.append(_frame(stored, rows[:] if held else rows, (series, channel), colour, picture.notes))
        page.children.extend(opened(child.aspage(), 1) for child in (not depth and stored.pages) or [])
        return page

    pages = [opened(stored.aspage()) for stored in tiff.pages]
    by_offset = {page.stored.offset: page for top in pages for page in top.walk()}
    picture.stored = [frame for page in by_offset.values() for frame in page.frames]
    main = [by_offset[offset] for offset, (series, _, _) in roles.items() if series[1] == 0]  # type: ignore[index]
    main = [page for page in main if not page.stored.subfiletype & 0b101] or main  # no thumbnails or masks
    picture.frames = [frame for page in main for frame in page.frames]
    if math.prod(n for _, n in _stack(tiff.series[0])) == len(picture.frames):
        picture.stack = _stack(tiff.series[0])
    picture.metadata, picture.original = _metadata(tiff, dialect, main[0]), Original(source.path.name, dialect, pages)
    if len(picture.stored) > len(picture.frames):
        picture.metadata.own.append("thumbnails, masks or smaller copies")
    if tiff.is_imagej and tiff.imagej_metadata.get("images", 1) > sum(f.pixels.shape[2] for f in picture.stored):
        raise cut_short()
    return picture


def read(source: Source) -> Picture:
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        tiff = source.closing.enter_context(tifffile.TiffFile(source.path, _multifile=False))
        if not tiff.pages:
            raise cut_short()
        picture = _picture(source, tiff)
    finally:
        _complaints.reset(token)
    if any(_DAMAGE.search(complaint) and not re.search("34665|34853|40965", complaint) for complaint in complaints):
        raise ImageError("the file is cut short or damaged")
    return picture
