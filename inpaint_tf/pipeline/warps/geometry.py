"""Points in a window, and quadratic warps of them.

A point is a float [..., 2] in inradii from the window's top left corner, so it is valid at every
scale. A warp is [6, 2] coefficients that map a point's quadratic basis to its displacement.
"""

from typing import NamedTuple

import tensorflow as tf

from inpaint_tf.pipeline.indexing import get_size

BASIS_SIZE = 6


class Frame(NamedTuple):
    """The coordinate system of one window's warps."""

    extent: tf.Tensor  # the window's height and width, in inradii
    origin: tf.Tensor  # the point on which the basis is centered

    def to_points(self, coordinates: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        """Converts the pixel `coordinates` of an `image` that spans the window."""
        return (tf.cast(coordinates, tf.float32) + 0.5) / self.compute_scale(image)

    def to_positions(self, points: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        """The inverse of `to_points`, with fractional coordinates."""
        return points * self.compute_scale(image) - 0.5

    def compute_scale(self, image: tf.Tensor) -> tf.Tensor:
        """Returns the pixels of `image` per inradius, along each axis."""
        return tf.cast(get_size(image), tf.float32) / self.extent

    def compute_basis(self, points: tf.Tensor) -> tf.Tensor:
        """Returns the [..., 6] monomials up to degree 2."""
        y, x = tf.unstack(points - self.origin, 2, -1)
        return tf.stack([tf.ones_like(y), y, x, y * y / 2, y * x / 2, x * x / 2], -1)

    def warp_points(self, points: tf.Tensor, warps: tf.Tensor) -> tf.Tensor:
        """Returns the [count, warps, 2] sources of [count, 2] `points` under each warp."""
        displacements = tf.einsum("nb,kbd->nkd", self.compute_basis(points), warps)
        return tf.expand_dims(points, 1) + displacements


def compute_proximity(points: tf.Tensor, anchors: tf.Tensor, sigmas: tf.Tensor) -> tf.Tensor:
    """Returns [anchors, count] Gaussian weights of [count, 2] `points` around each anchor."""
    (y, x), (anchor_y, anchor_x) = tf.unstack(points, 2, -1), tf.split(anchors, 2, -1)
    squared_distances = tf.square(y - anchor_y) + tf.square(x - anchor_x)
    return tf.exp(squared_distances * tf.expand_dims(-0.5 / tf.square(sigmas), 1))
