"""Overlapping square patches that cover a hole, and their weighted vote (Wexler et al. 2007)."""

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.indexing import (
    clamp_indices,
    find_coordinates,
    gather_pixels,
    get_size,
    ravel_indices,
)
from inpaint_tf.pipeline.morphology import pool_any

PATCH_SIZE, PATCH_STRIDE = 12, 6  # pixels
ALL_TAPS = np.arange(PATCH_SIZE**2)  # a tap is a row-major index into a patch
_HALF_SINE = np.sin(np.pi * (np.arange(PATCH_SIZE) + 0.5) / PATCH_SIZE)
TAPER = np.outer(_HALF_SINE, _HALF_SINE).astype(np.float32).ravel()


class PatchGrid:
    """The patches of a regular grid that overlap a target.

    Operations are on `values`, the [pixels, channels] that the patches cover, so their cost follows
    the target's area. `offsets` are int32 [patches, 2], from each patch to its source.

    Args:
        target: Bool [height, width], not empty, and at least `PATCH_SIZE` on each side.
    """

    def __init__(self, target: tf.Tensor) -> None:
        self._size = get_size(target)
        self._last_corner = self._size - PATCH_SIZE
        rows, columns = (
            tf.minimum(tf.range(0, last + PATCH_STRIDE, PATCH_STRIDE), last)
            for last in tf.unstack(self._last_corner)
        )
        overlaps = tf.gather(tf.gather(pool_any(target, PATCH_SIZE), rows), columns, axis=1)
        self._grid_size, self.cells = get_size(overlaps), find_coordinates(overlaps)
        self.corners = tf.minimum(self.cells * PATCH_STRIDE, self._last_corner)
        tap_coordinates = np.indices((PATCH_SIZE, PATCH_SIZE), np.int32).reshape(2, -1).T
        self._tap_offsets = ravel_indices(tap_coordinates, self._size)
        self._pixel_indices, indices = tf.unique(tf.reshape(self._ravel_taps(self.corners), [-1]))
        self._value_indices = tf.reshape(indices, [-1, PATCH_SIZE**2])
        self._value_count = tf.size(self._pixel_indices)

    def gather_values(self, image: tf.Tensor) -> tf.Tensor:
        """Returns the `values` of an image."""
        return gather_pixels(image, self._pixel_indices)

    def scatter_values(self, values: tf.Tensor) -> tf.Tensor:
        """The inverse of `gather_values`, with zeros elsewhere."""
        flat = tf.math.unsorted_segment_sum(values, self._pixel_indices, tf.reduce_prod(self._size))
        return tf.reshape(flat, [*tf.unstack(self._size), values.shape[-1]])

    def gather_patches(self, values: tf.Tensor, taps: np.ndarray = ALL_TAPS) -> tf.Tensor:
        """Returns the grid's patches as [patches, taps, channels]."""
        return tf.gather(values, tf.gather(self._value_indices, taps, axis=1))

    def extract_patches(
        self, image: tf.Tensor, corners: tf.Tensor, taps: np.ndarray = ALL_TAPS
    ) -> tf.Tensor:
        """Returns the patches of `image` at any [..., 2] `corners`, as [..., taps, channels]."""
        return gather_pixels(image, self._ravel_taps(corners, taps))

    def find_sources(self, offsets: tf.Tensor) -> tf.Tensor:
        """Returns the source corners of `offsets`, clamped to the image."""
        return clamp_indices(self.corners + offsets, self._last_corner)

    def to_field(self, offsets: tf.Tensor) -> tf.Tensor:
        """Returns the nearest-neighbor field: `offsets` as [grid rows, grid columns, 2]."""
        return tf.scatter_nd(self.cells, offsets, [*tf.unstack(self._grid_size), 2])

    def upsample_field(self, field: tf.Tensor) -> tf.Tensor:
        """Returns the `offsets` that the `field` of an image of half the size implies."""
        return 2 * gather_pixels(field, ravel_indices(self.cells // 2, get_size(field)))

    def average_patches(self, patches: tf.Tensor, votes: tf.Tensor | float) -> tf.Tensor:
        """Returns the `values` of overlapping `patches`, weighted by [patches, 1] `votes`."""
        weights = tf.expand_dims(votes * TAPER * tf.ones_like(self._value_indices, tf.float32), -1)
        total, weight = (
            tf.math.unsorted_segment_sum(tensor, self._value_indices, self._value_count)
            for tensor in (patches * weights, weights)
        )
        return total / weight

    def find_dominant_patches(self, votes: tf.Tensor) -> tf.Tensor:
        """Returns, for each value, the index of the patch with the greatest weight there."""
        weights, segments = votes * TAPER, (self._value_indices, self._value_count)
        maxima = self.gather_patches(tf.math.unsorted_segment_max(weights, *segments))
        indices = tf.where(weights == maxima, tf.range(tf.size(votes))[:, None], 0)
        return tf.math.unsorted_segment_max(indices, *segments)

    def _ravel_taps(self, corners: tf.Tensor, taps: np.ndarray = ALL_TAPS) -> tf.Tensor:
        corner_indices = tf.expand_dims(ravel_indices(corners, self._size), -1)
        return corner_indices + tf.gather(self._tap_offsets, taps)
