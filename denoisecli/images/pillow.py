"""WebP and BMP, and what other formats share with them, through Pillow."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.WebPImagePlugin import WebPImageFile

from denoisecli.errors import ImageError
from denoisecli.frames import gathered, plain_frame
from denoisecli.images import exif
from denoisecli.images.picture import Bands, Metadata, Picture, Sink, Source


def admit(source: Source, image: ImageFile) -> None:
    """Readers make Pillow's classes themselves, because `Image.open` has a lower limit of its own."""
    source.admit(image.height, image.width)
    if getattr(image, "n_frames", 1) > 1:
        raise ImageError("an animation cannot be denoised; save its frames as a TIFF stack")


def info_metadata(info: dict[Any, Any]) -> Metadata:
    block = (info.get("exif") or b"").removeprefix(exif.PREFIX) or None
    dpi = info["dpi"] if all(info.get("dpi", [0])) else exif.resolution(*exif.parse(block))
    return Metadata(info.get("icc_profile") or None, block, info.get("xmp") or None, dpi=dpi)


def metadata_options(metadata: Metadata) -> dict[str, bytes]:
    block = exif.with_resolution(metadata.exif, metadata.dpi) if metadata.dpi else metadata.exif
    options = {"icc_profile": metadata.icc, "exif": block and exif.PREFIX + block, "xmp": metadata.xmp}
    return {name: value for name, value in options.items() if value}


def as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def read_webp(source: Source) -> Picture:
    image = WebPImageFile(io.BytesIO(source.path.read_bytes()))
    admit(source, image)
    return Picture("WebP", [plain_frame(np.asarray(image))], info_metadata(image.info))


def write_webp(picture: Picture, bands: Bands, sink: Sink) -> None:
    """Lossless unless a quality is given, because lossy WebP always subsamples chroma."""
    coding = {"quality": sink.quality} if sink.quality else {"lossless": True, "quality": 20, "method": 1}
    image = as_image(gathered(picture.frames[0], bands))
    image.save(sink.file, "WEBP", exact=True, **coding, **metadata_options(picture.metadata))


def read_bmp(source: Source) -> Picture:
    with source.path.open("rb") as file:
        image: Image.Image = (header := BmpImageFile(file))
        admit(source, header)
        notes = ["its palette becomes RGB"] if image.mode == "P" else []
        image = image.convert("RGB") if image.mode == "P" else image
        pixels = np.asarray(image)
    return Picture(
        "BMP", [plain_frame(pixels != 0 if pixels.dtype == bool else pixels)], info_metadata(header.info), notes=notes
    )


def write_bmp(picture: Picture, bands: Bands, sink: Sink) -> None:
    pixels, dpi = gathered(picture.frames[0], bands), picture.metadata.dpi or (0, 0)
    if picture.frames[0].alpha is None:
        as_image(pixels).save(sink.file, "BMP", dpi=dpi)
        return
    # Pillow writes alpha where no reader looks for it, itself included. This header declares it.
    body = as_image(pixels).convert("RGBA").tobytes("raw", "BGRA", 0, -1)
    size = (pixels.shape[1], pixels.shape[0], 1, 32, 3, len(body), *(round(value / 0.0254) for value in dpi))
    header = struct.pack("<I2i2H2I2i8x4I4s48x", 108, *size, 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
    sink.file.writelines([struct.pack("<2sI4xI", b"BM", 122 + len(body), 122), header, body])
