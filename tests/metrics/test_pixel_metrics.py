"""Pixel metrics against scikit-image and SciPy."""

import numpy as np
import pytest
import scipy.ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from inpaint_core.metrics import pixel_metrics
from tests.helpers import load_sample_images

TOLERANCE = 2e-5


@pytest.fixture(params=range(3))
def sample(request):
    """A prediction, its ground truth and the mask of the pixels that may differ."""
    ground_truth = load_sample_images(3, 100)[request.param]
    mask = np.random.default_rng(request.param).random((100, 100)) < 0.3
    return np.where(mask[..., None], np.roll(ground_truth, 3, 0), ground_truth), ground_truth, mask


def test_psnr_without_mask_matches_scikit_image(sample):
    prediction, ground_truth, _ = sample
    actual = pixel_metrics.compute_psnr(prediction, ground_truth)
    assert actual == pytest.approx(peak_signal_noise_ratio(ground_truth, prediction), TOLERANCE)


def test_psnr_with_mask_matches_scikit_image(sample):
    prediction, ground_truth, mask = sample
    expected = peak_signal_noise_ratio(ground_truth[mask], prediction[mask])
    assert pixel_metrics.compute_psnr(*sample) == pytest.approx(expected, TOLERANCE)


def test_psnr_of_equal_images_is_that_of_one_value_off_by_one():
    image = np.zeros((8, 8, 3), np.uint8)
    changed_image = image.copy()
    changed_image[0, 0, 0] = 1
    expected = peak_signal_noise_ratio(image, changed_image)
    assert pixel_metrics.compute_psnr(image, image) == pytest.approx(expected)


def test_l1_percent_matches_numpy(sample):
    prediction, ground_truth, _ = sample
    expected = 100 * np.abs(prediction / 255 - ground_truth / 255).mean()
    actual = pixel_metrics.compute_l1_percent(prediction, ground_truth)
    assert actual == pytest.approx(expected, TOLERANCE)


def test_gaussian_ssim_matches_scikit_image(sample):
    prediction, ground_truth, _ = sample
    lumas = [image @ [0.299, 0.587, 0.114] for image in (prediction, ground_truth)]
    expected = structural_similarity(
        *lumas, gaussian_weights=True, use_sample_covariance=False, data_range=255
    )
    actual = pixel_metrics.compute_gaussian_ssim(prediction, ground_truth)
    assert actual == pytest.approx(expected, TOLERANCE)


@pytest.mark.parametrize(("image_size", "window_size"), [(100, 51), (32, 31), (33, 33)])
def test_uniform_ssim_matches_scikit_image(sample, image_size, window_size):
    images = [image[:image_size, :image_size] for image in sample[:2]]
    expected = structural_similarity(*images, win_size=window_size, channel_axis=2)
    assert pixel_metrics.compute_uniform_ssim(*images) == pytest.approx(expected, TOLERANCE)


def test_fine_detail_measures_only_the_eroded_mask():
    image, mask = load_sample_images(1, 64)[0], np.zeros((64, 64), bool)
    mask[10:40, 20:50] = True
    high_pass = np.abs(image - scipy.ndimage.uniform_filter(image.astype(float), (3, 3, 1)))
    expected = high_pass[13:37, 23:47].mean()
    assert pixel_metrics.compute_fine_detail(image, mask) == pytest.approx(expected, 1e-5)
    assert pixel_metrics.compute_fine_detail(image * ~mask[..., None], mask) == 0
    assert pixel_metrics.compute_fine_detail(image, np.eye(64, dtype=bool)) == 0
