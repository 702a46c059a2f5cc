"""Applies `InpaintOptions` to a decoded image file, in memory."""

from collections.abc import Callable

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.image_file import ImageFile
from inpaint_core.masks.binarization import MAX_MASK_RATIO
from inpaint_core.masks.preprocessing import finalize_mask, prepare_mask
from inpaint_tf.files.regions import find_transparent_region, rasterize_boxes
from inpaint_tf.files.seam import inpaint_across_seam
from inpaint_tf.inpaint_options import (
    InpaintOptions,
    convert_edges_to_pixels,
    convert_point_to_pixels,
)
from inpaint_tf.selection import select_objects

InpaintFunction = Callable[..., np.ndarray]  # with the signature of `Inpainter.__call__`


def inpaint_image(
    image_file: ImageFile,
    mask: np.ndarray | None,
    inpaint: InpaintFunction,
    options: InpaintOptions,
    avoid: np.ndarray | None = None,
) -> ImageFile:
    """Builds the final mask from `mask` and `options`, and inpaints it.

    Without a mask, boxes, points or margins, the transparent region is inpainted and made opaque.
    A 360° panorama stays continuous across its left and right edges.

    Args:
        image_file: The image and its metadata.
        mask: A mask array with the image's aspect ratio, white in the hole, or None.
        inpaint: Usually an `Inpainter`. It is called only after every input has been validated.
        options: The boxes, points, margins, dilation, mask polarity and seed.
        avoid: A mask array of regions not to copy patches from, or None.

    Returns:
        The inpainted image, or `image_file` itself if the final mask is empty.

    Raises:
        UserError: If a mask or an option is invalid for this image.
    """
    options.validate_mask_presence(mask is not None)
    height, width = image_file.pixels.shape[:2]
    uses_transparency = mask is None and not (options.boxes or options.select or options.extend)
    if uses_transparency:
        mask = _build_transparency_mask(image_file.pixels, options)
    else:
        mask = _combine_mask_and_boxes(mask, height, width, options)
    if options.select:
        points = [convert_point_to_pixels(point, height, width) for point in options.select]
        mask |= select_objects(image_file.pixels, points)
    mask = finalize_mask(mask, options.dilate, options.allow_large_mask)
    if avoid is not None:
        avoid = prepare_mask(avoid, height, width, allow_large_mask=True)
    if options.extend:  # after `finalize_mask`, because margins replace none of the image
        left, top, right, bottom = convert_edges_to_pixels(options.extend, height, width)
        image_file = image_file.pad_image(left, top, right, bottom)
        mask = np.pad(mask, ((top, bottom), (left, right)), constant_values=True)
        avoid = None if avoid is None else np.pad(avoid, ((top, bottom), (left, right)))
    if not mask.any():
        return image_file

    def inpaint_pixels(
        pixels: np.ndarray, mask: np.ndarray, avoid: np.ndarray | None
    ) -> np.ndarray:
        return inpaint(pixels, mask, seed=options.seed, avoid=avoid, allow_large_mask=True)

    if image_file.is_full_panorama:
        output = inpaint_across_seam(inpaint_pixels, image_file.pixels, mask, avoid)
    else:
        output = inpaint_pixels(image_file.pixels, mask, avoid)
    if uses_transparency:
        output[mask, -1] = np.iinfo(output.dtype).max
    return image_file.replace_pixels(output, mask)


def _combine_mask_and_boxes(
    mask: np.ndarray | None, height: int, width: int, options: InpaintOptions
) -> np.ndarray:
    box_mask = rasterize_boxes(options.boxes, height, width)
    if mask is None:
        return box_mask
    return box_mask | prepare_mask(
        mask,
        height,
        width,
        invert_mask=options.invert_mask,
        allow_large_mask=options.allow_large_mask,
    )


def _build_transparency_mask(pixels: np.ndarray, options: InpaintOptions) -> np.ndarray:
    mask = find_transparent_region(pixels)
    if not mask.any():
        raise UserError("The image has no transparent region to inpaint: pass `mask` or `boxes`.")
    if mask.all():
        raise UserError("The image has no opaque region: pass `mask` or `boxes`.")
    if not options.allow_large_mask and (ratio := mask.mean()) > MAX_MASK_RATIO:
        raise UserError(
            f"{ratio:.0%} of the image is transparent, so it is probably a cutout: pass `mask` or "
            "`boxes`, or `allow_large_mask=True` to inpaint all of that region."
        )
    return mask
