"""Writes a window's inpainted values into the image at full resolution."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_core.tensor_ops import ceil_divide
from inpaint_tf.pipeline.color_bounds import ColorBounds
from inpaint_tf.pipeline.control_flow import concat_results
from inpaint_tf.pipeline.indexing import (
    find_coordinates,
    gather_pixels,
    get_size,
    ravel_indices,
    unravel_indices,
)
from inpaint_tf.pipeline.morphology import dilate_mask
from inpaint_tf.pipeline.pixel_values import (
    compute_luma,
    get_visibility,
    to_levels,
    to_pixels,
    to_weights,
)
from inpaint_tf.pipeline.window_planning import Window

# Maps int32 [count, 2] coordinates in a window to [count, channels] inpainted values.
Sampler = Callable[[tf.Tensor], tf.Tensor]

CHUNK_PIXEL_COUNT = 250_000  # bounds the memory
FEATHER_WIDTH = 2  # pixels inside the mask over which a step at its edge is spread
FEATHER_TAPS = np.indices([2 * FEATHER_WIDTH + 1] * 2, np.int32).reshape(2, -1).T - FEATHER_WIDTH
FEATHER_WEIGHTS = np.exp(-np.square(FEATHER_TAPS / 0.7).sum(-1) / 2).astype(np.float32)
FEATHER_DAMPING = 0.02  # the weight of a zero correction, against `FEATHER_WEIGHTS`


def composite_window(
    image: tf.Tensor, window: Window, pixels: tf.Tensor, sample: Sampler, bounds: ColorBounds
) -> tf.Tensor:
    """Returns `image` with the window's target replaced.

    Args:
        image: uint8 or uint16 [height, width, channels].
        window: The window to write.
        pixels: The window's crop of `image`.
        sample: The inpainted values, which must also be defined just outside the target.
        bounds: The limits of those values.
    """
    box = BoundingBox.from_mask(window.target)
    # A thin hole is all edge, and feathering would copy the adjacent noise into it.
    is_feathered = dilate_mask(~window.unknown, FEATHER_WIDTH) & ~window.is_thin
    row_count = CHUNK_PIXEL_COUNT // box.size[1] + 1

    def composite_strip(index: tf.Tensor) -> tf.Tensor:
        start = box.start + tf.stack([row_count * index, 0])
        stop = tf.minimum(start + tf.stack([row_count, box.size[1]]), box.stop)
        strip = BoundingBox(start, stop, box.image_size)
        indices = find_coordinates(strip.crop_image(window.target))
        coordinates = indices + start
        edge = find_coordinates(tf.gather_nd(is_feathered, coordinates))
        values = _feather_values(coordinates, edge, window.unknown, pixels, sample)
        values = to_pixels(bounds.clip_values(values, coordinates + window.box.start), image)
        return tf.tensor_scatter_nd_update(strip.crop_image(pixels), indices, values)

    crop = concat_results(composite_strip, ceil_divide(box.size[0], row_count), image)
    return _paste_crop(image, crop, box.to_absolute(window.box))


def _paste_crop(image: tf.Tensor, crop: tf.Tensor, box: BoundingBox) -> tf.Tensor:
    (top, left), (bottom, right) = tf.unstack(box.start, 2), tf.unstack(box.stop, 2)
    rows = tf.concat([image[top:bottom, :left], crop, image[top:bottom, right:]], 1)
    return tf.ensure_shape(tf.concat([image[:top], rows, image[bottom:]], 0), image.shape)


def _feather_values(
    coordinates: tf.Tensor, edge: tf.Tensor, unknown: tf.Tensor, pixels: tf.Tensor, sample: Sampler
) -> tf.Tensor:
    """Samples `coordinates`, and matches the luma at the indices `edge` to the known pixels.

    Chroma is excluded: in a JPEG, the removed object has bled into it.
    """
    size = get_size(unknown)
    taps = ravel_indices(tf.gather_nd(coordinates, edge)[:, None] + FEATHER_TAPS, size)
    neighbors, tap_indices = tf.unique(tf.reshape(taps, [-1]))
    # One call for both sets of points, so that the graph has one copy of `sample`.
    samples = sample(tf.concat([coordinates, unravel_indices(neighbors, size)], 0))
    values, predicted = tf.split(samples, [tf.shape(coordinates)[0], -1])
    known = gather_pixels(pixels, neighbors)
    errors = compute_luma(to_levels(known) - predicted)
    weights = to_weights(~gather_pixels(unknown, neighbors)) * get_visibility(known)

    def sum_taps(values: tf.Tensor) -> tf.Tensor:
        gathered = tf.reshape(tf.gather(values, tap_indices), [-1, len(FEATHER_TAPS)])
        return tf.reduce_sum(gathered * FEATHER_WEIGHTS, 1, keepdims=True)

    is_color = [1.0, 1.0, 1.0, 0.0][: pixels.shape[-1]]
    corrections = sum_taps(weights * errors) / (sum_taps(weights) + FEATHER_DAMPING) * is_color
    return tf.ensure_shape(tf.tensor_scatter_nd_add(values, edge, corrections), samples.shape)
