"""Sparse access to pixels, so that cost follows the masked area and not the image's.

Sizes are int32 [2] and coordinates are [..., 2]: the row, then the column.
"""

import tensorflow as tf


def get_size(image: tf.Tensor) -> tf.Tensor:
    """Returns the height and width of [height, width] or [height, width, channels]."""
    return tf.shape(image) if len(image.shape) == 2 else tf.gather(tf.shape(image), [0, 1])


def compute_area(size: tf.Tensor) -> tf.Tensor:
    """Returns height × width as a float."""
    return tf.reduce_prod(tf.cast(size, tf.float32))


def count_pixels(mask: tf.Tensor) -> tf.Tensor:
    """Returns the number of true values as a float."""
    return tf.cast(tf.reduce_sum(tf.cast(mask, tf.int32)), tf.float32)


def find_coordinates(mask: tf.Tensor) -> tf.Tensor:
    """Returns the int32 [count, rank] coordinates of the true values."""
    return tf.cast(tf.where(mask), tf.int32)


def ravel_indices(coordinates: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns the row-major flat indices of int32 `coordinates`, clamped to the image."""
    (rows, columns), (height, width) = tf.unstack(coordinates, 2, -1), tf.unstack(size, 2)
    return clamp_indices(rows, height - 1) * width + clamp_indices(columns, width - 1)


def unravel_indices(flat_indices: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The inverse of `ravel_indices`."""
    return tf.stack([flat_indices // size[1], flat_indices % size[1]], -1)


def clamp_indices(indices: tf.Tensor, last_index: tf.Tensor) -> tf.Tensor:
    """Clamps `indices` to [0, last_index]."""
    return tf.maximum(tf.minimum(indices, last_index), 0)


def gather_pixels(image: tf.Tensor, flat_indices: tf.Tensor) -> tf.Tensor:
    """Returns [*flat_indices.shape, *image.shape[2:]]."""
    return tf.gather(tf.reshape(image, [-1, *image.shape[2:]]), flat_indices)


def is_inside_image(positions: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns whether each of the float [..., 2] `positions` lies on a pixel of the image."""
    (y, x), (height, width) = tf.unstack(positions, 2, -1), tf.unstack(tf.cast(size, tf.float32), 2)
    return (tf.minimum(y, x) >= -0.5) & (y <= height - 0.5) & (x <= width - 0.5)
