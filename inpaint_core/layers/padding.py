"""Padding. Reflection supports any margin, whereas `tf.pad` requires margin < size."""

import tensorflow as tf

from inpaint_core.hardware import Target
from inpaint_core.tensor_ops import Size, gather_pixels, get_dimensions, trace_once

type Margins = tuple[Size, Size]  # before and after


def reflect_indices(indices: tf.Tensor, size: Size) -> tf.Tensor:
    """Maps any `indices` into [0, size) by reflection about the edge pixels: -1 becomes 1."""
    period = tf.maximum(2 * size - 2, 1)
    wrapped_indices = tf.abs(indices) % period
    return tf.minimum(wrapped_indices, period - wrapped_indices)


def pad_reflect(
    images: tf.Tensor, rows: Margins, columns: Margins, target: Target = "gpu"
) -> tf.Tensor:
    """Pads images by reflection, repeated if a margin exceeds the image size.

    Args:
        images: [batch, height, width, channels].
        rows: The top and bottom margins.
        columns: The left and right margins.
        target: The device type to optimize for.

    Returns:
        [batch, top + height + bottom, left + width + right, channels].
    """
    batch_size, height, width, _ = get_dimensions(images)
    if all(isinstance(size, int) for size in (height, width, *rows, *columns)):
        if not any((*rows, *columns)):
            return images
        if max(rows) < height and max(columns) < width and target == "gpu":
            return tf.pad(images, [(0, 0), rows, columns, (0, 0)], "REFLECT")
    # A gather copies all channels of a pixel at once, so on a CPU it is faster than `tf.pad`.
    flat_indices = _compute_reflected_indices(batch_size, height, width, *rows, *columns)
    return gather_pixels(images, flat_indices)


def pad_zeros(images: tf.Tensor, margin: int) -> tf.Tensor:
    """Pads `images` [batch, height, width, channels] with `margin` zeros on all four sides."""
    return tf.pad(images, [(0, 0), (margin, margin), (margin, margin), (0, 0)])


@trace_once
def _compute_reflected_indices(
    batch_size: Size, height: Size, width: Size, top: Size, bottom: Size, left: Size, right: Size
) -> tf.Tensor:
    y = reflect_indices(tf.range(-top, height + bottom), height)
    x = reflect_indices(tf.range(-left, width + right), width)
    row_indices = tf.reshape(tf.range(batch_size) * height, [-1, 1]) + y
    return tf.expand_dims(row_indices * width, -1) + x
