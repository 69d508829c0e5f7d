from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import denoiser, frames_of, gain, load, noisy, photo

from denoisecli.images import tiff_read

GREY = photo()[..., 1]


@pytest.fixture(params=["held", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(tiff_read, "_IN_MEMORY", 0)


def random_layout(rng):
    dtype, samples = np.dtype(rng.choice(["u1", "u2", "i2", "u4", "f2", "f4", "f8"])), rng.choice([1, 1, 2, 3, 4, 5])
    options = {
        "byteorder": rng.choice(["<", ">"]).item(),
        "bigtiff": bool(rng.integers(2)),
        "compression": (None, "lzw", "zlib", "zstd", "packbits", "lzma")[rng.integers(6)],
        "photometric": "rgb" if samples in (3, 4) else "minisblack",
        **({"tile": (16, 32)} if rng.integers(2) else {"rowsperstrip": int(rng.integers(1, 50))}),
    }
    options["predictor"] = options["compression"] in ("lzw", "zlib") and bool(rng.integers(2))
    shape = tuple(rng.integers(5, 70, 2))
    if samples > 1:
        options["planarconfig"] = rng.choice(["contig", "separate"]).item()
        shape = (*shape, samples) if options["planarconfig"] == "contig" else (samples, *shape)
    return (rng.random((2,) * rng.integers(3) + shape) * 250).astype(dtype), options


def test_every_layout_comes_back_exactly(cli, either_way):
    rng = np.random.default_rng(0)
    for _ in range(80):
        pixels, options = random_layout(rng)
        tifffile.imwrite("a.tif", pixels, **options)
        cli("a.tif", "-o", "b.tif", "--strength", 0)
        with tifffile.TiffFile("a.tif") as source, tifffile.TiffFile("b.tif") as result:
            np.testing.assert_array_equal(result.asarray(), pixels, str(options), strict=True)
            for name in ("compression", "photometric", "planarconfig", "tile", "extrasamples", "description"):
                assert getattr(result.pages.first, name) == getattr(source.pages.first, name)
            assert (result.byteorder, result.is_bigtiff) == (source.byteorder, source.is_bigtiff)


@pytest.mark.parametrize(
    "options",
    [{"byteorder": ">"}, {"tile": (32, 32), "compression": "zlib"}, {"rowsperstrip": 7, "compression": "lzw"}],
)
def test_a_layout_gives_the_same_as_its_plain_twin(cli, either_way, options):
    image = noisy(np.tile(photo(), (3, 1, 1)).astype("u2") * 200, 3000)
    tifffile.imwrite("a.tif", image.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)
    cli("a.tif", "--tile", 64)
    expected = denoiser("addunet-camera", tile=64)(image)
    np.testing.assert_array_equal(tifffile.imread("a_denoised.tif").transpose(1, 2, 0), expected)


def test_min_is_white_is_its_twin_inverted(cli):
    tifffile.imwrite("a.tif", 255 - noisy(GREY), photometric="miniswhite")
    cli("a.tif")
    cli("a.tif", "-o", "a.png")
    np.testing.assert_array_equal(255 - tifffile.imread("a_denoised.tif"), denoiser("addunet-camera")(noisy(GREY)))
    np.testing.assert_array_equal(load("a_denoised.tif"), load("a.png"))


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_depths_are_kept(cli, bits):
    clean = GREY[:, :111].astype("u2") << (bits - 8)
    image = noisy(clean, 15 << (bits - 8)).clip(0, 2**bits - 1)
    tifffile.imwrite("a.tif", image, bitspersample=bits)
    cli("a.tif", "--sigma", 15)
    with tifffile.TiffFile("a_denoised.tif") as result:
        assert result.pages.first.bitspersample == bits and gain(result.asarray(), image, clean) > 4


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}])
def test_a_hyperstack_keeps_its_description_and_has_one_scale_per_channel(cli, either_way, flavour):
    clean = np.stack([GREY + 100.0, GREY[::-1] * 90.0 + 9000, GREY[:, ::-1] * 4.0 + 400]).astype("u2")
    frame = np.stack([noisy(plane, sigma) for plane, sigma in zip(clean, (15, 1400, 60), strict=True)])
    stack = np.stack([frame] * 2)
    stack[1, :, :8, :8] *= 2
    metadata = {"axes": "TCYX", "unit": "um", "Channel": {"Name": list("abc")}, "Labels": list("abcdef")}
    tifffile.imwrite("a.tif", stack, photometric="minisblack", resolution=(4.5, 4.5), metadata=metadata, **flavour)
    cli("a.tif", "--precision", "fp32")
    with tifffile.TiffFile("a.tif") as source, tifffile.TiffFile("a_denoised.tif") as result:
        assert result.series[0].axes == "TCYX" and result.pages.first.resolution == (4.5, 4.5)
        assert (result.imagej_metadata, result.ome_metadata) == (source.imagej_metadata, source.ome_metadata)
        assert result.series[0].dataoffset is not None, "ImageJ reads a stack as one run of bytes"
        cleaned = result.asarray()
    assert min(gain(*planes) for planes in zip(cleaned[0], frame, clean, strict=True)) > 4
    np.testing.assert_array_equal(cleaned[0, ..., -8:], cleaned[1, ..., -8:])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_three_channels_in_one_page_are_not_rgb(cli):
    planes = np.stack([noisy(GREY, seed=seed) for seed in range(3)])
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate", metadata={"axes": "CYX"})
    cli("a.tif")
    np.testing.assert_array_equal(tifffile.imread("a_denoised.tif")[1], denoiser("addunet-camera")(planes[1]))


def test_a_display_table_stays_and_a_true_palette_does_not(cli):
    ramp = np.stack([np.zeros(256), np.arange(256) * 256, np.zeros(256)]).astype("u2")
    tifffile.imwrite("lut.tif", noisy(GREY), imagej=True, colormap=ramp)
    tifffile.imwrite("art.tif", GREY, colormap=np.random.default_rng(0).integers(65535, size=(3, 256), dtype="u2"))
    cli("lut.tif")
    with tifffile.TiffFile("lut_denoised.tif") as result:
        assert (result.pages.first.colormap == ramp).all() and gain(result.asarray(), noisy(GREY), GREY) > 4
    assert "palette becomes RGB" in cli("art.tif").err and tifffile.imread("art_denoised.tif").shape == (96, 112, 3)


def test_series_and_pyramids_come_through(cli, either_way):
    with tifffile.TiffWriter("a.ome.tif") as writer:
        writer.write(noisy(np.stack([GREY] * 2)), subifds=1, tile=(32, 32), metadata={"axes": "ZYX"})
        writer.write(noisy(np.stack([GREY[::2, ::2]] * 2)), subfiletype=1, tile=(32, 32))
        writer.write(noisy(photo(40, 50)), photometric="rgb")
    cli("a.ome.tif")
    with tifffile.TiffFile("a_denoised.ome.tif") as result:
        layers = [layer.asarray() for series in result.series for layer in series.levels]
    for layer, clean in zip(layers, (GREY, GREY[::2, ::2], photo(40, 50)), strict=True):
        assert gain(layer, noisy(clean), clean) > 2


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"compression": "zlib"}, {"metadata": None}])
def test_a_stack_cut_short_never_loses_frames_silently(cli, either_way, options):
    stack = noisy(np.stack([GREY[:20, :24]] * 6))
    tifffile.imwrite("whole.tif", stack, **options)
    content = Path("whole.tif").read_bytes()
    for length in range(1, len(content), 53):
        Path("cut.tif").write_bytes(content[:length])
        if cli("cut.tif", "-o", "out.tif", "--strength", 0, status=None).status == 0:
            np.testing.assert_array_equal(np.squeeze(frames_of("out.tif")), stack)
            Path("out.tif").unlink()
        assert not Path("out.tif").exists()


def test_missing_data_stays_missing(cli):
    image = noisy(GREY.astype("f4"))
    image[20:50, 30:] = -9999
    tifffile.imwrite("a.tif", image, extratags=[(42113, "s", 0, "-9999")])
    cli("a.tif")
    result, known = tifffile.imread("a_denoised.tif"), image != -9999
    assert (result[~known] == -9999).all() and gain(result[known], image[known], GREY[known]) > 4
