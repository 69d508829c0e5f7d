import numpy as np
import pytest
import tifffile
from helpers import noisy, photo, psnr, save
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from denoisecli.frames import plain_frame
from denoisecli.regions import region_masks
from denoisecli.score import compare


@pytest.mark.parametrize("shape", [(11, 11), (58, 43), (59, 75), (200, 190)])
@pytest.mark.parametrize(
    "dtype, scale, offset, peak",
    [("u1", 1, 0, 255), ("u2", 257, 0, 65535), ("f4", 1 / 255, 0, 1), ("u2", 3, 32900, 765)],
)
def test_metrics_agree_with_scikit_image(shape, dtype, scale, offset, peak):
    clean = (photo(*shape) * float(scale) + offset).astype(dtype)
    image = noisy(clean, 12 * scale)
    scores = compare([plain_frame(image)], [plain_frame(clean)], peak)
    convention = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(clean, image, data_range=peak), abs=1e-4)
    assert scores["ssim"] == pytest.approx(structural_similarity(clean, image, data_range=peak, **convention), abs=2e-5)


def test_files_pair_across_extensions_and_suffixes(cli):
    pairs = {
        "a_noisy.png": "a_gt.tif",
        "b_real.PNG": "b_mean.bmp",
        "sub/c_denoised.png": "sub/c.png",
        "0001_NOISY_SRGB_010.png": "0001_GT_SRGB_010.png",
    }
    for index, (image, reference) in enumerate(pairs.items()):
        save(f"A/{image}", np.full((12, 12), 10 * index + 1, np.uint8))
        save(f"B/{reference}", np.full((12, 12), 10 * index, np.uint8))
    assert cli("score", "A", "B", "--json").json["mean"]["psnr"] == pytest.approx(20 * np.log10(255))
    for name in ("A/lonely.png", "B/spare.png", "A/twin.png", "B/twin_gt.png", "B/twin_clean.png", "A/big.png"):
        save(name, photo())
    save("B/big.png", photo(20, 30))
    errors = cli("score", "A", "B", status=1).err
    for cause in ("lonely.png: has no partner", "spare.png: has no partner", "twin.png: could pair", "is 30×20×3"):
        assert cause in errors


def test_identical_images_have_a_null_psnr(cli):
    save("a.png", photo(3, 5))
    assert cli("score", "a.png", "a.png", "--json").json["mean"] == {"psnr": None, "ssim": pytest.approx(1)}


def test_stacks_depths_and_ranges(cli):
    clean = np.stack([photo()[..., 0]] * 5)
    image = noisy(clean)
    for name, pixels in {
        "a": image,
        "b": clean,
        "deep": clean.astype("u2") * 257,
        "wide": clean * np.float32(40),
    }.items():
        tifffile.imwrite(f"{name}.tif", pixels)
    tifffile.imwrite("noisy-wide.tif", image * np.float32(40))
    for arguments, peak, said in [
        ("a.tif b.tif", 255, 255),
        ("a.tif deep.tif", 255, 65535),
        ("a.tif b.tif --data-range 100", 100, 100),
        ("noisy-wide.tif wide.tif", int(np.ptp(clean)), 40 * int(np.ptp(clean))),
    ]:
        outcome = cli("score", *arguments.split(), "--json")
        assert outcome.json["mean"]["psnr"] == pytest.approx(psnr(image, clean, peak), abs=1e-3)
        assert f"data range {said}" in outcome.err


def test_a_model_adds_the_score_after_denoising_by_region(cli):
    save("a.png", noisy(photo(), 10))
    save("b.png", photo())
    row = cli("score", "a.png", "b.png", "--model", "addunet-camera", "--regions", "--json").json["images"][0]
    assert row["psnr"] > row["psnr_before"] + 4 and row["rmse_flat_before"] == pytest.approx(10, abs=0.4)
    assert row["rmse_flat"] < min(row["rmse_edge"], row["rmse_textured"])


def test_regions_are_what_they_are_called():
    picture = np.zeros((60, 90))
    picture[:, 30:] = 0.5
    picture[:, 60:] = np.random.default_rng(0).random((60, 30))
    masks = region_masks(picture)
    assert masks["flat"][:, :20].all() and masks["edge"][:, 28:32].all() and masks["textured"][:, 66:].mean() > 0.95
    assert (sum(mask.astype(int) for mask in masks.values()) == 1).all()
