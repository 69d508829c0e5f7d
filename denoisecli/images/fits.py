"""FITS, through the `fits` extra. Headers, tables and error maps stay as they are."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.io import fits

from denoisecli.errors import ImageError
from denoisecli.frames import array_frames, assembled
from denoisecli.images.npy import stack_axes, stack_of
from denoisecli.images.picture import Bands, Metadata, Picture, Sink, Source, cut_short

_COMPANIONS = re.compile(r"ERR|DQ|MASK|WHT|WEIGHT|VAR|UNCERT|SIGMA|RMS|FLAG|QUAL|^(CON|CTX|SAMP|TIME|AREA|EXP)$")


def _axes(unit: Any) -> str:
    return stack_axes(unit.shape[:-2]) + "YX"


def read(source: Source) -> Picture:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        units = source.closing.enter_context(fits.open(source.path, memmap=False, lazy_load_hdus=False))
    images = [u for u in units if u.is_image and len(u.shape) > 1 and not _COMPANIONS.search(u.name.upper())]
    if not images:
        raise ImageError("it holds no image")
    for unit in images:
        source.admit_array(unit.shape, _axes(unit))
        if len(unit.shape) == 2 and str(unit.header.get("BAYERPAT", "")).strip().upper() not in ("", "NONE"):
            raise ImageError("a colour mosaic (BAYERPAT) cannot be denoised; debayer it first")
    last = units[-1].fileinfo()
    if not last["datLoc"] + last["datSpan"] - 2880 < source.path.stat().st_size <= last["datLoc"] + last["datSpan"]:
        raise cut_short()
    metadata = Metadata(text={"FITS header": images[0].header.tostring("\n", padding=False)})
    picture, groups = Picture("FITS", [], metadata), []
    for number, unit in enumerate(images):
        coding = {key: unit.header[key] for key in ("BITPIX", "BSCALE", "BZERO", "BLANK") if key in unit.header}
        frames = [replace(frame, channel=(number, frame.channel)) for frame in array_frames(unit.data, _axes(unit))]
        picture.frames += frames
        groups.append((unit, frames, coding))
    picture.stack = stack_of(images[0].shape, _axes(images[0])) if len(images) == 1 else ()
    picture.original = (units, groups)
    if len(units) > len(images) + 1:
        metadata.own.append("other extensions")
    return picture


def _stored(unit: Any, values: np.ndarray, coding: dict[str, Any]) -> Any:
    """The unit with new values. Integers that astropy scaled to floats go back to the same integers."""
    if isinstance(unit, fits.CompImageHDU) and values.dtype.kind == "f":  # compressing floats would lose digits
        return fits.ImageHDU(values, unit.header)
    if coding["BITPIX"] > 0 and values.dtype.kind == "f":
        dtype = np.dtype("u1" if coding["BITPIX"] == 8 else f"i{coding['BITPIX'] // 8}")
        levels = np.rint((values.astype(np.float64) - coding.get("BZERO", 0)) / coding.get("BSCALE", 1))
        levels = np.nan_to_num(levels.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), nan=coding.get("BLANK", 0))
        unit = type(unit)(levels.astype(dtype), unit.header, do_not_scale_image_data=True)
        unit.header.update(coding)
    else:
        unit.data = values
    return unit


def write(picture: Picture, bands: Bands, sink: Sink) -> None:
    if picture.original is None:
        shape, axes = picture.array_layout
        values = assembled(picture.frames, bands, shape, axes)
        units = fits.HDUList([fits.PrimaryHDU(np.moveaxis(values, -1, -3) if "S" in axes else values)])
    else:
        units, groups = fits.HDUList(list(picture.original[0])), picture.original[1]
        for unit, frames, coding in groups:
            units[units.index(unit)] = _stored(unit, assembled(frames, bands, unit.shape, _axes(unit)), coding)
    units.writeto(sink.file, "ignore", checksum=any("CHECKSUM" in unit.header for unit in units))
