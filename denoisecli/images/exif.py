"""EXIF blocks, and the orientation that they record."""

import io
import re
import struct
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoisecli.images.ifd import EXIF_DIRECTORIES, RATIONAL, SHORT, Dialect, Tag
from denoisecli.images.picture import Metadata

PREFIX = b"Exif\0\0"
ORIENTATION = 274
RESOLUTION = (282, 283, 296)
DESCRIPTIVE = {269, 270, 271, 272, 274, 285, 305, 306, 315, 316, 18246, 18249, 33432, *range(40091, 40096)}
"""The tags of a TIFF's own directory that describe the picture and not its storage."""
_MAKER_NOTE = 37500
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:>|=["']))([1-8])""")


def parse(exif: bytes | None) -> tuple[Dialect, list[Tag]]:
    """The first directory of an EXIF block. One that is broken has no tags."""
    try:
        dialect = Dialect.of(exif or b"")
        (first,) = dialect.pointer.unpack_from(exif or b"", dialect.pointer.size)
    except (KeyError, struct.error):
        return Dialect(), []
    return dialect, dialect.read(io.BytesIO(exif or b""), first)


def descriptive(tags: Sequence[Tag]) -> list[Tag]:
    return [tag for tag in tags if tag.code in DESCRIPTIVE or tag.code in EXIF_DIRECTORIES]


def packed(dialect: Dialect, tags: Sequence[Tag]) -> bytes | None:
    return Dialect(dialect.order).pack([tags]) if tags else None


def resolution_tags(dialect: Dialect, dpi: tuple[float, float]) -> list[Tag]:
    scale = 1000 if max(dpi) < 4e6 else 1
    across, down = (min(round(value * scale), 2**32 - 1) for value in dpi)
    return [
        dialect.tag(282, RATIONAL, across, scale),
        dialect.tag(283, RATIONAL, down, scale),
        dialect.tag(296, SHORT, 2),
    ]


def resolution(dialect: Dialect, tags: Sequence[Tag]) -> tuple[float, float] | None:
    found = {tag.code: dialect.numbers(tag) for tag in tags if tag.code in RESOLUTION}
    per_inch = {2: 1.0, 3: 2.54}.get(found.get(296, [2])[0])
    across, down = found.get(282, []), found.get(283, [])
    if per_inch is None or len(across) != 2 or len(down) != 2 or not all(across + down):
        return None
    return across[0] / across[1] * per_inch, down[0] / down[1] * per_inch


def with_resolution(exif: bytes | None, dpi: tuple[float, float]) -> bytes | None:
    dialect, tags = parse(exif)
    if resolution(dialect, tags):
        return exif
    return packed(dialect, [tag for tag in tags if tag.code not in RESOLUTION] + resolution_tags(dialect, dpi))


def without_maker_note(exif: bytes) -> bytes | None:
    dialect, tags = parse(exif)
    slim = [replace(t, children=[[c for c in child if c.code != _MAKER_NOTE] for child in t.children]) for t in tags]
    return packed(dialect, slim)


def orientation(metadata: Metadata) -> int:
    dialect, tags = parse(metadata.exif)
    value = next((dialect.numbers(tag)[0] for tag in tags if tag.code == ORIENTATION), 1)
    return value if value in range(1, 9) else 1


def upright(pixels: np.ndarray, turn: int) -> np.ndarray:
    """(H, W, samples) pixels as a viewer shows them."""
    pixels = pixels.swapaxes(0, 1) if turn >= 5 else pixels
    return pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]


def made_upright(metadata: Metadata) -> Metadata:
    """The metadata for pixels that have been turned."""
    if (turn := orientation(metadata)) == 1:
        return metadata
    dialect, tags = parse(metadata.exif)
    tags = [dialect.tag(ORIENTATION, SHORT, 1) if tag.code == ORIENTATION else tag for tag in tags]
    return replace(
        metadata,
        exif=packed(dialect, tags),
        xmp=metadata.xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", metadata.xmp),
        dpi=(metadata.dpi[1], metadata.dpi[0]) if metadata.dpi and turn >= 5 else metadata.dpi,
    )
