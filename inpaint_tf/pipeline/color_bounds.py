"""Limits inpainted colors to the range of the hole's boundary, plus a margin.

The margin is proportional to that range. So a hole in a flat color gets exactly that color, and a
hole in gray content gets no chroma, whatever the generator or the patches predict.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from inpaint_core.tensor_ops import ceil_divide
from inpaint_tf.pipeline.control_flow import sum_in_order
from inpaint_tf.pipeline.indexing import find_coordinates, gather_pixels, get_size, ravel_indices
from inpaint_tf.pipeline.morphology import dilate_mask, find_boundary
from inpaint_tf.pipeline.pixel_values import LUMA_WEIGHTS, get_visibility, to_levels
from inpaint_tf.pipeline.resampling import resize_bilinear

BOUNDARY_WIDTH = 2  # pixels
POOL_SIZE = 5  # cells. With cells of one inradius, every masked pixel's pool reaches the boundary
MARGIN = 0.5  # of the boundary's range, on each side
UNBOUNDED = 1000.0  # levels
SUBDIVISIONS = 8  # of a cell, so that the bounds vary smoothly
# The rows give luma, red minus green, blue minus green and alpha.
TO_OPPONENT = np.array([[*LUMA_WEIGHTS, 0], [1, -1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 1]], np.float32)


class ColorBounds(NamedTuple):
    """Lower and upper bounds in an opponent color space, on a grid over a window."""

    bounds: tf.Tensor  # [rows, columns, 2 × channels]: the upper bounds, then the negated lower
    origin: tf.Tensor  # the window's first pixel, in the image
    cell_size: tf.Tensor

    @classmethod
    def from_boundary(
        cls,
        pixels: tf.Tensor,
        target: tf.Tensor,
        unknown: tf.Tensor,
        origin: tf.Tensor,
        cell_size: tf.Tensor,
    ) -> ColorBounds:
        """Measures the known `pixels` beside the bool `target`, in cells of `cell_size` pixels."""
        coordinates = find_coordinates(dilate_mask(target, BOUNDARY_WIDTH) & ~unknown)
        boundary = gather_pixels(pixels, ravel_indices(coordinates, get_size(target)))
        values = _to_opponent(to_levels(boundary) * get_visibility(boundary))
        size = ceil_divide(get_size(target), cell_size)
        cells = ravel_indices(coordinates // cell_size, size)
        extremes = tf.math.unsorted_segment_max(
            tf.concat([values, -values], -1), cells, tf.reduce_prod(size)
        )
        extremes = tf.reshape(extremes, [1, *tf.unstack(size), 2 * pixels.shape[-1]])
        bounds = resize_bilinear(_compute_bounds(extremes)[0], SUBDIVISIONS * size)
        return cls(bounds, origin, cell_size)

    def clip_values(self, values: tf.Tensor, coordinates: tf.Tensor) -> tf.Tensor:
        """Clips [count, channels] `values` at int32 [count, 2] `coordinates` in the image."""
        cells = (coordinates - self.origin) * SUBDIVISIONS // self.cell_size
        return _clip_colors(
            values, gather_pixels(self.bounds, ravel_indices(cells, get_size(self.bounds)))
        )


def clip_batch_colors(
    values: tf.Tensor, images: tf.Tensor, masks: tf.Tensor, cell_size: int
) -> tf.Tensor:
    """Clips `values` to the bounds of `images`, both [batch, height, width, channels] in levels."""
    colors = _to_opponent(images * get_visibility(images))
    is_boundary = find_boundary(masks, BOUNDARY_WIDTH)[..., None]
    extremes = tf.where(is_boundary, tf.concat([colors, -colors], -1), -UNBOUNDED)
    for pool_size in (cell_size, 1), (1, cell_size):
        extremes = tf.nn.max_pool2d(extremes, pool_size, pool_size, "SAME")
    return _clip_colors(values, tf.image.resize(_compute_bounds(extremes), tf.shape(masks)[1:]))


def _compute_bounds(extremes: tf.Tensor) -> tf.Tensor:
    """Pools and widens the cells' [batch, rows, columns, 2 × channels] boundary `extremes`."""
    extremes = tf.maximum(tf.nn.max_pool2d(extremes, POOL_SIZE, 1, "SAME"), -UNBOUNDED)
    ranges = tf.tile(tf.add(*tf.split(extremes, 2, -1)), [1, 1, 1, 2])
    return tf.where(ranges < 0, UNBOUNDED, extremes + MARGIN * ranges)


def _clip_colors(values: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    upper, negated_lower = tf.split(bounds, 2, -1)
    clipped = tf.minimum(tf.maximum(_to_opponent(values), -negated_lower), upper)
    return _transform_colors(clipped, np.linalg.inv(TO_OPPONENT))


def _to_opponent(values: tf.Tensor) -> tf.Tensor:
    return _transform_colors(values, TO_OPPONENT)


def _transform_colors(values: tf.Tensor, matrix: np.ndarray) -> tf.Tensor:
    """Sums the channels one by one, since a GPU's matrix product rounds to fewer than 16 bits."""
    channels = tf.unstack(values, axis=-1)
    rows = matrix[: len(channels), : len(channels)].round(6).tolist()
    return tf.stack(
        [sum_in_order(w * x for w, x in zip(row, channels, strict=True) if w) for row in rows], -1
    )
