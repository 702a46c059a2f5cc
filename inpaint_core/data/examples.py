"""Square training examples with masks. Each depends only on the seed and its index."""

import functools
from collections.abc import Iterator
from random import Random

import cv2
import numpy as np

from inpaint_core.config import DataConfig
from inpaint_core.data import augmentation
from inpaint_core.data.datasets import ImageDataset
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.masks.generators import create_mask_generator


def create_rng(*key: object) -> Random:
    """Returns a random generator whose stream depends only on `key`, on every machine."""
    return Random(" ".join(map(str, key)))


def crop_square(
    image: np.ndarray, size: int, fraction: float = 1.0, y: float = 0.5, x: float = 0.5
) -> np.ndarray:
    """Crops a square and resizes it.

    Args:
        image: [height, width, channels].
        size: The output's side length.
        fraction: The crop's side length, as a fraction of the image's shorter side.
        y: The crop's vertical position, from 0 (top) to 1 (bottom).
        x: The crop's horizontal position, from 0 (left) to 1 (right).

    Returns:
        [size, size, channels].
    """
    height, width = image.shape[:2]
    crop_size = max(round(fraction * min(height, width)), 1)
    top, left = round(y * (height - crop_size)), round(x * (width - crop_size))
    crop = image[top : top + crop_size, left : left + crop_size]
    interpolation = cv2.INTER_AREA if crop_size > size else cv2.INTER_CUBIC
    return cv2.resize(crop, (size, size), interpolation=interpolation)


def iterate_center_crops(dataset: ImageDataset, size: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each readable image's index and center crop, as uint8 [size, size, 3].

    Raises:
        UserError: If no image is readable.
    """
    first_index, first_image = dataset.read_first_valid(read_rgb)
    yield first_index, crop_square(first_image, size)
    for index in range(first_index + 1, len(dataset)):
        if (image := dataset.read(index, read_rgb)) is not None:
            yield index, crop_square(image, size)


class TrainingExamples:
    """An infinite sequence with every image once per epoch, randomly cropped, flipped and masked.

    Args:
        dataset: The training images.
        config: The image size, the augmentation, the masks and the seed.
    """

    def __init__(self, dataset: ImageDataset, config: DataConfig) -> None:
        self.dataset, self.config = dataset, config
        self._generate_mask = create_mask_generator(config.masks)
        self._get_epoch_dataset = functools.lru_cache(maxsize=2)(self._shuffle_dataset)
        self[0]  # raises here, and not in a worker thread, if no image is readable

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns a uint8 image [size, size, 3] and a bool mask [size, size, 1]."""
        config, size = self.config, self.config.image_size
        rng = create_rng(config.seed, index)
        sample_image = self._sample_augmented if config.crop == "augmented" else self._sample_square
        image = sample_image(index, rng)
        if rng.random() < 0.5:
            image = cv2.flip(image, 1)
        if rng.random() < config.shuffle_colors:
            image = image[..., rng.sample(range(3), 3)]
        return image, self._generate_mask(rng, size)[..., None]

    def _sample_square(self, index: int, rng: Random) -> np.ndarray:
        # Drawn for center crops too, so that they have the same masks as random crops.
        fraction, y, x = rng.uniform(self.config.min_crop, 1), rng.random(), rng.random()
        if self.config.crop == "center":
            fraction, y, x = 1.0, 0.5, 0.5
        size = self.config.image_size
        return crop_square(self._read_image(index, round(size / fraction)), size, fraction, y, x)

    def _sample_augmented(self, index: int, rng: Random) -> np.ndarray:
        size, image_count = self.config.image_size, len(self.dataset)
        decoded_size, epoch_start = augmentation.MAX_ZOOM * size, index - index % image_count
        return augmentation.sample_augmented_image(
            self._read_image(index, decoded_size),
            lambda: self._read_image(epoch_start + rng.randrange(image_count), decoded_size),
            size,
            rng,
        )

    def _read_image(self, index: int, shortest_side: int) -> np.ndarray:
        epoch, index_in_epoch = divmod(index, len(self.dataset))
        _, image = self._get_epoch_dataset(epoch).read_first_valid(
            lambda file: read_rgb(file, shortest_side), start=index_in_epoch
        )
        return image

    def _shuffle_dataset(self, epoch: int) -> ImageDataset:
        # NumPy guarantees that this legacy stream never changes.
        rng = np.random.RandomState(create_rng(self.config.seed, "epoch", epoch).getrandbits(32))
        return self.dataset.select_subset(rng.permutation(len(self.dataset)))
