"""The protocol of an evaluation, and its samples with random masks."""

import dataclasses
import functools
import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import create_rng, iterate_center_crops
from inpaint_core.errors import UserError
from inpaint_core.masks import generators
from inpaint_core.storage.atomic import write_atomically

INPUT_SUBDIRECTORIES = ("images", "masks")
MIN_IMAGE_SIZE = 32  # LPIPS downsamples by 16


@dataclasses.dataclass(frozen=True)
class EvaluationProtocol:
    """The settings that determine the samples. The field names are keys of the JSON report.

    Attributes:
        data: An image directory, a text file of paths, or `tfds:NAME:SPLIT`.
        masks: A mask generator's name, or a directory of mask files.
        image_size: The height and width of each sample. None keeps each paired image's size.
        seed: The random seed of the masks.
        max_images: If set, only this many images are used, from the start of the dataset.
        pair_masks: Whether each image has the mask of the same name, instead of a random one.
        skip_unpaired: Whether a paired evaluation omits the images without a mask.
        invert_mask: Whether black or transparent is the hole in the paired masks.
        allow_large_mask: Whether to accept a paired mask that looks inverted.
    """

    data: str
    masks: str
    image_size: int | None
    seed: int = 0
    max_images: int | None = None
    pair_masks: bool = False
    skip_unpaired: bool = False
    invert_mask: bool = False
    allow_large_mask: bool = False

    def __post_init__(self) -> None:
        for name in ("skip_unpaired", "invert_mask", "allow_large_mask"):
            if getattr(self, name) and not self.pair_masks:
                raise UserError(f"`{name}=True` requires `pair_masks=True`.")

    @property
    def is_grouped_by_ratio(self) -> bool:
        """Whether samples are grouped by mask ratio, as in the two-stream paper's Table 1."""
        is_directory = not generators.parse_mask_kinds(self.masks)
        return not self.pair_masks and (self.masks == "by_ratio" or is_directory)

    @property
    def samples_per_image(self) -> int:
        """The number of masks that are generated for each image."""
        return len(generators.MASK_RATIO_BINS) if self.masks == "by_ratio" else 1


@dataclasses.dataclass(frozen=True)
class EvaluationSample:
    """One image with one mask.

    Attributes:
        image_index: The image's index in the dataset.
        group: The table row that the sample counts toward: a mask type or a mask ratio bin.
        ground_truth: uint8 [height, width, 3].
        mask: Bool [height, width], true in the hole.
    """

    image_index: int
    group: str
    ground_truth: np.ndarray
    mask: np.ndarray

    @functools.cached_property
    def masked_image(self) -> np.ndarray:
        """The input of every method: `ground_truth` with the masked pixels set to white."""
        return self.ground_truth | (self.mask[..., None] * np.uint8(255))

    @functools.cached_property
    def name(self) -> str:
        """The file stem. Its checksum keeps results for other inputs from matching it."""
        return f"{self.image_index:06d}-{zlib.crc32(self.masked_image.tobytes()):08x}"

    def save_inputs(self, output_directory: Path) -> None:
        """Writes `images/NAME.png` and `masks/NAME.png` under `output_directory`."""
        images = self.masked_image, self.mask * np.uint8(255)
        for subdirectory, image in zip(INPUT_SUBDIRECTORIES, images, strict=True):
            path = output_directory / subdirectory / f"{self.name}.png"
            with write_atomically(path) as temporary_path:
                Image.fromarray(image).save(temporary_path, compress_level=2)


class RandomSamples:
    """Center crops, with masks that depend only on the seed and the image index.

    Each image yields `protocol.samples_per_image` consecutive samples, except for empty masks.
    The length is therefore an upper bound.
    """

    def __init__(self, protocol: EvaluationProtocol) -> None:
        if protocol.image_size is None:
            raise UserError("`image_size` is required without `pair_masks=True`, got None.")
        self._protocol, self._image_size = protocol, protocol.image_size
        self.dataset = open_dataset(protocol.data)
        self._mask_generators = _create_mask_generators(protocol.masks)

    def __len__(self) -> int:
        image_count = min(len(self.dataset), self._protocol.max_images or len(self.dataset))
        return image_count * self._protocol.samples_per_image

    def __iter__(self) -> Iterator[EvaluationSample]:
        protocol = self._protocol
        crops = iterate_center_crops(self.dataset, self._image_size)
        for image_index, ground_truth in itertools.islice(crops, protocol.max_images):
            for mask_index, generate_mask in enumerate(self._mask_generators):
                rng = create_rng(protocol.seed, "evaluation", image_index, mask_index)
                mask = generate_mask(rng, self._image_size)
                if mask.any():
                    is_binned = protocol.is_grouped_by_ratio
                    group = _format_ratio_bin(mask) if is_binned else protocol.masks
                    yield EvaluationSample(image_index, group, ground_truth, mask)

    @property
    def metadata(self) -> dict[str, Any]:
        """Fields for the JSON report's `protocol`. They are complete after the iteration."""
        return {"unreadable_images": len(self.dataset.unreadable)}


def _create_mask_generators(masks: str) -> list[generators.MaskGenerator]:
    if masks != "by_ratio":
        return [generators.create_mask_generator(masks)]
    return [
        functools.partial(generators.generate_mask_with_ratio, *ratio_bin)
        for ratio_bin in generators.MASK_RATIO_BINS
    ]


def _format_ratio_bin(mask: np.ndarray) -> str:
    bin_index = min(10 * int(np.count_nonzero(mask)) // mask.size, 9)
    return f"{10 * bin_index}-{10 * bin_index + 10}%"
