"""Partitions an image's holes into windows, on a grid of cells.

A hole's inradius is the distance from its deepest point to the known pixels. The hole with the
greatest inradius is first, with any holes near it that are resolved at its scale.
"""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_core.tensor_ops import ceil_divide
from inpaint_tf.pipeline.control_flow import repeat_times, repeat_while
from inpaint_tf.pipeline.indexing import compute_area, count_pixels, find_coordinates, get_size
from inpaint_tf.pipeline.morphology import dilate_mask, pool_any
from inpaint_tf.pipeline.resampling import divide_size

GRID_SIDE_LENGTH = 512  # cells, approximately
MIN_CELL_SIZE = 4  # pixels
# Of a window's holes around their deepest point: in inradii, with a minimum in pixels.
TARGET_RADIUS, MIN_TARGET_RADIUS = 8.0, 192.0
# Dust or lettering would need hundreds of such windows. So the image is also divided into tiles of
# blocks of that radius, and a tile is one window if enough of its blocks have a hole.
BLOCKS_PER_TILE_SIDE, MIN_DENSE_BLOCK_COUNT = 6, 13
MAX_INRADIUS_RATIO = 20  # a hole that is this many times thinner gets a window of its own
THIN_INRADIUS = 4  # pixels. A hole within it has no structure for the generator to predict


class Window(NamedTuple):
    """A crop of the image, with the holes that are inpainted in it."""

    box: BoundingBox
    unknown: tf.Tensor  # bool: every pixel of the box that is not yet inpainted
    target: tf.Tensor  # bool: those that this window inpaints
    inradius: tf.Tensor  # of the target, in pixels
    is_thin: tf.Tensor  # whether the target is within `THIN_INRADIUS`


class WindowPlan(NamedTuple):
    """The holes that are inpainted together, before the context around them is chosen."""

    mask: tf.Tensor  # the image's
    cell_size: tf.Tensor
    pending_cells: tf.Tensor  # bool: those with a pixel that is not yet inpainted
    target_cells: tf.Tensor  # bool: those that this window inpaints
    inradius: tf.Tensor  # of the target, in pixels
    is_dense: tf.Tensor  # whether the target is a tile of many holes

    def crop_window(self, context: tf.Tensor) -> Window:
        """Returns the window with a margin of `context` pixels around the target."""
        margin = divide_size(context, tf.cast(self.cell_size, tf.float32))
        cell_box = BoundingBox.from_mask(self.target_cells).expand_by(margin)
        start, stop, _ = cell_box.scale_up(self.cell_size)
        size = get_size(self.mask)  # the last cells may extend beyond it
        box = BoundingBox(start, tf.minimum(stop, size), size)
        mask = box.crop_image(self.mask)
        rows, columns = (tf.range(length) // self.cell_size for length in tf.unstack(box.size))
        unknown, target = (
            mask & tf.gather(tf.gather(cell_box.crop_image(cells), columns, axis=1), rows)
            for cells in (self.pending_cells, self.target_cells)
        )
        # Cells are too coarse to measure a thin hole, but they rule out a thick one.
        is_thin = tf.cond(
            self.inradius > tf.cast(THIN_INRADIUS + 2 * self.cell_size, tf.float32),
            lambda: False,
            lambda: tf.reduce_all(pool_any(~target, 2 * THIN_INRADIUS + 1)),
        )
        return Window(box, unknown, target, self.inradius, is_thin)


class WindowPlanner:
    """Plans the windows of a bool [height, width] `mask`.

    Attributes:
        masked_cells: The initial `pending_cells`: whether each cell has a masked pixel.
    """

    def __init__(self, mask: tf.Tensor) -> None:
        self._mask, size = mask, get_size(mask)
        cell_size = tf.cast(tf.sqrt(compute_area(size)), tf.int32) // GRID_SIDE_LENGTH
        self._cell_size = tf.maximum(tf.minimum(cell_size, tf.reduce_min(size)), MIN_CELL_SIZE)
        self.masked_cells = _pool_blocks(mask, self._cell_size)
        self._distances = _compute_distance_transform(~_pool_blocks(~mask, self._cell_size))

    def plan_window(self, pending_cells: tf.Tensor) -> WindowPlan:
        """Returns the plan for the deepest of the `pending_cells`."""
        distances = tf.where(pending_cells, self._distances, -1)
        max_distance = tf.reduce_max(distances)
        center = find_coordinates(distances == max_distance)[0]
        inradius = tf.cast(tf.maximum(self._cell_size * max_distance, THIN_INRADIUS), tf.float32)
        radius = tf.maximum(TARGET_RADIUS * inradius, MIN_TARGET_RADIUS)
        radius = divide_size(radius, tf.cast(self._cell_size, tf.float32))

        size = get_size(pending_cells)
        tile_size = ceil_divide(size, ceil_divide(size, BLOCKS_PER_TILE_SIDE * radius))
        start = center // tile_size * tile_size
        tile = BoundingBox(start, tf.minimum(start + tile_size, size), size)
        min_distance = max_distance // MAX_INRADIUS_RATIO
        blocks = _pool_blocks(tile.crop_image(distances) >= min_distance, radius)
        is_dense = count_pixels(blocks) >= MIN_DENSE_BLOCK_COUNT
        nearby = BoundingBox(center, center + 1, size).expand_by(radius)
        region = tf.cond(is_dense, lambda: tile, lambda: nearby)

        # A morphological opening removes the holes that are too thin for this scale.
        cores = region.crop_image(distances) >= min_distance
        opened = repeat_times(2 * min_distance, lambda _, cells: dilate_mask(cells, 1), cores)
        target_cells = region.pad_to_image(opened) & pending_cells
        return WindowPlan(
            self._mask, self._cell_size, pending_cells, target_cells, inradius, is_dense
        )


def _pool_blocks(mask: tf.Tensor, block_size: tf.Tensor) -> tf.Tensor:
    """Returns whether each square block of `mask` has a true value."""
    size = get_size(mask)
    rows, columns = tf.unstack(grid_size := ceil_divide(size, block_size))
    padded = BoundingBox(tf.zeros_like(size), size, block_size * grid_size).pad_to_image(mask)
    strips = tf.reduce_any(tf.reshape(padded, [rows, block_size, -1]), 1)
    return tf.reduce_any(tf.reshape(strips, [rows, columns, block_size]), 2)


def _compute_distance_transform(mask: tf.Tensor) -> tf.Tensor:
    """Returns the int32 chessboard distance to a false value. The image's border is not one."""
    limit = tf.reduce_min(get_size(mask))

    def erode_mask(state: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
        count, eroded, distances = state
        return count + 1, ~dilate_mask(~eroded, 1), distances + tf.cast(eroded, tf.int32)

    return repeat_while(
        lambda state: tf.reduce_any(state[1]) & (state[0] < limit),
        erode_mask,
        (tf.constant(0), mask, tf.zeros_like(mask, tf.int32)),
    )[2]
