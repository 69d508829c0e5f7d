"""JPEG. Its metadata segments, and the gain map or video that a phone appends, are copied as they are."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import imagecodecs
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from denoisecli.errors import ImageError
from denoisecli.frames import gathered, plain_frame
from denoisecli.images import exif
from denoisecli.images.picture import Bands, Metadata, Picture, Sink, Source, cut_short

DEFAULT_QUALITY = 95
Segment = tuple[int, bytes]
_APP0, _APP1, _APP2, _PHOTOSHOP, _ADOBE, _COMMENT, _END = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE, 0xD9
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")
_ROOM = 65533
_MPF = b"MPF\0"
_MP_ENTRIES = 0xB002


@dataclass(frozen=True, slots=True)
class _Original:
    segments: list[Segment]
    trailer: bytes


def _original(content: bytes) -> _Original:
    segments, place = list[Segment](), 2
    while marker := _MARKER.search(content, place):
        code, start = marker[1][0], marker.end()
        if code == _END:
            return _Original(segments, content[start:])
        place = start + int.from_bytes(content[start : start + 2])
        if code >= _APP0 and code != _ADOBE:  # Adobe's segment says how the old pixels were coded
            segments.append((code, content[start + 2 : place]))
    raise cut_short()


def read(source: Source) -> Picture:
    content = source.path.read_bytes()
    header = JpegImageFile(io.BytesIO(content))
    source.admit(header.height, header.width)
    if header.mode == "CMYK":
        raise ImageError("CMYK cannot be denoised; convert it to RGB first")
    original, info = _original(content), header.info
    metadata = Metadata(
        info.get("icc_profile"), info.get("exif", b"").removeprefix(exif.PREFIX) or None, info.get("xmp")
    )
    metadata.iptc = info.get("photoshop", {}).get(0x404)
    metadata.dpi = info["dpi"] if info.get("jfif_unit") in (1, 2) else exif.resolution(*exif.parse(metadata.exif))
    if comment := info.get("comment"):
        metadata.text["Comment"] = comment.rstrip(b"\0").decode(errors="replace")
    if "mp" in info:
        metadata.own.append("gain map or preview")
    return Picture("JPEG", [plain_frame(imagecodecs.jpeg8_decode(content))], metadata, original=original)


def _metadata_segments(metadata: Metadata, notes: list[str]) -> Iterator[Segment]:
    across, down = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
    yield _APP0, struct.pack(">5s3B2H2B", b"JFIF", 1, 1, bool(metadata.dpi), across, down, 0, 0)
    block = metadata.exif
    if block and len(exif.PREFIX + block) > _ROOM:
        block = exif.without_maker_note(block)
        notes.append("the maker note in its EXIF is too large for JPEG, and is lost")
    iptc = metadata.iptc and len(metadata.iptc).to_bytes(4) + metadata.iptc + bytes(len(metadata.iptc) % 2)
    for name, code, prefix, data in (
        ("EXIF", _APP1, exif.PREFIX, block),
        ("XMP", _APP1, b"http://ns.adobe.com/xap/1.0/\0", metadata.xmp),
        ("IPTC", _PHOTOSHOP, b"Photoshop 3.0\x008BIM\x04\x04\0\0", iptc),
        ("text", _COMMENT, b"", metadata.comment),
    ):
        if data and len(prefix + data) > _ROOM:
            notes.append(f"its {name} is too large for JPEG, and is lost")
        elif data:
            yield code, prefix + data
    profile, room = metadata.icc or b"", _ROOM - 14
    pieces = [profile[start : start + room] for start in range(0, len(profile), room)]
    for number, piece in enumerate(pieces, 1):
        yield _APP2, b"ICC_PROFILE\0" + bytes([number, len(pieces)]) + piece


def _repointed(index: bytes, start: int, length: int, original: _Original) -> bytes:
    """A multi-picture index that stands at `start`, for a main image that is now `length` bytes long."""
    dialect, tags = exif.parse(index)
    for tag in tags:
        if tag.code == _MP_ENTRIES and len(tag.data) % 16 == 0:
            layout = struct.Struct(dialect.order + "3I4s")
            entries = list(layout.iter_unpack(tag.data))
            first = min((offset for _, _, offset, _ in entries if offset), default=0)
            shift = length - start + max(0, original.trailer.find(b"\xff\xd8\xff")) - first
            moved = (layout.pack(a, size if at else length, at and at + shift, d) for a, size, at, d in entries)
            return index.replace(tag.data, b"".join(moved))
    return index


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    pixels = np.ascontiguousarray(gathered(picture.frames[0], bands))
    coded = imagecodecs.jpeg8_encode(pixels, sink.quality or DEFAULT_QUALITY, subsampling="444")
    body = memoryview(coded)[4 + int.from_bytes(coded[4:6]) :]  # without the start marker and the encoder's JFIF
    original = picture.original or _Original(list(_metadata_segments(picture.metadata, sink.notes)), b"")
    length = 2 + sum(4 + len(data) for _, data in original.segments) + len(body)
    sink.file.write(b"\xff\xd8")
    for code, data in original.segments:
        if code == _APP2 and data.startswith(_MPF):
            data = _MPF + _repointed(data[len(_MPF) :], sink.file.tell() + 4 + len(_MPF), length, original)
        sink.file.write(struct.pack(">BBH", 0xFF, code, 2 + len(data)) + data)
    sink.file.writelines([body, original.trailer])
