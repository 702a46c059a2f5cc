"""Opens a directory, a list file or a TFDS split as a dataset, and splits it for validation."""

import logging
import math
import os
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from inpaint_core.data.tfds_records import TFDS_PREFIX, open_records
from inpaint_core.errors import UserError, format_truncated_list
from inpaint_core.image_io.collection import ImageCollection
from inpaint_core.image_io.decoding import is_image_name, read_rgb

# Classification datasets put a class index after each path, which a CSV export may quote.
CLASS_LABEL_CHARACTERS = '0123456789-.",; \t'
MIN_VALIDATION_COUNT = 8

logger = logging.getLogger(__name__)


class ImageDataset(ImageCollection):
    """An image collection with a validation split that depends only on the images' names."""

    def select_validation_names(self, fraction: float, use_min_count: bool) -> set[str]:
        """Chooses the validation split: the names with the lowest hashes.

        Args:
            fraction: The approximate fraction of the dataset to select.
            use_min_count: Whether to select at least `MIN_VALIDATION_COUNT` names, or a fifth of
                the dataset if that is fewer, so that a small dataset gets stable metrics.

        Returns:
            The names, of which at least one is readable.
        """
        hashes = np.array([_hash_name(self.names[index]) for index in self.indices])
        order, unique_hashes = np.argsort(hashes, kind="stable"), np.unique(hashes)
        first_valid_rank, _ = self.select_subset(order).read_first_valid(read_rgb)
        last_rank = max(first_valid_rank, round(fraction * len(self)) - 1)
        min_count = min(MIN_VALIDATION_COUNT, math.ceil(len(unique_hashes) / 5))
        max_hash = max(
            hashes[order[last_rank]], unique_hashes[min_count - 1 if use_min_count else 0]
        )
        return {self.names[index] for index in self.indices[hashes <= max_hash]}

    def split_by_names(
        self, validation_names: Collection[str]
    ) -> tuple[ImageDataset, ImageDataset]:
        """Returns the training split, and the split of `validation_names` in hash order."""
        is_validation = np.array([self.names[index] in validation_names for index in self.indices])
        if is_validation.all():
            raise UserError(
                f"{self.label} has too few images for a validation split: pass `val_data`."
            )
        if not is_validation.any():
            raise UserError(
                f"The run's validation images are missing from {self.label}: restore them."
            )
        validation_indices = sorted(
            np.flatnonzero(is_validation), key=lambda index: _hash_name(self.get_name(int(index)))
        )
        return (
            self.select_subset(np.flatnonzero(~is_validation)),
            self.select_subset(np.array(validation_indices)),
        )


def open_dataset(source: str) -> ImageDataset:
    """Lists a dataset's images without opening them, so that a million take a few seconds.

    Args:
        source: A directory, a UTF-8 text file with one path per line, or "tfds:NAME:SPLIT".

    Raises:
        UserError: If `source` cannot be read, or has no images.
    """
    if source.startswith(TFDS_PREFIX):
        return ImageDataset.from_names(source, *open_records(source))
    path = Path(os.path.expanduser(source))
    if path.is_dir():
        return ImageDataset.from_directory(path)
    names = _read_list_file(path)
    return ImageDataset.from_names(source, names, lambda index: path.parent / names[index])


def _hash_name(name: str) -> int:
    return zlib.crc32(os.fsencode(name))


def _read_list_file(path: Path) -> list[str]:
    """One path per line, absolute or relative to the file. `#` starts a comment line."""
    expected = "a directory, a UTF-8 text file of paths, or tfds:NAME:SPLIT"
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}): expected {expected}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not {expected}.") from error
    names, ignored_lines = [], []
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            name = line.rstrip(CLASS_LABEL_CHARACTERS).strip('"').replace("\\", "/")
            if is_image_name(name.rpartition("/")[2]):
                names.append(os.path.expanduser(name))
            else:
                ignored_lines.append(f"line {line_number} ({line[:60]!r})")
    if ignored_lines:
        logger.warning(
            "Ignoring lines of %s that are not image paths: %s.",
            path,
            format_truncated_list(ignored_lines),
        )
    return names
