"""Pixel-space metrics of one image. Images are uint8 [height, width, 3], in RGB order."""

import functools
import math
from collections.abc import Callable

import cv2
import numpy as np

MAX_VALUE = 255
DETAIL_EROSION_RADIUS = 3  # excludes the mask's boundary, where a seam would count as detail
GAUSSIAN_WINDOW_SIZE, GAUSSIAN_SIGMA = 11, 1.5
UNIFORM_WINDOW_SIZE = 51


def compute_psnr(
    prediction: np.ndarray, ground_truth: np.ndarray, mask: np.ndarray | None = None
) -> float:
    """Computes the peak signal-to-noise ratio.

    Args:
        prediction: uint8 [height, width, 3].
        ground_truth: uint8 [height, width, 3].
        mask: Bool [height, width]. If given, only its pixels count (PEPSI's "local" PSNR).

    Returns:
        The PSNR in dB. The summed squared error is clamped to at least 1, so it is finite.
    """
    value_count = ground_truth.size if mask is None else 3 * np.count_nonzero(mask)
    uint8_mask = None if mask is None else mask.view(np.uint8)
    squared_error = cv2.norm(prediction, ground_truth, cv2.NORM_L2SQR, uint8_mask)
    return 10 * math.log10(MAX_VALUE**2 * value_count / max(squared_error, 1))


def compute_l1_percent(prediction: np.ndarray, ground_truth: np.ndarray) -> float:
    """Returns the mean absolute error of two uint8 images, as a percentage of 255."""
    return 100 * cv2.norm(prediction, ground_truth, cv2.NORM_L1) / (MAX_VALUE * ground_truth.size)


def compute_fine_detail(image: np.ndarray, mask: np.ndarray) -> float:
    """Computes the mean absolute difference between `image` and its 3x3 box blur, inside `mask`.

    To compare predictions with ground truths, divide the sums over all images: a smooth ground
    truth would dominate a mean of ratios.

    Args:
        image: uint8 [height, width, 3].
        mask: Bool [height, width]. It is first eroded by `DETAIL_EROSION_RADIUS` pixels.

    Returns:
        The difference in 8-bit levels, or 0 if the eroded mask is empty.
    """
    detail_map, interior = compute_detail_map(image, mask)
    return float(detail_map[interior].mean(dtype=np.float64)) if interior.any() else 0.0


def compute_detail_map(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the terms of `compute_fine_detail` for every pixel, and the eroded `mask`."""
    kernel = np.ones((3, 3), np.uint8)
    interior = cv2.erode(mask.view(np.uint8), kernel, iterations=DETAIL_EROSION_RADIUS) > 0
    values = image.astype(np.float32)
    return np.abs(values - cv2.blur(values, (3, 3))), interior


def compute_gaussian_ssim(prediction: np.ndarray, ground_truth: np.ndarray) -> float:
    """Computes Wang et al.'s SSIM: on luma, with an 11-pixel Gaussian window of σ = 1.5.

    Args:
        prediction: uint8 [height, width, 3], at least 11 pixels on each side.
        ground_truth: uint8 [height, width, 3].

    Returns:
        The mean SSIM, which is 1 for equal images.
    """
    x, y = (
        cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
        for image in (prediction, ground_truth)
    )
    blur = functools.partial(
        cv2.GaussianBlur, ksize=(GAUSSIAN_WINDOW_SIZE,) * 2, sigmaX=GAUSSIAN_SIGMA
    )
    return _compute_ssim(x, y, blur, GAUSSIAN_WINDOW_SIZE, bessel_correction=1.0)


def compute_uniform_ssim(prediction: np.ndarray, ground_truth: np.ndarray) -> float:
    """Computes StructureFlow's SSIM: on RGB, with a uniform 51-pixel window and sample covariances.

    Args:
        prediction: uint8 [height, width, 3]. Under 51 pixels, the largest odd window is used.
        ground_truth: uint8 [height, width, 3].

    Returns:
        The mean SSIM, which is 1 for equal images.
    """
    window_size = min(UNIFORM_WINDOW_SIZE, (min(ground_truth.shape[:2]) - 1) | 1)
    x, y = prediction.astype(np.float32), ground_truth.astype(np.float32)
    blur = functools.partial(cv2.blur, ksize=(window_size, window_size))
    return _compute_ssim(x, y, blur, window_size, window_size**2 / (window_size**2 - 1))


def _compute_ssim(
    x: np.ndarray,
    y: np.ndarray,
    blur: Callable[[np.ndarray], np.ndarray],
    window_size: int,
    bessel_correction: float,
) -> float:
    """Averages SSIM over the windows that lie entirely inside the image."""
    valid_region = (slice(window_size // 2, -(window_size // 2)),) * 2
    mean_x, mean_y, mean_of_squares, mean_of_products = (
        blur(values)[valid_region] for values in (x, y, x * x + y * y, x * y)
    )
    product_of_means, squared_means = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variance_sum = mean_of_products - product_of_means, mean_of_squares - squared_means
    c1, c2 = (0.01 * MAX_VALUE) ** 2, (0.03 * MAX_VALUE) ** 2 / bessel_correction
    luminance = (2 * product_of_means + c1) / (squared_means + c1)
    contrast_structure = (2 * covariance + c2) / (variance_sum + c2)
    return float(np.mean(luminance * contrast_structure, dtype=np.float64))
