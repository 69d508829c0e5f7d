"""PNG. Chunks are copied as they are, and each band is compressed while the network works on the next."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import imagecodecs
import numpy as np
from isal import isal_zlib

from denoisecli.errors import ImageError
from denoisecli.frames import frame_bands, plain_frame
from denoisecli.images import exif
from denoisecli.images.picture import Bands, Metadata, Picture, Sink, Source, cut_short

SIGNATURE = b"\x89PNG\r\n\x1a\n"
Chunk = tuple[bytes, bytes]
_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"hIST", b"iDOT"}
_COLOUR_TYPE_CHUNKS = {b"bKGD", b"sBIT"}
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_PALETTE = 3
_XMP = "XML:com.adobe.xmp"
_RAW_EXIF = ("Raw profile type exif", "Raw profile type APP1")
_INCH = 0.0254
_MOST_INFLATED = 64 << 20
_AVERAGE_FILTER = 3
_FILTER_BYTES = 1 << 19


def _chunks(content: bytes) -> Iterator[Chunk]:
    """Every chunk, with the pixel data left out. A damaged chunk that is not essential is passed over."""
    place = len(SIGNATURE)
    while place + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, place)
        start, place = place + 8, place + 12 + length
        if kind == b"IEND":
            return
        if kind != b"IDAT" and zlib.crc32(content[start - 4 : place - 4]).to_bytes(4) == content[place - 4 : place]:
            yield kind, content[start : place - 4]
    raise cut_short()


def _inflated(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _MOST_INFLATED)


def _text(kind: bytes, value: bytes) -> str:
    if kind == b"iTXt":
        words = value[2:].split(b"\0", 2)[2]
        return (_inflated(words) if value[0] else words).decode(errors="replace")
    return (_inflated(value[1:]) if kind == b"zTXt" else value).decode("latin-1")


def _metadata(chunks: list[Chunk]) -> Metadata:
    metadata = Metadata()
    for kind, data in chunks:
        key, _, value = data.partition(b"\0")
        with suppress(zlib.error, struct.error, IndexError, ValueError):
            if kind == b"iCCP":
                metadata.icc = _inflated(value[1:])
            elif kind == b"eXIf":
                metadata.exif = data.removeprefix(exif.PREFIX)
            elif kind == b"pHYs" and data[8] == 1:
                across, down = (round(value * _INCH, 1) for value in struct.unpack_from(">II", data))
                metadata.dpi = (across, down)
            elif kind in (b"tEXt", b"zTXt", b"iTXt") and key.decode("latin-1") in _RAW_EXIF:
                metadata.exif = bytes.fromhex(_text(kind, value).split("\n", 3)[3]).removeprefix(exif.PREFIX)
            elif kind in (b"tEXt", b"zTXt", b"iTXt"):
                metadata.text[key.decode("latin-1")] = _text(kind, value)
            elif kind == b"cICP" or (kind == b"gAMA" and abs(int.from_bytes(data) - 45455) > 500):
                metadata.own = ["gamma and colour description"]
    metadata.xmp = metadata.text.pop(_XMP, "").encode() or None
    return metadata


def read(source: Source) -> Picture:
    content = source.path.read_bytes()
    if len(content) < 26:
        raise cut_short()
    width, height, depth, colour_type = struct.unpack_from(">IIBB", content, 16)
    source.admit(height, width)
    chunks = list(_chunks(content))
    if any(kind == b"acTL" and int.from_bytes(data[:4]) > 1 for kind, data in chunks):
        raise ImageError("an animation cannot be denoised; save its frames as a TIFF stack")
    pixels, bits = np.atleast_3d(imagecodecs.png_decode(content)), None
    if depth < 8 and colour_type != _PALETTE and pixels.shape[2] == 1:
        pixels, bits = pixels >> (8 - depth), depth
    stale = _PIXEL_CHUNKS | {b"acTL", b"fcTL", b"fdAT"}
    if _COLOUR_TYPES[pixels.shape[2]] != colour_type:
        stale |= _COLOUR_TYPE_CHUNKS
    picture = Picture("PNG", [plain_frame(pixels, bits)], _metadata(chunks))
    picture.original = [(kind, data) for kind, data in chunks if kind not in stale]
    if colour_type == _PALETTE:
        picture.notes.append(f"its palette becomes {'RGBA' if pixels.shape[2] == 4 else 'RGB'}")
    return picture


def _metadata_chunks(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(min(round(value / _INCH), 2**31 - 1) for value in metadata.dpi), 1)
    texts = {key: value.encode() for key, value in metadata.text.items()} | (
        {_XMP: metadata.xmp} if metadata.xmp else {}
    )
    for key, value in texts.items():
        yield b"iTXt", key.encode("latin-1") + bytes(5) + value


def _filtered(lines: np.ndarray, above: np.ndarray, stride: int) -> np.ndarray:
    """Each byte less the mean of those to its left and above: on photographs within a tenth of Paeth's size."""
    up, left = np.concatenate([above[None], lines[:-1]]), np.zeros_like(lines)
    left[:, stride:] = lines[:, :-stride]
    filtered = np.full((len(lines), 1 + lines.shape[1]), _AVERAGE_FILTER, np.uint8)
    np.subtract(lines, (up & left) + (up ^ left) // 2, out=filtered[:, 1:])
    return filtered


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    def put(kind: bytes, data: bytes) -> None:
        sink.file.writelines([len(data).to_bytes(4), kind, data, zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)])

    frame = picture.frames[0]
    (height, width, samples), size = frame.pixels.shape, frame.pixels.dtype.itemsize
    sink.file.write(SIGNATURE)
    put(b"IHDR", struct.pack(">IIBBBBB", width, height, frame.bits or 8 * size, _COLOUR_TYPES[samples], 0, 0, 0))
    for chunk in _metadata_chunks(picture.metadata) if picture.original is None else picture.original:
        put(*chunk)
    deflate, above = isal_zlib.compressobj(2), None  # four times as fast as zlib's fastest, and no larger
    rows = max(1, _FILTER_BYTES // (width * samples * size))
    for _, band in frame_bands(frame, bands):
        for top in range(0, len(band), rows):
            piece = np.ascontiguousarray(band[top : top + rows], f">u{size}")
            lines = piece.reshape(len(piece), -1).view(np.uint8)
            if frame.bits:
                lines = np.packbits(np.unpackbits(lines[..., None], 2)[..., -frame.bits :].reshape(len(lines), -1), 1)
            filtered = _filtered(lines, np.zeros_like(lines[0]) if above is None else above, samples * size)
            above = lines[-1]
            if data := deflate.compress(filtered.data):
                put(b"IDAT", data)
    put(b"IDAT", deflate.flush())
    put(b"IEND", b"")
