"""Evaluates a warp field at full resolution."""

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.indexing import (
    find_coordinates,
    gather_pixels,
    get_size,
    is_inside_image,
    ravel_indices,
)
from inpaint_tf.pipeline.morphology import dilate_mask
from inpaint_tf.pipeline.pixel_values import get_level_size, split_alpha, to_levels, to_weights
from inpaint_tf.pipeline.resampling import find_bilinear_taps
from inpaint_tf.pipeline.warps.selection import WarpField

CUBIC_TAPS, CUBIC_RADIUS = np.arange(-1, 3, dtype=np.int32), 2
# The weights of `CUBIC_TAPS` as polynomials in the fractional position, for Keys's a = -3/4.
CUBIC_BASIS = (
    np.array([[0, 4, 0, 0], [-3, 0, 3, 0], [6, -9, 6, -3], [-3, 5, -5, 3]], np.float32) / 4
)


class WarpRenderer:
    """Blends a window's pixels with their warped sources.

    Args:
        field: The window's warps.
        pixels: uint8 or uint16 [height, width, channels], with the target already inpainted.
        invalid_source: Bool [height, width]: the pixels that must not be read.
    """

    def __init__(self, field: WarpField, pixels: tf.Tensor, invalid_source: tf.Tensor) -> None:
        self._field, self._pixels = field, pixels
        if (alpha := split_alpha(pixels)[1]) is not None:
            invalid_source |= alpha[..., 0] == 0
        self._is_invalid = dilate_mask(invalid_source, CUBIC_RADIUS)

    def sample_values(self, coordinates: tf.Tensor) -> tf.Tensor:
        """Returns [count, channels] at int32 [count, 2] `coordinates`."""
        (frame, warps, labels, corrections), size = self._field, get_size(self._pixels)
        values = to_levels(gather_pixels(self._pixels, ravel_indices(coordinates, size)))
        points = frame.to_points(coordinates, self._pixels)
        cells, weights = find_bilinear_taps(frame.to_positions(points, labels), get_size(labels))
        corner_labels = gather_pixels(labels, cells)
        weighted = tf.concat([weights, weights * gather_pixels(corrections, cells)], -1)

        # Each distinct label of a point's four corners is sampled once. Most points have one.
        is_same = corner_labels == tf.expand_dims(corner_labels, 1)
        is_repeated = tf.reduce_any(is_same & np.tri(4, k=-1, dtype=bool)[..., None], 1)
        pairs = find_coordinates((corner_labels >= 0) & ~is_repeated)
        indices, pair_labels = pairs[:, 1], tf.gather_nd(corner_labels, pairs)
        has_label = to_weights(tf.gather(corner_labels, indices, axis=1) == pair_labels)
        weighted = tf.reduce_sum(has_label * tf.gather(weighted, indices, axis=1), 0)

        points = tf.gather(points, indices)
        displacements = frame.compute_basis(points)[:, None] @ tf.gather(warps, pair_labels)
        positions = frame.to_positions(points + displacements[:, 0], self._pixels)
        nearest = ravel_indices(tf.cast(tf.round(positions), tf.int32), size)
        is_valid = is_inside_image(positions, size) & ~gather_pixels(self._is_invalid, nearest)
        changes = _sample_bicubic(self._pixels, positions) - tf.gather(values, indices)
        changes = (weighted[:, :1] * changes + weighted[:, 1:]) * to_weights(is_valid)
        return values + tf.math.unsorted_segment_sum(changes, indices, tf.shape(values)[0])


def _sample_bicubic(pixels: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns [count, channels] levels at [count, 2] `positions` in integer `pixels`."""
    origins, (height, width) = tf.floor(positions), tf.unstack(get_size(pixels))
    y, x = tf.split(tf.cast(origins, tf.int32), 2, -1)
    rows = tf.clip_by_value(y + CUBIC_TAPS, 0, height - 1) * width
    columns = tf.clip_by_value(x + CUBIC_TAPS, 0, width - 1)
    indices = tf.repeat(rows, 4, 1) + tf.tile(columns, [1, 4])
    row_weights, column_weights = (
        tf.stack([tf.ones_like(t), t, t * t, t * t * t], -1) @ CUBIC_BASIS
        for t in tf.unstack(positions - origins, 2, -1)
    )
    weights = tf.repeat(row_weights, 4, 1) * tf.tile(column_weights, [1, 4])
    taps = tf.cast(gather_pixels(pixels, indices), tf.float32)
    return (weights[:, None] @ taps)[:, 0] / get_level_size(pixels)
