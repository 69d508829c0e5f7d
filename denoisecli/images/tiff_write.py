"""Writing TIFF: every page with the tags that it had, and pixels that go to disk as they come."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from html import escape

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

from denoisecli.frames import Frame, frame_bands
from denoisecli.images import exif, tiff_read
from denoisecli.images.ifd import ASCII, BYTE, LONG, SHORT, UNDEFINED, Dialect, Tag
from denoisecli.images.picture import Bands, Picture, Sink

_STORAGE_TAGS = {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 288, 289, 292, 293, 317, 322, 323, 324, 325}
_STORAGE_TAGS |= {330, 338, 339, 347, 400, *range(512, 522), 529, 530, 531, 532}
_STALE_TAGS = {37724: "Photoshop layers", 34412: "LSM metadata"} | dict.fromkeys(range(33628, 33632), "STK metadata")
"""They hold the old pixels, or offsets into the old file."""
_DEFLATE = COMPRESSION.ADOBE_DEFLATE
_KEPT = {COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")}
_STRIP_BYTES = 1 << 18
_CLASSIC_LIMIT = 2**32 - 2**26


@dataclass(slots=True)
class _Directory:
    frames: list[Frame]
    tags: list[Tag]
    photometric: int
    extras: Sequence[int]
    compression: int = COMPRESSION.NONE
    predictor: int = 1
    planar: bool = False
    tile: tuple[int, int] | None = None
    invert: bool = False
    children: list["_Directory"] = field(default_factory=list)
    placed: list[tuple[int, int]] = field(default_factory=list)
    """The offset and length of each segment written."""

    @property
    def bits(self) -> int:
        dtype = self.frames[0].pixels.dtype
        return self.frames[0].bits or (1 if dtype.kind == "b" else 8 * dtype.itemsize)

    @property
    def segment(self) -> tuple[int, int]:
        height, width, samples = self.frames[0].pixels.shape
        rows = height if self.compression == COMPRESSION.NONE else 8 * _STRIP_BYTES // (width * samples * self.bits)
        if self.compression == COMPRESSION.NONE:
            rows = min(rows, 2**31 // (width * samples * 8))
        return self.tile or (min(max(rows, 1), height), width)

    def walk(self) -> Iterator["_Directory"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def entries(self, dialect: Dialect) -> list[Tag]:
        (height, width, samples), (rows, columns) = self.frames[0].pixels.shape, self.segment
        count = -(-height // rows) * -(-width // columns) * (samples if self.planar else 1)
        offsets, lengths = zip(*self.placed[:count] or [(0, 0)] * count, strict=True)
        shorts = {258: [self.bits] * samples, 259: [self.compression], 262: [self.photometric], 277: [samples]}
        shorts |= {284: [1 + self.planar], 317: [self.predictor] * (self.predictor > 1), 338: list(self.extras)}
        shorts[339] = {"i": [2], "f": [3]}.get(self.frames[0].pixels.dtype.kind, []) * samples
        longs = {256: width, 257: height} | ({322: columns, 323: rows} if self.tile else {278: rows})
        return [
            *self.tags,
            *(dialect.tag(code, SHORT, *numbers) for code, numbers in shorts.items() if numbers),
            *(dialect.tag(code, LONG, number) for code, number in longs.items()),
            dialect.tag(324 if self.tile else 273, dialect.offset_kind, *offsets),
            dialect.tag(325 if self.tile else 279, dialect.offset_kind, *lengths),
            *([Tag(330, children=[child.entries(dialect) for child in self.children])] if self.children else []),
        ]


def _copied(page: tiff_read.Page, old_name: str, sink: Sink) -> _Directory:
    stored, frame = page.stored, page.frames[0]
    sink.notes.extend(f"its {_STALE_TAGS[tag.code]} cannot be kept" for tag in page.tags if tag.code in _STALE_TAGS)
    dropped = {*_STORAGE_TAGS, *_STALE_TAGS, *([320] if frame.colour else [])}
    old, new = (f'FileName="{escape(name)}"'.encode() for name in (old_name, sink.name))  # OME names its own file
    tags = [
        replace(t, data=t.data.replace(old, new)) if t.code == 270 else t for t in page.tags if t.code not in dropped
    ]
    directory = _Directory(
        page.frames, tags, PHOTOMETRIC.RGB if frame.colour else stored.photometric, stored.extrasamples
    )
    directory.compression, directory.predictor = stored.compression, min(stored.predictor, 3)
    if stored.compression not in _KEPT:
        directory.compression, directory.predictor = _DEFLATE, 2 if directory.bits == 8 else 1
        sink.notes.append(f"its {COMPRESSION(stored.compression).name} compression becomes lossless Deflate")
    if directory.bits % 8 or stored.predictor > 3:
        directory.predictor = 1
    directory.planar, directory.invert = stored.shaped[0] > 1, tiff_read.is_inverted(stored)
    directory.tile = (stored.tilelength, stored.tilewidth) if stored.is_tiled else None
    directory.children = [_copied(child, old_name, sink) for child in page.children]
    return directory


def _fresh(picture: Picture) -> tuple[Dialect, list[_Directory]]:
    metadata = picture.metadata
    dialect, tags = exif.parse(metadata.exif)
    tags = exif.descriptive(tags) + (exif.resolution_tags(dialect, metadata.dpi) if metadata.dpi else [])
    blocks = {34675: (UNDEFINED, metadata.icc), 700: (BYTE, metadata.xmp), 33723: (UNDEFINED, metadata.iptc)}
    if metadata.text:
        blocks[270] = (ASCII, metadata.comment + b"\0")
    tags += [Tag(code, kind, data) for code, (kind, data) in blocks.items() if data]
    if picture.stack:
        shape, axes = picture.array_layout
        tags.append(Tag(270, ASCII, json.dumps({"shape": shape, "axes": axes}).encode() + b"\0"))
    directories: list[_Directory] = []
    for frame in picture.frames:
        extras = [2 if index == frame.alpha else 0 for index in range(3 if frame.colour else 1, frame.pixels.shape[2])]
        photometric = PHOTOMETRIC.RGB if frame.colour else PHOTOMETRIC.MINISBLACK
        directories.append(_Directory([frame], [] if directories else tags, photometric, extras))
    return dialect, directories


def _strips(frame: Frame, bands: Bands, rows: int | None) -> Bands:
    """The frame's bands, cut again into strips of `rows`."""
    rest = None
    for _, band in frame_bands(frame, bands):
        band = band if rest is None else np.concatenate([rest, band])
        step = rows or len(band)
        whole = len(band) - len(band) % step
        yield from (band[top : top + step] for top in range(0, whole, step))
        rest = band[whole:] if whole < len(band) else None
    if rest is not None:
        yield rest


def _coded(piece: np.ndarray, directory: _Directory, order: str) -> bytes:
    piece = np.ascontiguousarray(piece, piece.dtype.newbyteorder("="))
    if directory.predictor > 1:
        piece = TIFF.PREDICTORS[directory.predictor](piece, axis=-2)
    if directory.bits != 8 * piece.itemsize:
        spread = np.unpackbits(piece.astype(f">u{piece.itemsize}").reshape(len(piece), -1, 1).view(np.uint8), 2)
        piece = np.packbits(spread[..., -directory.bits :].reshape(len(piece), -1), 1)
    elif directory.predictor != 3:  # that predictor has its own order of bytes
        piece = piece.astype(order + piece.dtype.str[1:], copy=False)
    lines = piece.reshape(len(piece), -1).view(np.uint8)
    if directory.compression == COMPRESSION.NONE:
        return lines.tobytes()
    fast = {"level": 1} if directory.compression in (_DEFLATE, COMPRESSION.DEFLATE) else {}
    return TIFF.COMPRESSORS[directory.compression](lines, **fast)


def _write_frame(frame: Frame, bands: Bands, directory: _Directory, order: str, sink: Sink) -> None:
    """Planes after the first wait in temporary files, so that each lies in one piece."""
    (height, _, samples), (rows, columns) = frame.pixels.shape, directory.segment
    unbroken = directory.compression == COMPRESSION.NONE and not directory.tile  # its strips need no cutting
    planes = [slice(index, index + 1) for index in range(samples)] if directory.planar else [slice(None)]
    lengths: list[list[int]] = [[] for _ in planes]
    start = sink.file.tell()
    with ExitStack() as closing:
        spools = [closing.enter_context(tempfile.SpooledTemporaryFile(1 << 24)) for _ in planes[1:]]
        for strip in _strips(frame, bands, None if unbroken else rows):
            strip = tiff_read.inverted(strip, frame) if directory.invert else strip
            if directory.tile:
                strip = np.pad(strip, ((0, rows - len(strip)), (0, -strip.shape[1] % columns), (0, 0)))
            for plane, file, written in zip(planes, [sink.file, *spools], lengths, strict=True):
                for left in range(0, strip.shape[1], columns):
                    written.append(file.write(_coded(strip[:, left : left + columns, plane], directory, order)))
        for spool in spools:
            spool.seek(0)
            sink.file.writelines(iter(partial(spool.read, 1 << 22), b""))
    if unbroken:
        line = sum(lengths[0]) // height
        lengths = [[line * min(rows, height - top) for top in range(0, height, rows)]] * len(planes)
    for length in (length for written in lengths for length in written):
        directory.placed.append((start, length))
        start += length


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    if original := picture.original:
        dialect, chain = original.dialect, [_copied(page, original.name, sink) for page in original.pages]
        if len(chain[0].frames) > 1 and (len(chain) > 1 or original.pages[0].stored.is_stk):
            chain = [replace(directory, frames=[frame], placed=[]) for directory in chain for frame in directory.frames]
    else:
        dialect, chain = _fresh(picture)
    directories = [directory for top in chain for directory in top.walk()]
    largest = sum(
        math.prod(d.frames[0].pixels.shape) * d.bits / 8 * (1.5 if d.compression == COMPRESSION.LZW else 1.02)
        for d in directories
    )
    dialect = replace(dialect, big=dialect.big or largest > _CLASSIC_LIMIT)
    sink.file.write(dialect.pack([directory.entries(dialect) for directory in chain]))
    sink.file.write(bytes(-sink.file.tell() % 16))
    for directory in directories:
        for frame in directory.frames:
            _write_frame(frame, bands, directory, dialect.order, sink)
    sink.file.seek(0)
    sink.file.write(dialect.pack([directory.entries(dialect) for directory in chain]))
