"""TIFF's directories of tags, as raw bytes. EXIF is made of them too.

Neither tifffile nor Pillow can write a deep or streamed TIFF with EXIF, or copy a tag that it does not know.
"""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, LONG8 = 1, 2, 3, 4, 5, 7, 16
EXIF_DIRECTORIES = (34665, 34853, 40965)
_FORMATS = dict(enumerate(["B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d"], 1)) | {16: "Q", 17: "q"}
_DEEPEST = 2


@dataclass(frozen=True, slots=True)
class Tag:
    code: int
    kind: int = LONG
    data: bytes = b""
    children: Sequence[Sequence["Tag"]] = field(default=())
    """The directories that this tag points to, in place of data."""


@dataclass(frozen=True, slots=True)
class Dialect:
    order: str = "<"
    big: bool = False

    @classmethod
    def of(cls, head: bytes) -> "Dialect":
        order = {b"II": "<", b"MM": ">"}[head[:2]]
        return cls(order, struct.unpack_from(order + "H", head, 2)[0] == 43)

    @property
    def pointer(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "I"))

    @property
    def offset_kind(self) -> int:
        return LONG8 if self.big else LONG

    @property
    def _count(self) -> struct.Struct:
        return struct.Struct(self.order + ("Q" if self.big else "H"))

    @property
    def _entry(self) -> struct.Struct:
        return struct.Struct(self.order + ("HHQ8s" if self.big else "HHI4s"))

    def tag(self, code: int, kind: int, *numbers: int) -> Tag:
        return Tag(code, kind, struct.pack(f"{self.order}{len(numbers)}{_FORMATS[kind][0]}", *numbers))

    def numbers(self, tag: Tag) -> list[int]:
        return [number for (number,) in struct.iter_unpack(self.order + _FORMATS[tag.kind][0], tag.data)]

    def read(self, file: BinaryIO, offset: int, depth: int = 0) -> list[Tag]:
        """The directory at `offset`, with its EXIF directories. Tags that point outside the file are left out."""
        end = file.seek(0, os.SEEK_END)
        if not 0 < offset <= end - self._count.size:
            return []
        file.seek(offset)
        (count,) = self._count.unpack(file.read(self._count.size))
        count = min(count, (end - file.tell()) // self._entry.size, 4096)
        tags = []
        for code, kind, length, inline in self._entry.iter_unpack(file.read(count * self._entry.size)):
            (place,) = self.pointer.unpack(inline)
            size = length * struct.calcsize("=" + _FORMATS.get(kind, ""))
            if code in EXIF_DIRECTORIES:
                if self.big and kind in (LONG, 13):
                    (place,) = struct.unpack_from(self.order + "I", inline)
                if depth < _DEEPEST and (child := self.read(file, place, depth + 1)):
                    tags.append(Tag(code, children=[child]))
            elif 0 < size <= len(inline):
                tags.append(Tag(code, kind, inline[:size]))
            elif size and place + size <= end:
                file.seek(place)
                tags.append(Tag(code, kind, file.read(size)))
        return tags

    def _pack(self, tags: Sequence[Tag], start: int, followed: bool) -> bytes:
        entries, values = [], bytearray()
        heap = start + self._count.size + len(tags) * self._entry.size + self.pointer.size
        for tag in sorted(tags, key=lambda tag: tag.code):
            if tag.children:
                places = []
                for child in tag.children:
                    places.append(heap + len(values))
                    values += self._pack(child, places[-1], followed=False)
                tag = self.tag(tag.code, self.offset_kind, *places)
            inline = tag.data
            if len(inline) > self.pointer.size:
                inline = self.pointer.pack(heap + len(values))
                values += tag.data + bytes(len(tag.data) % 2)
            length = len(tag.data) // struct.calcsize("=" + _FORMATS[tag.kind])
            entries.append(self._entry.pack(tag.code, tag.kind, length, inline))
        following = self.pointer.pack(heap + len(values) if followed else 0)
        return b"".join([self._count.pack(len(tags)), *entries, following, values])

    def pack(self, directories: Sequence[Sequence[Tag]]) -> bytes:
        """The start of a file: its header, and a chain of directories."""
        header = struct.pack(self.order + "HHHQ", 43, 8, 0, 16) if self.big else struct.pack(self.order + "HI", 42, 8)
        packed = bytearray((b"II" if self.order == "<" else b"MM") + header)
        for number, tags in enumerate(directories, 1):
            packed += self._pack(tags, len(packed), followed=number < len(directories))
        return bytes(packed)
