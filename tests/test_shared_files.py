import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import SHARED, frames_of, psnr
from PIL import Image

STORAGE = {258, 259, 262, 266, 273, 277, 278, 279, 284, 317, 320, 324, 325, 338, 339, 347, 530, 531, 532, 34665, 37724}


def files(pattern):
    return pytest.mark.parametrize("path", sorted(SHARED.glob(f"formats/{pattern}")), ids=lambda path: path.name)


def test_png_suite(cli, shared):
    for path in sorted(shared.glob("formats/png/*.png")):
        cli(path, "-o", "same.png", "--strength", 0)
        np.testing.assert_array_equal(imagecodecs.imread("same.png"), imagecodecs.imread(path), path.name, strict=True)
        cli(path, "-o", "clean.png")
        assert imagecodecs.imread("clean.png").shape == imagecodecs.imread(path).shape
        assert Image.open("clean.png").info.get("gamma") == Image.open(path).info.get("gamma")


@files("*/*.tif")
def test_real_tiffs(cli, path):
    cli(path, "-o", "same.tif", "--strength", 0)
    for result, source in zip(frames_of("same.tif"), frames_of(path), strict=True):
        np.testing.assert_array_equal(result, source, strict=True)
    expanded = "palette" in cli(path, "-o", "clean.tif").err
    assert expanded == (path.name in ("poppies.tif", "shapes_lzw_palette.tif", "shapes_multi_color.tif"))
    with tifffile.TiffFile(path) as source, tifffile.TiffFile("clean.tif") as result:
        assert len(result.pages) == len(source.pages)
        if not expanded:
            assert [(s.shape, s.axes, s.dtype) for s in result.series] == [
                (s.shape, s.axes, s.dtype) for s in source.series
            ]
        for tag in source.pages.first.tags:
            if tag.code not in STORAGE:
                np.testing.assert_equal(result.pages.first.tags[tag.code].value, tag.value, tag.name)
    for result, source in zip(frames_of("clean.tif"), frames_of(path), strict=True):
        assert abs(result.mean(dtype=float) - source.mean(dtype=float)) <= 0.04 * source.std(dtype=float)


@files("jpeg/*.jpg")
def test_real_jpegs_keep_their_orientation(cli, path):
    cli(path, "-o", "clean.jpg")
    with Image.open(path) as source, Image.open("clean.jpg") as result:
        assert result.info["exif"] == source.info["exif"] and psnr(result, np.array(source)) > 35
