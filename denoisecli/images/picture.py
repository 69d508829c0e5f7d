"""An image file taken apart: its frames, and everything else that has to come through."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from denoisecli.errors import ImageError
from denoisecli.frames import Frame
from denoisecli.settings import Reading

Bands = Iterator[np.ndarray]
"""(rows, W, samples) arrays from top to bottom, frame after frame."""


@dataclass(slots=True)
class Metadata:
    """What can pass from one format to another."""

    icc: bytes | None = None
    exif: bytes | None = None
    """From the byte-order mark on."""
    xmp: bytes | None = None
    iptc: bytes | None = None
    dpi: tuple[float, float] | None = None
    text: dict[str, str] = field(default_factory=dict)
    own: list[str] = field(default_factory=list)
    """The names of what only the file's own format can hold."""

    @property
    def comment(self) -> bytes:
        """The text, for formats that have room for one piece."""
        lines = (value if key == "Comment" else f"{key}: {value}" for key, value in self.text.items())
        return "\n".join(lines).encode()


@dataclass(slots=True)
class Picture:
    format: str
    frames: list[Frame]
    metadata: Metadata = field(default_factory=Metadata)
    stack: tuple[tuple[str, int], ...] = ()
    """The axes along which the frames lie, and their lengths. Empty for one frame, and for frames that differ."""
    stored: list[Frame] | None = None
    """What the format's own writer takes, if not `frames`: thumbnails and pyramid levels too, in file order."""
    original: Any = None
    """What the reader keeps for the writer of the same format."""
    notes: list[str] = field(default_factory=list)

    @property
    def all_frames(self) -> list[Frame]:
        return self.stored or self.frames

    @property
    def array_layout(self) -> tuple[tuple[int, ...], str]:
        """The shape and axes of the frames as one array."""
        shape = self.frames[0].pixels.shape
        shape = shape[:2] if shape[2] == 1 else shape
        return (*(n for _, n in self.stack), *shape), "".join(axis for axis, _ in self.stack) + "YXS"[: len(shape)]


@dataclass(frozen=True, slots=True)
class Source:
    """A file that is being read."""

    path: Path
    reading: Reading
    closing: ExitStack
    """Holds what frames need to read their pixels later."""
    admitted: Callable[[], None]
    """Called when the header has passed the limits."""

    def admit(self, height: int, width: int, frames: int = 1) -> None:
        """Refuse a header that claims too much, before anything is allocated."""
        if height * width > self.reading.max_pixels:
            limit = f"the limit of {self.reading.max_pixels:,} (--max-pixels raises it)"
            raise ImageError(f"its {width}×{height} pixels are over {limit}")
        if frames > self.reading.max_frames:
            limit = f"the limit of {self.reading.max_frames:,} (--max-frames raises it)"
            raise ImageError(f"its {frames:,} frames are over {limit}")
        self.admitted()

    def admit_array(self, shape: tuple[int, ...], axes: str) -> None:
        sides = [length for length, axis in zip(shape, axes, strict=False) if axis in "YX"]
        self.admit(sides[0], sides[-1], math.prod(shape) // max(1, math.prod(sides)) // (4 if "S" in axes else 1))


@dataclass(frozen=True, slots=True)
class Sink:
    """A file that is being written."""

    file: BinaryIO
    name: str
    quality: int | None
    notes: list[str]


Reader = Callable[[Source], Picture]
Writer = Callable[[Picture, Bands, Sink], None]


def cut_short() -> ImageError:
    return ImageError("the file is cut short")
