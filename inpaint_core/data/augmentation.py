"""Strong augmentation, which compensates for a dataset of only thousands of images.

Images are uint8 RGB [height, width, 3].
"""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np

MAX_ZOOM = 4  # the smallest crop is a quarter of the shorter side
MAX_LOG_STRETCH = 0.15
UNSCALED_PROBABILITY = 0.15  # the pipeline also runs the network on unscaled windows
SYNTHETIC_PROBABILITY = 0.1
ROTATION_PROBABILITY = 0.1
GRAYSCALE_PROBABILITY = 0.04


def sample_augmented_image(
    image: np.ndarray, read_other_image: Callable[[], np.ndarray], size: int, rng: Random
) -> np.ndarray:
    """Samples a crop with a random scale, aspect ratio, orientation and color transform.

    Args:
        image: The source image.
        read_other_image: Returns a random image, for the synthetic patterns.
        size: The output's side length.
        rng: The source of randomness.

    Returns:
        uint8 [size, size, 3].
    """
    image = _sample_crop(image, size, rng)
    if rng.random() < SYNTHETIC_PROBABILITY:  # small datasets have few straight edges and repeats
        if rng.random() < 0.5:
            shading = _sample_crop(read_other_image(), size, rng)
            image = cv2.addWeighted(_tile_in_perspective(image, rng), 0.8, shading, 0.2, 0)
        image = _draw_bars(image, _sample_crop(read_other_image(), size, rng), rng)
    if rng.random() < ROTATION_PROBABILITY:
        image = cv2.rotate(image, rng.randrange(3))
    return _jitter_colors(image, rng)


def _sample_crop(image: np.ndarray, size: int, rng: Random) -> np.ndarray:
    """The scale is log-uniform between the source's resolution and its whole shorter side."""
    height, width = image.shape[:2]
    max_size = min(height, width)
    min_size = max(min(size, 0.8 * max_size), max_size / MAX_ZOOM)
    crop_size = min_size * (max_size / min_size) ** rng.random()
    stretch = math.exp(rng.uniform(-MAX_LOG_STRETCH, MAX_LOG_STRETCH))
    if rng.random() < UNSCALED_PROBABILITY and min_size == size:
        crop_size, stretch = size, 1
    crop_height = min(math.ceil(crop_size * stretch), height)
    crop_width = min(math.ceil(crop_size / stretch), width)
    top, left = rng.randint(0, height - crop_height), rng.randint(0, width - crop_width)
    crop = image[top : top + crop_height, left : left + crop_width]
    # Near a scale of 1, area averaging would blur more than bicubic interpolation aliases.
    interpolation = cv2.INTER_AREA if min(crop.shape[:2]) > 1.3 * size else cv2.INTER_CUBIC
    return cv2.resize(crop, (size, size), interpolation=interpolation)


def _tile_in_perspective(image: np.ndarray, rng: Random) -> np.ndarray:
    """Repeats a downscaled part of the square `image`, with grout lines, as on a facade."""
    size = len(image)
    height, width = (round(size * rng.uniform(0.25, 1)) for _ in range(2))
    tile_size = [round(size * rng.uniform(0.055, 0.35)) for _ in range(2)]
    tile = cv2.resize(image[:height, :width], tile_size, interpolation=cv2.INTER_AREA)
    for oriented_tile in (tile, tile.swapaxes(0, 1)):
        oriented_tile[: round(size * rng.uniform(0, 1 / 64))] = rng.randrange(256)
    corners = size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    offsets = np.array([rng.gauss(0, 0.085 * size) for _ in range(8)], np.float32).reshape(4, 2)
    homography = cv2.getPerspectiveTransform(corners + offsets, corners)
    return cv2.warpPerspective(
        tile, homography, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )


def _draw_bars(image: np.ndarray, texture: np.ndarray, rng: Random) -> np.ndarray:
    """Draws straight bars across the square `image`, in colors of `texture`, faintly textured."""
    size = len(image)
    for _ in range(rng.randint(1, 6)):
        center = np.array([rng.uniform(0, size), rng.uniform(0, size)])
        angle = rng.choice([0, math.pi / 2, rng.uniform(0, math.pi)]) + rng.gauss(0, 0.08)
        offset = 1.5 * size * np.array([math.cos(angle), math.sin(angle)])
        start, end = (tuple(map(int, point)) for point in (center - offset, center + offset))
        thickness = math.ceil(size / 128 * 60 ** rng.random())
        alpha = cv2.line(np.zeros((size, size), np.uint8), start, end, 255, thickness, cv2.LINE_AA)
        alpha = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.4, 1.0)).astype(np.float32) / 255
        color = np.full_like(texture, texture[rng.randrange(size), rng.randrange(size)])
        contrast = rng.uniform(0.05, 0.5)
        bar = cv2.addWeighted(texture, contrast, color, 1 - contrast, 0)
        image = cv2.blendLinear(bar, image, alpha, 1 - alpha)
    return image


def _jitter_colors(image: np.ndarray, rng: Random) -> np.ndarray:
    """Applies a random saturation, exposure, white balance and black level."""
    saturation = 0 if rng.random() < GRAYSCALE_PROBABILITY else rng.uniform(0.75, 1.5)
    gains = rng.uniform(0.8, 1.15) * np.array([[rng.uniform(0.95, 1.05)] for _ in range(3)])
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return cv2.transform(image, np.column_stack([matrix, np.full(3, rng.uniform(-12, 12))]))
