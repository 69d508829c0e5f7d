import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import frames_of, gain, load, noisy, photo, psnr, save, spawn
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from denoisecli.images import png

ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/">Zoë</x:xmpmeta>'.encode()
LOSSLESS = {
    "png": (imagecodecs.png_encode, imagecodecs.png_decode, ["u1", "u2"], [1, 2, 3, 4]),
    "webp": (lambda a: imagecodecs.webp_encode(a, lossless=True), imagecodecs.webp_decode, ["u1"], [3]),
    "bmp": (lambda a: save("made.bmp", a).read_bytes(), lambda data: load(io.BytesIO(data)), ["u1"], [1, 3]),
    "npy": (imagecodecs.numpy_encode, imagecodecs.numpy_decode, ["u1", "i2", "f2", "f8", "u4"], [1, 2, 3, 4, 6]),
}


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Body 1", 274: orientation})
    exif.get_ifd(34665).update({34855: 6400, 36867: "2024:05:06 07:08:09"})
    exif.get_ifd(34853)[1] = "N"
    return exif


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("extension", LOSSLESS)
def test_strength_zero_returns_the_pixels_exactly(cli, extension):
    encode, decode, dtypes, channels = LOSSLESS[extension]
    rng = np.random.default_rng(0)
    for _ in range(12):
        dtype, shape = np.dtype(rng.choice(dtypes)), (*rng.integers(1, 40, 2), rng.choice(channels))
        pixels = rng.integers(256 if dtype.itemsize == 1 else 30000, size=shape).astype(dtype)
        pixels = pixels[..., 0] if shape[2] == 1 else pixels
        Path(f"a.{extension}").write_bytes(encode(pixels))
        cli(f"a.{extension}", "-o", "via.tif", "--strength", 0)
        for source in (f"a.{extension}", "via.tif")[: 1 if extension == "npy" else 2]:
            cli(source, "-o", f"b.{extension}", "--strength", 0)
            np.testing.assert_array_equal(decode(Path(f"b.{extension}").read_bytes()), pixels, strict=True)


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "webp", "avif", "bmp", "npy", "heic", "fits"])
def test_every_format_is_cleaned_and_a_cut_file_never_misleads(cli, extension):
    save("a.png", noisy(photo(48, 56)))
    cli("a.png", "-o", f"whole.{extension}", "--strength", 0)
    cli(f"whole.{extension}", "-o", f"good.{extension}")
    if extension != "fits":
        assert gain(frames_of(f"good.{extension}")[0], load("a.png"), photo(48, 56)) > 3
    content = Path(f"whole.{extension}").read_bytes()
    for length in [*range(0, 200, 13), *np.random.default_rng(0).integers(len(content), size=20), len(content) - 1]:
        Path(f"cut.{extension}").write_bytes(content[:length])
        outcome, output = cli(f"cut.{extension}", "-o", f"out.{extension}", status=None), Path(f"out.{extension}")
        if outcome.status:
            assert outcome.status == 1 and outcome.err.startswith("error: cut.") and outcome.err.count("\n") == 1
        else:
            np.testing.assert_array_equal(frames_of(output), frames_of(f"good.{extension}"))
            output.unlink()
        assert not output.exists() and not list(Path().glob(".denoise*"))


@pytest.mark.parametrize("source", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("target", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_metadata_and_orientation_pass_between_formats(cli, source, target):
    import pillow_heif

    pillow_heif.register_heif_opener()
    save("first.jpg", photo(), icc_profile=ICC, exif=camera_exif(), xmp=XMP, dpi=(300, 300), quality=98)
    cli("first.jpg", "-o", f"a.{source}", "--strength", 0)
    cli(f"a.{source}", "-o", f"b.{target}", "--strength", 0.1)
    with Image.open(f"b.{target}") as result:
        exif = result.getexif()
        assert (exif[272], exif.get_ifd(34665)[34855], exif.get_ifd(34853)[1]) == ("Body 1", 6400, "N")
        assert (result.info["icc_profile"], result.info["xmp"]) == (ICC, XMP)
        assert float(result.info.get("dpi", [exif.get(282)])[0]) == pytest.approx(300, abs=0.1)
        assert psnr(ImageOps.exif_transpose(result), np.rot90(photo(), -1)) > 30


@pytest.mark.parametrize("turn", range(1, 9))
def test_a_format_without_orientation_gets_upright_pixels(cli, turn):
    save("a.png", photo(20, 30), exif=camera_exif(turn))
    assert "does not keep its EXIF" in cli("a.png", "-o", "b.bmp", "--strength", 0).err
    np.testing.assert_array_equal(load("b.bmp"), ImageOps.exif_transpose(Image.open("a.png")))


def test_png_keeps_its_text_and_unknown_chunks(cli):
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "雪", zip=True)
    info.add(b"prVt", b"mine")
    save("a.png", noisy(photo()), pnginfo=info)
    cli("a.png")
    assert Image.open("a_denoised.png").text == {"Title": "雪"} and b"prVtmine" in Path("a_denoised.png").read_bytes()
    cli("a.png", "-o", "b.jpg")
    assert Image.open("b.jpg").info["comment"].decode() == "Title: 雪"


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_costs_only_the_exif(cli):
    save("a.jpg", noisy(photo()), exif=b"Exif\0\0II*\0\xff\xff\xff\x7fnonsense", icc_profile=ICC)
    assert "EXIF is broken" in cli("a.jpg", "-o", "b.tif").err
    assert Image.open("b.tif").info["icc_profile"] == ICC


def test_a_phone_jpeg_is_one_picture_and_keeps_its_gain_map(cli):
    save("a.jpg", noisy(photo()), format="MPO", save_all=True, append_images=[Image.new("L", (20, 10), 77)], quality=98)
    cli("a.jpg")
    with Image.open("a_denoised.jpg") as result:
        assert psnr(result, photo()) > 27 and [layer[1:3] for layer in result.layer] == [(1, 1)] * 3
        result.seek(1)
        assert (result.size, result.getpixel((3, 3))) == ((20, 10), 77)


def test_quality_sets_the_size_and_strength_zero_spares_a_jpeg(cli):
    save("a.jpg", noisy(photo()))
    cli("a.jpg", "-o", "same.jpg", "--strength", 0)
    assert Path("same.jpg").read_bytes() == Path("a.jpg").read_bytes()
    for extension in ("jpg", "webp", "avif"):
        cli("a.jpg", "-o", f"high.{extension}")
        cli("a.jpg", "-o", f"low.{extension}", "--quality", 30)
        assert Path(f"low.{extension}").stat().st_size < Path(f"high.{extension}").stat().st_size * 0.7


def test_a_palette_becomes_rgba_with_a_message(cli):
    Image.fromarray(noisy(photo())).quantize(200).save("a.png", transparency=3)
    assert "palette becomes RGBA" in cli("a.png").err
    np.testing.assert_array_equal(load("a_denoised.png")[..., 3] == 0, load("a.png") == 3)


@pytest.mark.parametrize("extension", ["bmp", "webp", "avif", "tif"])
def test_alpha_passes_between_formats(cli, extension):
    pixels = np.dstack([noisy(photo()), np.where(photo()[..., 0] > 150, 255, photo()[..., 1] // 64 * 50).astype("u1")])
    save("a.png", pixels)
    cli("a.png", "-o", f"b.{extension}")
    np.testing.assert_array_equal(load(f"b.{extension}")[..., 3], pixels[..., 3])


def test_deep_avif_stays_deep(cli):
    clean = photo().astype(np.uint16) * 4
    Path("a.avif").write_bytes(imagecodecs.avif_encode(noisy(clean, 40).clip(0, 1023), bitspersample=10))
    cli("a.avif")
    assert psnr(imagecodecs.avif_decode(Path("a_denoised.avif").read_bytes()), clean, 1023) > 31


def test_what_a_format_cannot_hold_is_named(cli):
    tifffile.imwrite("stack.tif", np.zeros((5, 8, 8), "u2"))
    tifffile.imwrite("deep.tif", photo().astype("u2") + 100)
    save("clear.png", np.zeros((8, 8, 4), "u1"))
    Image.new("CMYK", (8, 8)).save("print.jpg")
    Image.new("LAB", (8, 8)).save("lab.tif")
    for extension in ("png", "webp", "gif"):
        save(f"film.{extension}", photo(), save_all=True, append_images=[Image.fromarray(noisy(photo()))])
    for source, cause in [
        ("stack.tif", "5 frames"),
        ("clear.png", "transparency"),
        ("print.jpg", "CMYK"),
        ("lab.tif", "Lab"),
        ("film.png", "animation"),
        ("film.webp", "animation"),
        ("film.gif", "GIF"),
    ]:
        assert cause in cli(source, "-o", "out.jpg", status=1).err and not Path("out.jpg").exists()
    assert "become 8-bit" in cli("deep.tif", "-o", "out.jpg").err and load("out.jpg").max() > 240


@pytest.mark.parametrize("shape, axes", [((5, 64, 72), "QYX"), ((64, 72, 7), "YXS"), ((2, 3, 64, 72), "QCYX")])
def test_npy_stacks_say_how_they_were_taken(cli, shape, axes):
    plane = photo(64, 72)[..., 1].astype(np.float32)
    clean = np.broadcast_to(plane[..., None] if axes[-1] == "S" else plane, shape)
    np.save("a.npy", noisy(clean))
    assert f"taken as {axes}" in cli("a.npy").err
    assert gain(np.load("a_denoised.npy"), np.load("a.npy"), clean) > 4


@pytest.mark.parametrize("kind", ["unsigned", "float", "scaled", "compressed"])
def test_fits_keeps_its_header_units_and_other_extensions(cli, kind):
    from astropy.io import fits

    clean = (photo()[..., 1] + 1000.0).astype("u2" if kind in ("unsigned", "compressed") else "f4")
    image = (fits.CompImageHDU if kind == "compressed" else fits.ImageHDU)(noisy(clean), name="SCI")
    image.header["OBJECT"] = ("M31", "a galaxy")
    if kind == "scaled":
        image.scale("int16", bscale=0.5, bzero=900)
    errors = noisy(np.ones((96, 112), "f4"), 0.1)
    fits.HDUList([fits.PrimaryHDU(), image, fits.ImageHDU(errors, name="ERR")]).writeto("a.fits", checksum=True)
    cli("a.fits")
    with fits.open("a_denoised.fits", checksum=True) as result, fits.open("a.fits") as source:
        for key in ("OBJECT", "BITPIX", "BZERO", "BSCALE"):
            assert result["SCI"].header.get(key) == source["SCI"].header.get(key)
        assert gain(result["SCI"].data, source["SCI"].data, clean) > 4 and (result["ERR"].data == errors).all()


def test_raw_becomes_a_sixteen_bit_tiff_with_its_exif(cli):
    mosaic = noisy(photo(128, 128)[..., 1].astype("u2") * 100, 600)
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (272, "s", 0, "Body 1"),
    ]
    tifffile.imwrite("a.DNG", mosaic, photometric="cfa", metadata=None, extratags=[*tags, (271, "s", 0, "Maker")])
    cli("a.DNG")
    with tifffile.TiffFile("a_denoised.tif") as result:
        page = result.pages.first
        assert (page.shape, page.dtype, page.tags["Model"].value) == ((128, 128, 3), "u2", "Body 1") and page.iccprofile


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    import sys

    monkeypatch.setitem(sys.modules, "rawpy", None)
    monkeypatch.delitem(sys.modules, "denoisecli.images.raw", raising=False)
    Path("a.nef").write_bytes(b"II*\0" + bytes(99))
    assert 'pip install ".[raw]"' in cli("a.nef", status=1).err


@pytest.mark.parametrize("extension", ["png", "tif", "bmp", "npy"])
def test_a_trillion_pixels_are_refused_under_a_memory_cap(tmp_path, extension):
    resource, path = pytest.importorskip("resource"), tmp_path / f"a.{extension}"
    if extension == "png":
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 10**6, 10**6, 8, 0, 0, 0, 0))
        path.write_bytes(png.SIGNATURE + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))
    elif extension == "tif":
        tifffile.imwrite(path, np.zeros((8, 8), "u1"), metadata=None)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for name in ("ImageWidth", "ImageLength"):
                tiff.pages.first.tags[name].overwrite(10**6, dtype=4)
    elif extension == "bmp":
        content = save(path, photo()).read_bytes()
        path.write_bytes(content[:18] + struct.pack("<ii", 10**6, 10**6) + content[26:])
    else:
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (10**6,) * 2})
    result = spawn(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)))
    cause = "greater than file size" if extension == "npy" else "--max-pixels"
    assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1


def test_limits_can_be_set(cli):
    tifffile.imwrite("a.tif", np.zeros((5, 8, 8), "u2"))
    assert "--max-frames" in cli("a.tif", "--max-frames", 4, status=1).err
    assert "--max-pixels" in cli("a.tif", "--max-pixels", 63, status=1).err
    cli("a.tif", "--max-frames", 5, "--max-pixels", 64)
