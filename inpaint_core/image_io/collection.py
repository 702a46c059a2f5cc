"""An indexed collection of image files, for datasets and mask directories."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import File, is_image_name
from inpaint_core.storage.listing import list_directory

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ImageCollection:
    """Image files with random access. An unreadable file is logged once, and then skipped.

    Attributes:
        label: What error messages call the collection.
        names: The name of every file, including those outside this subset.
        file: Returns the file at an index of `names`.
        indices: The indices of `names` in this subset, in order.
        unreadable: The names that have failed to decode, shared by all subsets.
    """

    label: str
    names: Sequence[str]
    file: Callable[[int], File]
    indices: np.ndarray
    unreadable: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def from_names(cls, label: str, names: Sequence[str], get_file: Callable[[int], File]) -> Self:
        """Returns the collection of all `names`, or raises `UserError` if there are none."""
        if not names:
            raise UserError(f"{label} has no images, such as .jpg or .png files.")
        return cls(label, names, get_file, np.arange(len(names)))

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Returns the collection of the images under `directory`, sorted by relative path."""
        names = list_images(directory)
        return cls.from_names(str(directory), names, lambda index: directory / names[index])

    def __len__(self) -> int:
        return len(self.indices)

    def get_name(self, index: int) -> str:
        """Returns the name of the file at `index` of this subset."""
        return self.names[self.indices[index]]

    def select_subset(self, indices: np.ndarray) -> Self:
        """Returns the files at `indices` of this subset, in that order."""
        return dataclasses.replace(self, indices=self.indices[indices])

    def read[T](self, index: int, reader: Callable[[File], T]) -> T | None:
        """Returns `reader`'s result for the file at `index`, or None if it raises `UserError`."""
        name = self.get_name(index)
        if name not in self.unreadable:
            try:
                return reader(self.file(int(self.indices[index])))
            except UserError as error:
                self.unreadable.add(name)
                logger.warning("Skipping %s (%d unreadable): %s", name, len(self.unreadable), error)
        return None

    def read_first_valid[T](self, reader: Callable[[File], T], start: int = 0) -> tuple[int, T]:
        """Reads the first readable file from index `start` on, wrapping around at the end.

        Returns:
            The file's index, and `reader`'s result.

        Raises:
            UserError: If no file is readable.
        """
        for offset in range(len(self)):
            index = (start + offset) % len(self)
            if (image := self.read(index, reader)) is not None:
                return index, image
        raise UserError(f"None of the {len(self)} images in {self.label} can be read.")


def list_images(directory: Path) -> list[str]:
    """Returns the sorted relative paths of the images under `directory`."""
    names, errors = list_directory(directory)
    for name, reason in errors.items():
        logger.warning("Skipping %s: %s.", directory / name, reason)
    return [name for name in names if is_image_name(name.rpartition("/")[2])]
