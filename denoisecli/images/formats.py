"""The formats: how each is recognised, and what it can hold. Their codecs are imported when first needed."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoisecli.errors import ImageError, UsageError, missing_extra

_DESCRIBED = frozenset({"icc", "exif", "xmp", "dpi"})
_EVERYTHING = _DESCRIBED | {"text", "iptc"}


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    signature: bytes | None
    """A pattern for the file's first bytes. None: only the extension tells."""
    reader: str
    writer: str | None
    depths: tuple[int, ...] = ()
    """The bits of its unsigned samples. Empty: it holds any dtype, and any number of frames and channels."""
    keeps: frozenset[str] = _DESCRIBED
    alpha: bool = True
    turns: bool = True
    """Viewers honour the orientation that it records."""
    lossy: bool = False
    longest: int = 2**31 - 1
    extra: str | None = None

    def codec(self, location: str) -> Any:
        module, _, function = location.partition(".")
        try:
            return getattr(importlib.import_module(f"denoisecli.images.{module}"), function)
        except ModuleNotFoundError as error:
            if self.extra is None:
                raise
            raise ImageError(missing_extra(self.name, self.extra)) from error


_RAW = (".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2", ".pef", ".srw")
_RAW += (".3fr", ".iiq", ".rwl", ".mrw", ".erf", ".kdc", ".dcr")  # type: ignore[assignment]

FORMATS = (
    Format("PNG", (".png",), rb"\x89PNG\r\n\x1a\n", "png.read", "png.write", (8, 16), _DESCRIBED | {"text"}),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        rb"\xff\xd8\xff",
        "jpeg.read",
        "jpeg.write",
        (8,),
        _EVERYTHING,
        alpha=False,
        lossy=True,
        longest=65500,
    ),
    Format(
        "TIFF",
        (".tif", ".tiff", ".btf", ".tf8"),
        rb"II[*+]\0|MM\0[*+]",
        "tiff_read.read",
        "tiff_write.write",
        keeps=_EVERYTHING,
    ),
    Format(
        "WebP", (".webp",), rb"RIFF....WEBP", "pillow.read_webp", "pillow.write_webp", (8,), turns=False, longest=16383
    ),
    Format("AVIF", (".avif",), rb"....ftyp.{0,40}avi[fs]", "avif.read", "avif.write", (8,), lossy=True, longest=32768),
    Format(
        "BMP",
        (".bmp",),
        rb"BM.{13}\0\0\0",
        "pillow.read_bmp",
        "pillow.write_bmp",
        (8,),
        frozenset({"dpi"}),
        turns=False,
    ),
    Format("NumPy", (".npy",), rb"\x93NUMPY", "npy.read", "npy.write", keeps=frozenset(), turns=False),
    Format(
        "HEIC",
        (".heic", ".heif", ".hif"),
        rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
        "heic.read",
        "heic.write",
        (8, 16),
        turns=False,
        lossy=True,
        extra="heic",
    ),
    Format(
        "FITS",
        (".fits", ".fit", ".fts"),
        rb"SIMPLE  =",
        "fits.read",
        "fits.write",
        keeps=frozenset(),
        turns=False,
        extra="fits",
    ),
    Format("raw", _RAW, None, "raw.read", None, extra="raw"),
)
BY_NAME = {format.name: format for format in FORMATS}
BY_EXTENSION = {extension: format for format in FORMATS for extension in format.extensions}


def format_of_content(path: Path) -> Format:
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise ImageError("the file is empty")
    named = BY_EXTENSION.get(path.suffix.lower())
    found = next((f for f in FORMATS if f.signature and re.match(f.signature, head, re.DOTALL)), None)
    if named and not named.signature and (found is None or found.name == "TIFF"):
        return named
    if found is None:
        kind = "a GIF, which is not" if head.startswith(b"GIF8") else "not an image in"
        raise ImageError(f"{kind} one of the formats that can be read ({', '.join(BY_NAME)})")
    return found


def format_to_write(extension: str) -> Format:
    format = BY_EXTENSION.get(extension.lower())
    if format is None or format.writer is None:
        known = ", ".join(format.extensions[0] for format in FORMATS if format.writer)
        raise UsageError(f"cannot write '{extension}' files; the extension must be one of {known}")
    return format


def output_extension(path: Path) -> str:
    """The extension of an input's output, unless the user chooses one."""
    format = BY_EXTENSION.get(path.suffix.lower())
    if format is None:
        format = format_of_content(path)
        return path.suffix + format.extensions[0]
    return path.suffix if format.writer else ".tif"
