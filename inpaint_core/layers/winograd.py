"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray 2016), for CPUs.

With an r×r kernel, a tile of m×m outputs needs (m + r - 1)² multiplications instead of m²r². Two
gathers implement the padding, the dilation and the tiling; the rest is matrix products.
"""

import functools
import math

import numpy as np
import tensorflow as tf

from inpaint_core.layers.padding import reflect_indices
from inpaint_core.tensor_ops import Size, ceil_divide, gather_pixels, get_dimensions, trace_once

KERNEL_SIZE = 3  # r
# The finite interpolation points, chosen to minimize float32 rounding error.
INTERPOLATION_POINTS = (0.625, -0.625, 0, 1.5, -1.5)
# Below this channels · filters / (channels + filters), the transforms cost more than they save.
MIN_EFFECTIVE_WIDTH = 64
MIN_PRODUCT_COUNT = 2**23  # pixels · channels · filters; below it, op dispatch dominates
MAX_CONNECTIONS_PER_PIXEL = 128  # above it, reading the kernel of a 4×4 tile dominates


def select_tile_size(pixel_count: int, kernel: tf.Tensor, dilation: int = 1) -> int | None:
    """Selects the fastest implementation of a convolution, by measured thresholds.

    Args:
        pixel_count: batch · height · width of the input.
        kernel: [3, 3, channels, filters].
        dilation: The dilation rate.

    Returns:
        The tile size m, or None if oneDNN's direct convolution is faster.
    """
    *_, channel_count, filter_count = kernel.shape
    connection_count = channel_count * filter_count
    is_narrow = connection_count / (channel_count + filter_count) < MIN_EFFECTIVE_WIDTH
    if is_narrow or pixel_count * connection_count < MIN_PRODUCT_COUNT:
        return None
    # With a large dilation, most of a 4×4 tile would be outside the image.
    return 2 if dilation > 8 or connection_count > MAX_CONNECTIONS_PER_PIXEL * pixel_count else 4


def transform_kernel(kernel: tf.Tensor, tile_size: int) -> tf.Tensor:
    """Maps `kernel` [3, 3, channels, filters] to float32 [(tile_size + 2)², channels, filters]."""
    _, kernel_transform, _ = _compute_transforms(tile_size)
    taps = tf.reshape(tf.cast(kernel, tf.float32), [KERNEL_SIZE**2, -1])
    return tf.reshape(kernel_transform @ taps, [len(kernel_transform), *kernel.shape[2:]])


def convolve_tiles(
    images: tf.Tensor, transformed_kernel: tf.Tensor, dilation: int, margin: int
) -> tf.Tensor:
    """Computes a stride-1 convolution in float32, because the transforms amplify rounding error.

    Args:
        images: [batch, height, width, channels].
        transformed_kernel: The result of `transform_kernel`.
        dilation: The dilation rate.
        margin: The reflection padding on each side.

    Returns:
        [batch, height', width', filters] in the dtype of `images`, where each size grows by
        2 · (margin - dilation).
    """
    tile_area, channel_count, filter_count = transformed_kernel.shape
    tile_size = math.isqrt(tile_area) - (KERNEL_SIZE - 1)
    input_transform, _, output_transform = _compute_transforms(tile_size)
    input_indices, output_indices = _compute_tile_indices(
        *get_dimensions(images)[:3], tile_size, dilation, margin
    )
    tiles = tf.reshape(gather_pixels(tf.cast(images, tf.float32), input_indices), [tile_area, -1])
    tiles = tf.reshape(input_transform @ tiles, [tile_area, -1, channel_count])
    products = tf.reshape(tiles @ transformed_kernel, [tile_area, -1])
    outputs = tf.reshape(output_transform @ products, [-1, filter_count])
    return tf.cast(gather_pixels(outputs, output_indices), images.dtype)


@functools.cache
def _compute_transforms(tile_size: int) -> tuple[np.ndarray, ...]:
    """Returns the Toom-Cook matrices for a flattened input tile, kernel and output tile."""
    input_size = tile_size + KERNEL_SIZE - 1

    def build_vandermonde(term_count: int) -> np.ndarray:
        points = INTERPOLATION_POINTS[: input_size - 1]
        row_at_infinity = np.eye(term_count)[-1]
        return np.vstack([np.vander(points, term_count, increasing=True), row_at_infinity])

    transforms_1d = (
        np.linalg.inv(build_vandermonde(input_size)).T,
        build_vandermonde(KERNEL_SIZE),
        build_vandermonde(tile_size).T,
    )
    return tuple(np.kron(matrix, matrix).astype(np.float32) for matrix in transforms_1d)


@trace_once
def _compute_tile_indices(
    batch_size: Size, height: Size, width: Size, tile_size: Size, dilation: Size, margin: Size
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the flat indices that gather the input tiles, and those that gather the output.

    Tiles are laid out as [y in tile, x in tile, batch, tile row, tile column].
    """
    rows, tile_y, offset_y = _tile_axis(height, tile_size, dilation, margin)
    columns, tile_x, offset_x = _tile_axis(width, tile_size, dilation, margin)
    (input_size, row_count), (_, column_count) = get_dimensions(rows), get_dimensions(columns)
    image_indices = tf.reshape(tf.range(batch_size), [-1, 1, 1])
    tile_count = batch_size * row_count * column_count

    row_starts = (image_indices * height + tf.reshape(rows, [input_size, 1, 1, -1, 1])) * width
    input_indices = row_starts + tf.reshape(columns, [input_size, 1, 1, -1])
    y = tf.expand_dims(offset_y * (tile_size * tile_count) + tile_y * column_count, -1)
    x = offset_x * tile_count + tile_x
    return input_indices, image_indices * (row_count * column_count) + y + x


def _tile_axis(
    length: Size, tile_size: Size, dilation: Size, margin: Size
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the input indices [tile_size + 2, tiles], and each output's tile and offset in it."""
    output_length = length + (2 * margin - dilation * (KERNEL_SIZE - 1))
    span = tile_size * dilation
    tile_indices = tf.range(ceil_divide(output_length, span) * dilation)
    starts = tile_indices // dilation * span + tile_indices % dilation
    offsets = tf.expand_dims(dilation * tf.range(tile_size + (KERNEL_SIZE - 1)) - margin, -1)
    output_indices = tf.range(output_length)
    output_tiles = output_indices // span * dilation + output_indices % dilation
    output_offsets = output_indices % span // dilation
    return reflect_indices(starts + offsets, length), output_tiles, output_offsets
