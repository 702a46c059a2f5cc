"""The benchmarks' images, which are uint8 [height, width, 3], and masks, bool [height, width]."""

import itertools

import cv2
import numpy as np

from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import create_rng, iterate_center_crops
from inpaint_core.masks.generators import generate_mask_with_ratio

IMAGE_SIZE = 256
ASPECT_RATIO = 1.5  # of the large images

Sample = tuple[np.ndarray, np.ndarray]  # an image and its mask


def load_samples(data: str, count: int) -> list[Sample]:
    """Loads square samples of `IMAGE_SIZE` pixels, each with its own brush mask over 15 to 25%.

    Args:
        data: The dataset. Its images are repeated if it has fewer than `count`.
        count: The number of samples.

    Returns:
        `count` pairs of an image and a mask.
    """
    crops = itertools.islice(iterate_center_crops(open_dataset(data), IMAGE_SIZE), count)
    masks = (
        generate_mask_with_ratio(0.15, 0.25, create_rng("", index), IMAGE_SIZE)
        for index in range(count)
    )
    return list(zip(itertools.cycle(image for _, image in crops), masks))


def convert_to_batch(*samples: Sample) -> Sample:
    """Stacks samples as uint8 [batch, height, width, 3] images and [..., 1] masks of 0 or 255."""
    images, masks = map(np.stack, zip(*samples, strict=True))
    return images, masks[..., None] * np.uint8(255)


def generate_photo_sample(data: str) -> Sample:
    """Returns an image that is 640 pixels wide, with `generate_disk_mask`'s object."""
    megapixels = 0.64**2 / ASPECT_RATIO
    return generate_large_image(data, megapixels), generate_disk_mask(megapixels)


def generate_large_image(data: str, megapixels: float) -> np.ndarray:
    """Upscales the first image of `data`, and adds noise so that it compresses realistically."""
    [(image, _)] = load_samples(data, 1)
    image = cv2.resize(image, _compute_shape(megapixels)[::-1])
    return cv2.add(image, np.random.default_rng(0).integers(12, size=image.shape, dtype=np.uint8))


def generate_disk_mask(megapixels: float) -> np.ndarray:
    """Returns a mask of one disk that covers a tenth of the image."""
    height, width = _compute_shape(megapixels)
    mask = np.zeros((height, width), np.uint8)
    return cv2.circle(mask, (2 * width // 3, height // 3), round(0.22 * height), 1, -1).view(bool)


def generate_disk_and_scratch_mask(megapixels: int) -> np.ndarray:
    """Returns `generate_disk_mask`'s mask with an 8-pixel line from corner to corner."""
    mask = generate_disk_mask(megapixels).view(np.uint8)
    return cv2.line(mask, (0, 0), mask.shape[::-1], 1, 8).view(bool)


def generate_spot_mask(megapixels: int, count: int, min_radius: int, max_radius: int) -> np.ndarray:
    """Returns a mask of `count` random disks with radii from `min_radius` to `max_radius`."""
    mask, rng = np.zeros(_compute_shape(megapixels), np.uint8), np.random.default_rng(count)
    centers = rng.integers(mask.shape, size=(count, 2)).tolist()
    radii = rng.integers(min_radius, max_radius, count, endpoint=True).tolist()
    for (y, x), radius in zip(centers, radii, strict=True):
        cv2.circle(mask, (x, y), radius, 1, -1)
    return mask.view(bool)


def generate_text_mask(megapixels: int) -> np.ndarray:
    """Returns a mask of text that is repeated every 200 by 700 pixels over the whole image."""
    height, width = _compute_shape(megapixels)
    mask = np.zeros((height, width), np.uint8)
    for y, x in itertools.product(range(140, height, 200), range(0, width, 700)):
        cv2.putText(mask, "Sample text", (x, y), cv2.FONT_HERSHEY_SIMPLEX, 3.5, 255, 8)
    return mask > 0


def _compute_shape(megapixels: float) -> tuple[int, int]:
    height, width = (1000 * (megapixels * ASPECT_RATIO**power) ** 0.5 for power in (-1, 1))
    return round(height), round(width)
