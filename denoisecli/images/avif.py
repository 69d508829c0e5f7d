"""AVIF. Pillow has its metadata but only 8 bits; imagecodecs has 10 and 12 bits but no metadata."""

import io
import re

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from denoisecli.frames import gathered, plain_frame
from denoisecli.images import exif, pillow
from denoisecli.images.picture import Bands, Picture, Sink, Source

DEFAULT_QUALITY = 90
_SPEED = 8
_EXACT_ALPHA = {"alpha:lossless": "1"}
_DEPTH = re.compile(rb"av1C..(.)", re.DOTALL)
_COLOUR_SPACE = re.compile(rb"(?<=colrnclx).{4}", re.DOTALL)
"""The codes of the primaries and of the transfer curve."""


def read(source: Source) -> Picture:
    content = source.path.read_bytes()
    image = AvifImageFile(io.BytesIO(content))
    pillow.admit(source, image)
    boxes = content.partition(b"mdat")[0]
    flags = max(found[0] & 0x60 for found in _DEPTH.findall(boxes) or [b"\0"])
    bits = {0x40: 10, 0x60: 12}.get(flags)
    frame = plain_frame(imagecodecs.avif_decode(content) if bits else np.asarray(image), bits)
    picture = Picture("AVIF", [frame], pillow.info_metadata(image.info))
    if space := _COLOUR_SPACE.search(boxes):
        picture.original = space[0]
        if space[0][1] > 2 or space[0][3] not in (1, 2, 6, 13):
            picture.metadata.own.append("wide-gamut or HDR colour description")
    if b"tmap" in boxes:
        picture.notes.append("its gain map is lost")
    return picture


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    frame, quality = picture.frames[0], sink.quality or DEFAULT_QUALITY
    pixels, options = gathered(frame, bands), pillow.metadata_options(picture.metadata)
    if frame.bits and not picture.metadata.icc:
        pixels = np.ascontiguousarray(exif.upright(pixels, exif.orientation(picture.metadata)))
        coded = imagecodecs.avif_encode(pixels, quality, speed=_SPEED, bitspersample=frame.bits, pixelformat="444")
        if options:
            sink.notes.append(f"AVIF of {frame.bits} bits is written without EXIF and XMP; TIFF and PNG keep them")
    else:
        if frame.bits:
            pixels = np.rint(pixels * (255 / frame.nominal[1])).astype(np.uint8)
            sink.notes.append(f"its {frame.bits} bits become 8, to keep its colour profile; TIFF and PNG keep both")
        buffer, sampling = io.BytesIO(), "4:0:0" if pixels.shape[2] < 3 else "4:4:4"
        pillow.as_image(pixels).save(
            buffer, "AVIF", quality=quality, subsampling=sampling, speed=_SPEED, advanced=_EXACT_ALPHA, **options
        )
        coded = buffer.getvalue()
    sink.file.write(_COLOUR_SPACE.sub(lambda _: picture.original, coded, 1) if picture.original else coded)
