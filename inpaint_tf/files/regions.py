"""Masks that need no mask file: boxes, and an image's own transparent region."""

from collections.abc import Sequence

import cv2
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import NEARLY_OPAQUE, has_alpha
from inpaint_tf.inpaint_options import Edges, convert_edges_to_pixels


def rasterize_boxes(boxes: Sequence[Edges], height: int, width: int) -> np.ndarray:
    """Draws the union of boxes.

    Args:
        boxes: As in `InpaintOptions`. Negative values count from the opposite edge, and a RIGHT or
            BOTTOM of 0 is that edge.
        height: The image's height.
        width: The image's width.

    Returns:
        bool [height, width], true inside any box.
    """
    mask = np.zeros((height, width), bool)
    for box in boxes:
        left, top, right, bottom = convert_edges_to_pixels(box, height, width)
        region = mask[top : bottom or None, left : right or None]
        if region.size in (0, mask.size):
            raise UserError(
                f"`boxes={box}` covers {'all' if region.size else 'none'} of this {width}x{height} "
                "image: pass the coordinates of its LEFT,TOP,RIGHT,BOTTOM edges."
            )
        region[...] = True
    return mask


def find_transparent_region(pixels: np.ndarray) -> np.ndarray:
    """Finds the pixels with alpha below half, and the soft edge that an eraser leaves around them.

    Args:
        pixels: uint8 or uint16 [height, width, channels].

    Returns:
        bool [height, width]. It is all false if there is no alpha channel.
    """
    if not has_alpha(pixels):
        return np.zeros(pixels.shape[:2], bool)
    alpha = pixels[..., -1]
    is_transparent = alpha <= np.iinfo(alpha.dtype).max // 2
    is_translucent = is_transparent | (alpha < int(NEARLY_OPAQUE * alpha.max()))
    component_count, labels = cv2.connectedComponents(is_translucent.view(np.uint8))
    is_selected = np.zeros(component_count, bool)
    is_selected[labels[is_transparent]] = True
    return is_selected[labels]
