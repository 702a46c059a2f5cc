"""The pixels under edit, with the original image and the mask of what has been inpainted."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from inpaint_core.image_io.decoding import has_alpha
from inpaint_core.image_io.image_file import ImageFile
from inpaint_tf.web.strokes import Label, Stroke, rasterize_labels


@dataclasses.dataclass(frozen=True)
class Box:
    """A rectangle in pixels. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> Self:
        """Returns the bounding box of a bool [height, width] `mask`."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(left, top, left + width, top + height)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


@dataclasses.dataclass(frozen=True)
class Patch:
    """A copy of a canvas's arrays within `box`."""

    box: Box
    pixels: np.ndarray
    inpainted_mask: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + self.inpainted_mask.nbytes


@dataclasses.dataclass(frozen=True)
class Canvas:
    """Its size is fixed, and `pixels` and `inpainted_mask` change in place."""

    original: ImageFile  # as opened, padded to the canvas's size
    pixels: np.ndarray  # [height, width, channels]
    inpainted_mask: np.ndarray  # bool [height, width]
    origin: tuple[int, int] = (0, 0)  # (x, y) of the opened image's top left corner

    @classmethod
    def from_image(cls, image: ImageFile) -> Self:
        """Returns an unedited canvas of `image`."""
        return cls(image, image.pixels.copy(), np.zeros(image.pixels.shape[:2], bool))

    @property
    def image(self) -> ImageFile:
        """The current pixels, not copied, with the original's metadata."""
        return self.original.replace_pixels(self.pixels, self.inpainted_mask)

    @property
    def nbytes(self) -> int:
        return 2 * self.pixels.nbytes + self.inpainted_mask.nbytes

    def rasterize_masks(self, strokes: Sequence[Stroke]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the bool [height, width] masks to inpaint and to avoid."""
        labels = rasterize_labels(strokes, self.inpainted_mask.shape, self.origin)
        return labels == Label.INPAINT.value, labels == Label.AVOID.value

    def swap_patch(self, patch: Patch) -> Patch:
        """Writes `patch` to the canvas, and returns the patch that it replaced."""
        slices = patch.box.slices
        replaced = Patch(patch.box, self.pixels[slices].copy(), self.inpainted_mask[slices].copy())
        self.pixels[slices], self.inpainted_mask[slices] = patch.pixels, patch.inpainted_mask
        return replaced

    def add_margins(self, left: int, top: int, right: int, bottom: int) -> tuple[Self, np.ndarray]:
        """Returns a copy with gray margins of these widths in pixels, and the margins' mask."""
        original = self.original.pad_image(left, top, right, bottom)
        padding = (top, bottom), (left, right)
        margin_mask = np.pad(np.zeros_like(self.inpainted_mask), padding, constant_values=True)
        original.pixels[margin_mask] = np.iinfo(self.pixels.dtype).max // 2
        pixels = np.pad(self.pixels, (*padding, (0, 0)))
        origin = self.origin[0] + left, self.origin[1] + top
        canvas = type(self)(original, pixels, np.pad(self.inpainted_mask, padding), origin)
        return canvas, margin_mask

    def extract_layer(self) -> ImageFile:
        """Returns the inpainted pixels, with an alpha channel that is 0 everywhere else."""
        layer = self.pixels
        if not has_alpha(layer):
            layer = np.dstack([layer, np.full_like(layer[..., 0], np.iinfo(layer.dtype).max)])
        return self.original.replace_pixels(layer * self.inpainted_mask[..., None])
