import numpy as np
import pytest
from helpers import denoiser, noisy, photo

from denoisecli import Denoiser
from denoisecli.errors import DeviceMemoryError
from denoisecli.tiling import blend_weights, halo_spans, overlapping_spans


def test_haloed_tiles_keep_each_pixel_once_and_far_from_inner_edges():
    rng = np.random.default_rng(0)
    for length, tile, halo, step in rng.integers((1, 16, 0, 1), (900, 300, 100, 17), (2000, 4)).tolist():
        spans = halo_spans(length, tile, halo, step)
        assert [pixel for span in spans for pixel in span.kept] == list(range(length))
        for span in spans:
            assert span.start % step == span.size % step == 0 and span.kept
            assert span.start == 0 or span.core.start >= halo
            assert span is spans[-1] or span.size - span.core.stop >= halo


def test_blending_gives_back_a_ramp():
    for length, tile in np.random.default_rng(0).integers((1, 16), (2000, 400), (300, 2)).tolist():
        spans = overlapping_spans(length, tile, tile // 8, 128)
        total = np.zeros(spans[-1].window.stop)
        for span, weights in zip(spans, blend_weights(spans), strict=True):
            total[span.window] += weights * np.arange(span.start, span.start + span.size)
        np.testing.assert_allclose(total[:length], np.arange(length), rtol=1e-5)


@pytest.mark.parametrize("name", ["addunet-camera", "addunet-gauss", "addunet-flat"])
def test_tiled_equals_untiled_in_float32(name):
    image = noisy(np.tile(photo(150, 171), (2, 2, 1)).astype(np.float32) / 255, 0.1)[:, :, : 1 if "flat" in name else 3]
    tiled, whole = (denoiser(name, precision="fp32", tile=tile)(image) for tile in (64, 4096))
    assert np.abs(tiled - whole).max() < 1e-4 < np.abs(whole - image).mean()


@pytest.mark.parametrize("name", ["addunet-camera", "addunet-gauss"])
def test_the_short_halo_of_reduced_precision_leaves_no_seam(name):
    image = noisy(photo(200, 190), 25)
    tiled, whole = (denoiser(name, tile=tile)(image).astype(int) for tile in (64, 4096))
    assert np.abs(tiled - whole).mean((0, 2)).max() < 0.5


def test_utdpfc_has_no_seam_on_a_gradient():
    clean = np.broadcast_to(np.linspace(60, 190, 400)[None, :, None], (400, 400, 3)).astype(np.float32) / 255
    error = 255 * (denoiser("utdpfc-sidd")(noisy(clean, 0.05)) - clean)
    for axis in (0, 1):
        steps = np.abs(np.diff(error, axis=axis)).mean((1 - axis, 2))[8:-8]
        assert steps.max() < 1.6 * np.median(steps)
        assert np.abs(np.diff(error.mean((1 - axis, 2))))[8:-8].max() < 0.7


def test_running_out_of_device_memory_retries_with_smaller_tiles(monkeypatch):
    model, image = Denoiser("addunet-flat", precision="fp32", device="cpu"), noisy(np.tile(photo()[..., 0], (2, 3)))
    run, expected = model.engine.run, model(image)

    def limited(most):
        def call(tiles, *rest):
            if tiles.size > most:
                raise DeviceMemoryError("out of memory")
            return run(tiles, *rest)

        return call

    monkeypatch.setattr(model.engine, "run", limited(200 * 200))
    assert np.abs(model(image).astype(int) - expected).max() <= 1
    monkeypatch.setattr(model.engine, "run", limited(0))
    with pytest.raises(DeviceMemoryError):
        model(image)
