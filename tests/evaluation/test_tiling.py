"""Tiled metrics equal the untiled ones, and their memory does not grow with the image."""

import tracemalloc

import cv2
import numpy as np
import pytest

from inpaint_core.metrics import pixel_metrics
from inpaint_tf.evaluation import networks, tiling
from inpaint_tf.evaluation.methods import Prediction
from inpaint_tf.evaluation.samples import EvaluationSample
from inpaint_tf.evaluation.scoring import SampleScorer


def create_sample(height, width):
    """Returns a noise sample whose holes cross tile and image borders, and a noise prediction."""
    rng = np.random.default_rng(0)
    ground_truth, noise = rng.integers(256, size=(2, height, width, 3), dtype=np.uint8)
    blocks = (rng.random((height // 9, width // 9)) < 0.6).view(np.uint8)
    mask = cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST) > 0
    image = np.where(mask[..., None], noise // 2, ground_truth)
    return EvaluationSample(0, "", ground_truth, mask), image


@pytest.mark.parametrize("shape", [(130, 200), (32, 153), (154, 41), (50, 50), (51, 128)])
def test_tiled_pixel_metrics_equal_untiled(shape, monkeypatch):
    monkeypatch.setattr(tiling, "TILE_SIZE", 64)
    sample, image = create_sample(*shape)
    [metrics] = SampleScorer()(sample, [Prediction(image)])
    expected = {
        "ssim": pixel_metrics.compute_gaussian_ssim(image, sample.ground_truth),
        "ssim_uniform": pixel_metrics.compute_uniform_ssim(image, sample.ground_truth),
        "result_detail": pixel_metrics.compute_fine_detail(image, sample.mask),
        "truth_detail": pixel_metrics.compute_fine_detail(sample.ground_truth, sample.mask),
    }
    assert {key: metrics.values[key] for key in expected} == pytest.approx(expected, rel=1e-6)


def test_pixel_metrics_allocate_less_than_one_float_image(monkeypatch):
    monkeypatch.setattr(tiling, "TILE_SIZE", 64)
    sample, image = create_sample(600, 800)
    tracemalloc.start()
    try:
        SampleScorer()(sample, [Prediction(image)])
        _, peak_byte_count = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_byte_count < 4 * image.size


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(37, 389), (389, 37)])
def test_tiled_lpips_equals_untiled_and_skips_unchanged_tiles(shape, monkeypatch):
    sample, image = create_sample(*shape)
    locally_changed_image = sample.ground_truth.copy()
    locally_changed_image[:24, :24] = 0
    lpips, predictions = networks.Lpips(), [image, locally_changed_image]
    expected = lpips(predictions, sample.ground_truth)  # one tile

    monkeypatch.setattr(tiling, "TILE_SIZE", 64)
    np.testing.assert_allclose(lpips(predictions, sample.ground_truth), expected, rtol=1e-5)

    extract_activations, input_lengths = lpips._extract_activations, []

    def record_length(images):
        input_lengths.append(max(images.shape))
        return extract_activations(images)

    monkeypatch.setattr(lpips, "_extract_activations", record_length)
    lpips([locally_changed_image], sample.ground_truth)
    assert input_lengths == [160, 160, 224, 224]  # both images, for two of seven tiles
