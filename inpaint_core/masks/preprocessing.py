"""Converts a user's mask array to the bool [height, width] mask of an image, true in the hole."""

import cv2
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.masks.binarization import MAX_MASK_RATIO, binarize_mask, validate_mask_ratio

MAX_CHANNEL_COUNT = 4
_POLARITY_HINT = "pass `invert_mask=True` to invert it, or `allow_large_mask=True` to use it as is"


def prepare_mask(
    mask: np.ndarray,
    height: int,
    width: int,
    *,
    invert_mask: bool = False,
    allow_large_mask: bool = False,
) -> np.ndarray:
    """Binarizes a mask, validates its polarity, and resizes it to an image.

    Args:
        mask: [mask_height, mask_width] or [mask_height, mask_width, channels], of any numeric type.
        height: The image's height.
        width: The image's width.
        invert_mask: Whether black or transparent is the hole.
        allow_large_mask: Whether to accept a mask that looks inverted.

    Returns:
        bool [height, width].
    """
    mask = binarize_array(mask, allow_ambiguous_alpha=invert_mask or allow_large_mask)
    if invert_mask:
        mask = ~mask
    if not allow_large_mask:
        hint = "omit `invert_mask`, or pass `allow_large_mask=True`"
        validate_mask_ratio(mask, hint if invert_mask else _POLARITY_HINT)
    mask_height, mask_width = mask.shape
    # The aspect ratios must agree to within one pixel of the smaller size.
    if abs(mask_width * height - mask_height * width) >= max(height, width, *mask.shape):
        raise UserError(
            f"The mask is {mask_width}x{mask_height} and the image is {width}x{height}: "
            "they must have the same aspect ratio."
        )
    return resize_mask(mask, height, width)


def finalize_mask(mask: np.ndarray, dilate: float, allow_large_mask: bool) -> np.ndarray:
    """Dilates a mask, and validates that the result leaves enough of the image.

    Args:
        mask: bool [height, width]: the union of everything to inpaint.
        dilate: The dilation radius, in pixels. The cost does not depend on it.
        allow_large_mask: Whether to accept a result that covers over `MAX_MASK_RATIO`.

    Returns:
        bool [height, width].
    """
    if dilate > 0 and mask.any():
        distances = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        mask = distances <= min(dilate, 2 * sum(mask.shape))  # `dilate` may overflow float32
    if not allow_large_mask and (ratio := np.count_nonzero(mask) / mask.size) > MAX_MASK_RATIO:
        cause = f" with `dilate={dilate:g}`" if dilate else ""
        raise UserError(
            f"The region to inpaint covers {ratio:.1%} of the image{cause}, and the limit is "
            f"{MAX_MASK_RATIO:.0%}: reduce it, or pass `allow_large_mask=True`."
        )
    return mask


def binarize_array(mask: np.ndarray, allow_ambiguous_alpha: bool = False) -> np.ndarray:
    """Applies `binarize_mask` to an [H, W] or [H, W, channels] array of any numeric type."""
    if mask.ndim not in (2, 3) or not mask.size or np.atleast_3d(mask).shape[2] > MAX_CHANNEL_COUNT:
        raise UserError(f"A mask must have shape (H, W) or (H, W, channels), got {mask.shape}.")
    if mask.dtype.kind not in "biuf":
        raise UserError(f"A mask must have a numeric or bool dtype, got {mask.dtype}.")
    if mask.dtype == bool and mask.ndim == 2:
        return mask != 0  # Pillow stores True as the byte 255
    return binarize_mask(
        np.atleast_3d(_convert_to_unsigned(mask)),
        allow_ambiguous_alpha=allow_ambiguous_alpha,
        hint=_POLARITY_HINT,
    )


def resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes a bool mask. Downsampling keeps thin lines, and upsampling gives smooth edges."""
    if mask.shape == (height, width):
        return mask
    levels = mask.astype(np.uint8) * np.uint8(255)
    if height * width < mask.size:
        return cv2.resize(levels, (width, height), interpolation=cv2.INTER_AREA) > 0
    return cv2.resize(levels, (width, height), interpolation=cv2.INTER_LINEAR) > 127


def _convert_to_unsigned(mask: np.ndarray) -> np.ndarray:
    """Rescales any other dtype to uint16. Negative values are the hole if none is positive."""
    if mask.dtype in (np.uint8, np.uint16):
        return mask
    low, high = float(mask.min()), float(mask.max())
    if not np.isfinite(high - low):
        raise UserError("A mask must be finite, got NaN or infinity.")
    background, foreground = (min(low, 0), high) if high > 0 else (0, low or 1)
    levels = np.subtract(mask, background, dtype=np.float32)
    levels *= np.iinfo(np.uint16).max / (foreground - background)
    return levels.astype(np.uint16)
