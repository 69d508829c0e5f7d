"""Camera raw files, developed to 16-bit sRGB by the `raw` extra."""

import io
from contextlib import suppress
from typing import Any, BinaryIO

import rawpy
from PIL import ImageCms
from PIL.JpegImagePlugin import JpegImageFile

from denoisecli.frames import plain_frame
from denoisecli.images import exif
from denoisecli.images.ifd import Dialect
from denoisecli.images.picture import Metadata, Picture, Source

_SRGB_CURVE = (2.4, 12.92)


def _camera_exif(file: BinaryIO, raw: Any) -> bytes | None:
    """Most raw formats are TIFF inside. The others have EXIF in their preview."""
    file.seek(0)
    if (head := file.read(8))[:2] in (b"II", b"MM"):
        dialect = Dialect.of(head)
        return exif.packed(dialect, exif.descriptive(dialect.read(file, dialect.pointer.unpack(head[4:])[0])))
    with suppress(rawpy.LibRawError, SyntaxError):
        preview = JpegImageFile(io.BytesIO(raw.extract_thumb().data))
        return preview.info.get("exif", b"").removeprefix(exif.PREFIX) or None
    return None


def read(source: Source) -> Picture:
    with source.path.open("rb") as file, rawpy.RawPy() as raw:
        raw.open_buffer(file)
        source.admit(raw.sizes.raw_height, raw.sizes.raw_width)
        block = _camera_exif(file, raw)
        pixels = raw.postprocess(output_bps=16, use_camera_wb=True, gamma=_SRGB_CURVE)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() if pixels.shape[2] == 3 else None
    metadata = exif.made_upright(Metadata(profile, block))  # developing has turned the pixels
    return Picture("raw", [plain_frame(pixels)], metadata, notes=["developed to 16-bit sRGB"])
