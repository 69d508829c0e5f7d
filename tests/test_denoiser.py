import numpy as np
import pytest
import torch
from helpers import MODELS, denoiser, gain, noisy, photo, psnr
from PIL import Image, ImageDraw

from denoisecli import DenoiseError, Denoiser
from denoisecli.engines.eager import EagerEngine
from denoisecli.frames import plain_frame
from denoisecli.settings import Treatment

DTYPES = [bool, "u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4", ">f4", "f8"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("channels", [np.s_[:], 1])
def test_every_model_cleans_colour_and_grey(name, channels):
    clean = photo(128, 128)[..., channels]
    assert gain(denoiser(name)(noisy(clean)), noisy(clean), clean) > 4


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (2, 9), (3, 700, 1), (129, 5, 4), (17, 31, 2), (9, 9, 6)])
def test_any_size_comes_back_as_it_came(name, shape):
    image = noisy(np.full(shape, 128, np.uint8))
    result = denoiser(name)(image)
    assert (result.shape, result.dtype) == (shape, image.dtype)
    assert abs(result.mean() - image.mean()) < 12


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_dtype_is_cleaned_in_its_own_units(dtype):
    clean = photo()[..., 1] // 3 + 20
    image = noisy(clean, 6).clip(0, 127).astype(dtype)
    result = denoiser("addunet-camera")(image)
    assert result.dtype == image.dtype
    assert (result == image).all() if dtype is bool else gain(result, image, clean) > 2
    assert (denoiser("addunet-camera")(image, strength=0) == image).all()


@pytest.mark.parametrize("name", ["addunet-camera", "addunet-gauss"])
def test_range_and_offset_do_not_matter(name):
    clean = photo(192, 192)[..., 1] * 0.7 + 40
    image = noisy(clean.astype(np.uint8), 12)
    gains = [
        gain((denoiser(name)((image * scale + offset).astype(dtype)).astype(float) - offset) / scale, image, clean)
        for scale, offset, dtype in [
            (1, 0, "u1"),
            (3.0, 32900, "u2"),
            (4e-6, 0, "f4"),
            (400.0, -3e4, "f8"),
            (257.0, 0, "u2"),
        ]
    ]
    assert min(gains) > 4 and np.ptp(gains) < 0.3


def test_a_dim_frame_that_is_mostly_noise_gains_the_same_at_any_depth():
    clean = photo(192, 192)[..., 1] // 6 + 15
    image, model = noisy(clean, 14), denoiser("addunet-camera")
    results = [
        model(image),
        (model(image.astype("u2") * 3 + 32900) - 32900.0) / 3,
        model(image * np.float32(1e-5)) * 1e5,
    ]
    gains = [gain(result, image, clean) for result in results]
    assert min(gains) > 10 and np.ptp(gains) < 0.3


def test_loud_grey_noise_that_neighbours_share_is_not_taken_for_texture():
    clean = np.array(Image.fromarray(photo(32, 32)[..., 1]).resize((256, 256), Image.Resampling.BICUBIC)) // 4 + 40
    coarse = Image.fromarray(np.random.default_rng(0).normal(0, 20, (128, 128)).astype(np.float32))
    image = np.rint(clean + np.array(coarse.resize((256, 256), Image.Resampling.BILINEAR))).clip(0, 255).astype("u1")
    assert gain(denoiser("addunet-camera")(image), image, clean) > 8


def test_a_hot_pixel_does_not_set_the_scale():
    clean = photo()[..., 1].astype(np.uint16) + 100
    image = noisy(clean, 15)
    image[40, 40] = clean[40, 40] = 60028
    assert gain(denoiser("addunet-camera")(image), image, clean) > 4


def test_a_padded_border_does_not_set_the_scale():
    clean = photo()[..., 1].astype(np.uint16) + 33000
    image = np.pad(noisy(clean, 15), 24)
    assert gain(denoiser("addunet-camera")(image)[24:-24, 24:-24], image[24:-24, 24:-24], clean) > 4


def test_twelve_bits_in_sixteen_stay_within_twelve():
    image = noisy(photo()[..., 1].astype(np.uint16) * 22, 300).clip(0, 4095)
    assert denoiser("addunet-camera")(image).max() == 4095


def test_floats_are_not_clipped():
    clean = np.linspace(-0.4, 1.4, 128, dtype=np.float32)[None].repeat(64, 0)
    result = denoiser("addunet-gauss")(noisy(clean, 0.02), sigma=5)
    assert result.min() < -0.35 and result.max() > 1.35


def test_nan_and_infinity_stay_and_do_not_spread():
    clean = photo().astype(np.float32) / 255
    image = noisy(clean, 0.08)
    image[10, 10], image[30:50, 30:50, 0], image[70, 5, 2] = np.nan, np.inf, -np.inf
    result, finite = denoiser("addunet-camera")(image), np.isfinite(image)
    np.testing.assert_array_equal(result[~finite], image[~finite])
    assert gain(result[finite], image[finite], clean[finite]) > 4
    assert np.isnan(denoiser("addunet-camera")(np.full((9, 9), np.nan))).all()


@pytest.mark.parametrize("name", ["addunet-camera", "utdpfc-sidd"])
def test_hidden_pixels_do_not_bleed(name):
    first = np.dstack([noisy(photo()), np.full((96, 112), 200, np.uint8)])
    first[20:60, 30:, 3] = 0
    second = first.copy()
    second[20:60, 30:, :3] = (255, 0, 255)
    results, shown = [denoiser(name)(image) for image in (first, second)], first[..., 3] > 0
    assert (results[0][shown] == results[1][shown]).all()
    assert (results[1][~shown] == second[~shown]).all() and (results[0][..., 3] == first[..., 3]).all()


def test_grey_stored_as_rgb_stays_grey():
    grey = noisy(photo()[..., 1])
    assert (denoiser("addunet-camera")(np.dstack([grey] * 3)) == denoiser("addunet-camera")(grey)[..., None]).all()


def test_small_frames_in_batches_come_out_as_they_would_singly():
    stack = noisy(photo(190, 190).reshape(10, 19, 10, 19, 3).transpose(0, 2, 4, 1, 3).reshape(100, 3, 19, 19))
    together, singly = (denoiser("addunet-camera", precision="fp32", tile=t)(stack, axes="TCYX") for t in (None, 16))
    assert np.abs(together.astype(int) - singly).max() <= 1 < np.abs(together.astype(int) - stack).mean()


def test_strength_keeps_a_share_of_the_change():
    image = noisy(photo().astype(np.float32) / 255, 0.1)
    half, full = (denoiser("addunet-gauss")(image, 25, strength) for strength in (0.5, 1))
    np.testing.assert_allclose(half, (image + full) / 2, atol=1e-6)


@pytest.mark.parametrize("sigma", [15, 25, 50])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_sigma_auto_is_as_good_as_the_true_sigma(sigma, dtype):
    peak = 255 if dtype is np.uint8 else 1
    clean = (photo(200, 190) / 255 * peak).astype(dtype)
    image, model = noisy(clean, sigma / 255 * peak), denoiser("addunet-gauss")
    assert psnr(model(image, "auto"), clean, peak) > psnr(model(image, sigma), clean, peak) - 0.1


def test_sigma_means_the_same_at_every_depth():
    image, model = noisy(photo()), denoiser("addunet-gauss")
    assert psnr(model(image.astype(np.uint16) * 257, 20) / 257, model(image, 20)) > 48


def test_a_sigma_far_from_the_noise_is_questioned():
    with pytest.warns(UserWarning, match="try sigma auto"):
        denoiser("addunet-gauss")(noisy(photo().astype(np.uint16) + 100), sigma=25)


def patterns():
    text = Image.new("L", (128, 96), 255)
    ImageDraw.Draw(text).multiline_text((4, 4), "The quick brown fox\njumps over the\nlazy dog", 0, font_size=13)
    stars = np.zeros((96, 128), np.uint8)
    stars.flat[::397] = np.linspace(40, 255, len(stars.flat[::397]))
    stripes = np.tile(np.array([0, 0, 0, 128, 255, 255, 255, 128], np.uint8), (96, 16))
    blocks = np.kron(np.random.default_rng(0).integers(2, size=(3, 4, 3)) * 255, np.ones((32, 32, 1))).astype(np.uint8)
    return {"text": np.array(text), "stars": stars, "stripes": stripes, "saturated": blocks}


def test_sigma_auto_does_not_take_text_on_white_paper_for_noise():
    clean, model = patterns()["text"], denoiser("addunet-gauss")
    assert psnr(model(noisy(clean, 15), "auto"), clean) > psnr(model(noisy(clean, 15), 15), clean) - 0.5


@pytest.mark.parametrize("name", MODELS)
def test_noise_free_patterns_get_nothing_invented_at_any_precision(name):
    for precision in denoiser(name).engine.precisions:
        model = denoiser(name, precision=precision)
        for value in (0, 1, 128, 255):
            assert (model(np.full((40, 40, 3), value, np.uint8)) == value).all()
        for kind, image in patterns().items():
            assert psnr(model(image), image) > 45, (kind, precision)


@pytest.mark.parametrize("name", MODELS)
def test_noisy_patterns_get_cleaner_at_any_precision(name):
    for precision in denoiser(name).engine.precisions:
        for kind, clean in patterns().items():
            image = noisy(clean, 15)
            assert gain(denoiser(name, precision=precision)(image), image, clean) > 0, (kind, precision)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("sigma", [1, 4, 25])
def test_automatic_precision_costs_almost_nothing(name, sigma):
    clean = photo(192, 192)[..., 1 if "flat" in name else np.s_[:]]
    image = noisy(clean, sigma)
    assert psnr(denoiser(name)(image), clean) > psnr(denoiser(name, precision="fp32")(image), clean) - 0.05


@pytest.mark.parametrize("name", ["addunet-camera", "addunet-gauss"])
@pytest.mark.parametrize("low, high, least_gain", [(2000, 63000, -0.2), (30000, 32000, 6), (30000, 30080, 6)])
def test_a_sixteen_bit_gradient_shows_no_reduced_precision(name, low, high, least_gain):
    clean = np.linspace(low, high, 640)[None].repeat(96, 0)
    image = noisy(np.rint(clean).astype(np.uint16), 4)
    result = denoiser(name)(image)
    assert psnr(result, clean) > psnr(denoiser(name, precision="fp32")(image), clean) - 0.1
    assert gain(result, image, clean) > least_gain
    assert np.abs((result - clean).mean(0))[8:-8].max() < 4


@pytest.mark.parametrize("name", MODELS)
def test_torch_and_the_exported_graph_agree(name):
    model = denoiser(name, precision="fp32")
    tile = noisy(photo(128, 128)).astype(np.float32)[None, ..., : model.model.contract.channels] / 255 - 0.5
    guide = model.plan([plain_frame(tile[0] + 0.5)], Treatment()).all_parts[0].survey.guide
    eager, expected = EagerEngine(model.model, "cpu", 1), model.engine.run(tile, guide, "fp32")
    np.testing.assert_allclose(eager.run(tile, guide, "fp32"), expected, atol=1e-4)
    assert psnr(eager.run(tile, guide, eager.precisions[0]), expected, 1) > 45


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", MODELS)
def test_cuda_agrees_with_the_cpu(name):
    image = noisy(np.tile(photo(), (4, 4, 1)))
    assert psnr(Denoiser(name, device="cuda", tile=128)(image), denoiser(name, tile=128)(image)) > 45


def test_mistakes_are_named():
    model = denoiser("addunet-gauss")
    for call, cause in [
        (lambda: Denoiser(device="cuda:63"), "cuda:63 is not available"),
        (lambda: Denoiser("addunet-gaus"), "addunet-gauss"),
        (lambda: model(np.zeros((2, 3, 8, 8))), "name its axes"),
        (lambda: model(np.zeros((8, 8)), axes="ZYX"), "do not fit"),
        (lambda: model(np.zeros((0, 8))), "no pixels"),
        (lambda: model(np.zeros((8, 8), complex)), "not an image"),
        (lambda: model(np.zeros((8, 8)), sigma=float("nan")), "sigma"),
        (lambda: model(np.zeros((8, 8)), strength=2), "strength"),
    ]:
        with pytest.raises(DenoiseError, match=cause):
            call()


def test_narrow_kernels_keep_their_sums_and_cannot_overflow():
    pytest.importorskip("denoisecli.engines.graph")
    from denoisecli.engines.quantise import _rounded

    kernel = np.random.default_rng(0).uniform(-63, 63, (32, 32, 3, 3)).astype(np.float32)
    rounded = _rounded(kernel)
    assert (rounded % 1 == 0).all() and np.abs(rounded - kernel).max() <= 1
    assert np.abs((rounded - kernel).sum((2, 3))).max() < 0.501 and 2 * 255 * np.abs(rounded).max() < 2**15
