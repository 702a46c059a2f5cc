"""Evaluation samples from a directory in which each image has a mask of the same name."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from inpaint_core.data.datasets import ImageDataset
from inpaint_core.data.examples import crop_square
from inpaint_core.errors import UserError, format_truncated_list
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.masks.generators import parse_mask_kinds
from inpaint_core.masks.preprocessing import prepare_mask, resize_mask
from inpaint_tf.evaluation.samples import MIN_IMAGE_SIZE, EvaluationProtocol, EvaluationSample
from inpaint_tf.files.jobs import index_masks, list_pairs, select_masks
from inpaint_tf.files.mask_input import read_inpaint_mask
from inpaint_tf.inpaint_options import InpaintOptions

PAIRED_GROUP = "paired"

logger = logging.getLogger(__name__)


class PairedSamples:
    """One sample per image, with the mask that `inpaint` would use for it.

    Args:
        protocol: Its `data` and `masks` must be directories.

    Raises:
        UserError: If a pair is invalid. Every pair is decoded here, before any slow inpainting.
    """

    def __init__(self, protocol: EvaluationProtocol) -> None:
        self._protocol = protocol
        directory = _resolve_directory("data", protocol.data)
        self._mask_paths, self._unpaired_count = _find_mask_paths(directory, protocol)
        names = list(self._mask_paths)
        self._dataset = ImageDataset.from_names(
            protocol.data, names, lambda index: directory / names[index]
        )
        self._dataset.read_first_valid(read_rgb)  # raises if no image is readable
        samples = filter(None, map(self._read_sample, range(len(names))))
        self._indices = [s.image_index for s in itertools.islice(samples, protocol.max_images)]

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[EvaluationSample]:
        return filter(None, map(self._read_sample, self._indices))

    @property
    def metadata(self) -> dict[str, Any]:
        """Fields for the JSON report's `protocol`."""
        names = {index: self._dataset.get_name(index) for index in self._indices}
        return {
            "unreadable_images": len(self._dataset.unreadable),
            "unpaired_images": self._unpaired_count,
            "pairs": [
                {"position": index, "image": name, "mask": str(self._mask_paths[name])}
                for index, name in names.items()
            ],
        }

    def _read_sample(self, index: int) -> EvaluationSample | None:
        """Returns None, with a warning, if the image is unreadable or the mask is empty."""
        if (image := self._dataset.read(index, read_rgb)) is None:
            return None
        name, (height, width) = self._dataset.get_name(index), image.shape[:2]
        mask = self._read_mask(name, height, width)
        if size := self._protocol.image_size:
            mask_crop = crop_square(mask.view(np.uint8), min(height, width))  # not resampled
            image, mask = crop_square(image, size), resize_mask(mask_crop > 0, size, size)
        elif min(height, width) < MIN_IMAGE_SIZE:
            raise UserError(
                f"Each side of {name} must be >= {MIN_IMAGE_SIZE} pixels, got {width}x{height}: "
                "remove it from `data`, or pass `image_size`."
            )
        if not mask.any():
            region = "center crop" if size else "image"
            logger.warning("Skipping %s: its mask has no white pixel in the %s.", name, region)
            return None
        # A rotated image is a strided view, which OpenCV would copy on every call.
        return EvaluationSample(index, PAIRED_GROUP, *map(np.ascontiguousarray, (image, mask)))

    def _read_mask(self, name: str, height: int, width: int) -> np.ndarray:
        path = self._mask_paths[name]
        invert_mask, allow_large_mask = self._protocol.invert_mask, self._protocol.allow_large_mask
        mask = read_inpaint_mask(
            path, InpaintOptions(invert_mask=invert_mask, allow_large_mask=allow_large_mask)
        )
        try:
            return prepare_mask(
                mask, height, width, invert_mask=invert_mask, allow_large_mask=allow_large_mask
            )
        except UserError as error:
            raise UserError(f"Cannot use {path} for {name}. {error}") from error


def warn_about_matching_names(dataset: ImageDataset, masks: str) -> None:
    """Warns if masks that are about to be drawn at random are named like images of `dataset`.

    Matching names do not imply pairs: public mask sets and image sets are both numbered from 0.
    """
    directory = Path(dataset.label)
    if parse_mask_kinds(masks) or not directory.is_dir():
        return
    masks_by_key = index_masks(Path(masks).expanduser())
    if count := sum(bool(select_masks(masks_by_key, n, directory / n)) for n in dataset.names):
        logger.warning(
            "%d of %d images have a mask of the same name in `masks=%s`, but masks are drawn at "
            "random: pass `pair_masks=True` to pair them, or `pair_masks=False` to confirm.",
            count,
            len(dataset),
            masks,
        )


def _resolve_directory(parameter: str, value: str) -> Path:
    if not (directory := Path(value).expanduser()).is_dir():
        raise UserError(f"`{parameter}` must be a directory with `pair_masks=True`, got {value!r}.")
    return directory


def _find_mask_paths(directory: Path, protocol: EvaluationProtocol) -> tuple[dict[str, Path], int]:
    """Returns the mask of each paired image by the image's name, and the count of other images."""
    masks_by_name, errors = list_pairs(directory, _resolve_directory("masks", protocol.masks))
    if errors:
        raise UserError(errors[0])
    for name, masks in masks_by_name.items():
        if masks and len(masks) > 1:
            paths = format_truncated_list(list(map(str, masks)))
            raise UserError(f"Several masks in `masks` match {name} ({paths}): keep one.")
    mask_paths = {name: masks[0] for name, masks in masks_by_name.items() if masks}
    if unpaired_names := [name for name in masks_by_name if name not in mask_paths]:
        message = (
            f"{len(unpaired_names)} of {len(masks_by_name)} images have no mask named NAME or "
            f"NAME_mask in `masks={protocol.masks}` ({format_truncated_list(unpaired_names, 3)})"
        )
        if not mask_paths:
            raise UserError(f"{message}: rename the masks, or omit `pair_masks`.")
        if not protocol.skip_unpaired:
            raise UserError(f"{message}: add their masks, or pass `skip_unpaired=True`.")
        logger.warning("%s: skipping them.", message)
    return mask_paths, len(unpaired_names)
