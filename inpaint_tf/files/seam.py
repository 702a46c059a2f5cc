"""Inpaints a 360° panorama, whose left and right edges are adjacent."""

from collections.abc import Callable

import numpy as np

SEAM_BAND_FRACTION = 1 / 16  # of the width, on each side of the seam

# From (pixels, mask, avoid) to the inpainted pixels.
PlanarInpaintFunction = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


def inpaint_across_seam(
    inpaint: PlanarInpaintFunction, pixels: np.ndarray, mask: np.ndarray, avoid: np.ndarray | None
) -> np.ndarray:
    """Inpaints an image that wraps around horizontally, so that the result does too.

    The image is rolled so that its edges are as far from the hole as possible. If they still touch
    the hole, as with a tripod at the nadir, a second pass centered on them inpaints a band again.

    Args:
        inpaint: Inpaints an image that does not wrap.
        pixels: [height, width, channels].
        mask: bool [height, width], true in the hole.
        avoid: bool [height, width], or None.

    Returns:
        [height, width, channels].
    """

    def inpaint_rolled(pixels: np.ndarray, mask: np.ndarray, first_column: int) -> np.ndarray:
        rolled_pixels, rolled_mask = (np.roll(array, -first_column, 1) for array in (pixels, mask))
        rolled_avoid = None if avoid is None else np.roll(avoid, -first_column, 1)
        return np.roll(inpaint(rolled_pixels, rolled_mask, rolled_avoid), first_column, 1)

    width = mask.shape[1]
    cut_column = _find_cut_column(mask)
    output = inpaint_rolled(pixels, mask, cut_column)
    if not mask[:, [cut_column - 1, cut_column]].any():
        return output
    band_radius = max(round(SEAM_BAND_FRACTION * width), 1)
    is_in_band = (np.arange(width) - cut_column + band_radius) % width < 2 * band_radius
    return inpaint_rolled(output, mask & is_in_band, cut_column + width // 2)


def _find_cut_column(mask: np.ndarray) -> int:
    """Returns the middle of the widest circular run of the columns with the fewest hole pixels."""
    counts = np.count_nonzero(mask, axis=0)
    boundaries = np.flatnonzero(counts > counts.min())
    if not boundaries.size:
        return 0
    gaps = np.diff(boundaries, append=boundaries[0] + len(counts))
    return int(boundaries[gaps.argmax()] + (gaps.max() + 1) // 2) % len(counts)
