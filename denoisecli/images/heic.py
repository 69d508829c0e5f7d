"""HEIC, through the `heic` extra."""

import io

import numpy as np
import pillow_heif

from denoisecli.errors import ImageError
from denoisecli.frames import gathered, plain_frame
from denoisecli.images import exif, pillow
from denoisecli.images.picture import Bands, Picture, Sink, Source

DEFAULT_QUALITY = 90


def read(source: Source) -> Picture:
    content = io.BytesIO(source.path.read_bytes())
    file = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=True)
    source.admit(file.size[1], file.size[0])
    if len(file) > 1:
        raise ImageError(f"a HEIC of {len(file)} pictures cannot be denoised; export them one by one")
    metadata = exif.made_upright(pillow.info_metadata(file.info))  # the decoder has turned the pixels
    picture = Picture("HEIC", [plain_frame(np.array(file))], metadata, original=file.info.get("nclx_profile"))
    if file.info.get("aux") or file.info.get("depth_images"):
        picture.notes.append("its gain map, depth map or mattes are lost")
    if picture.original and picture.original["color_primaries"] > 2:
        metadata.own.append("wide-gamut or HDR colour description")
    return picture


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    pixels = gathered(picture.frames[0], bands)
    mode = ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1] + (";16" if pixels.itemsize == 2 else "")
    if pixels.itemsize == 2:
        sink.notes.append("HEIC is written with 10 bits")
    space = {
        name: picture.original[name] for name in ("color_primaries", "transfer_characteristics") if picture.original
    }
    pillow_heif.encode(
        mode,
        (pixels.shape[1], pixels.shape[0]),
        pixels.tobytes(),
        sink.file,
        quality=sink.quality or DEFAULT_QUALITY,
        chroma=444,
        **space,
        **pillow.metadata_options(picture.metadata),
    )
