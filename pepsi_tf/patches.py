"""Inner products of 3×3 patches, at about an eighth of the cost of extracting the patches.

The inner product of two patches is the sum of nine pixel products, which lie on one diagonal of
the pixels' Gram matrix. In row-major order, the next column is 1 element along that diagonal, and
the next row is `width` elements along it.

The queries are the zero-padded patches around every pixel. The keys are the patches that lie
entirely inside the image.
"""

import tensorflow as tf

from inpaint_core.layers.padding import pad_zeros
from inpaint_core.tensor_ops import Size, get_dimensions

PATCH_SIZE = 3
MARGIN = PATCH_SIZE - 1


def sum_patches(values: tf.Tensor, padding: str) -> tf.Tensor:
    """Sums `values` [batch, height, width, 1] over each "SAME" (query) or "VALID" (key) patch."""
    padded = pad_zeros(values, 1) if padding == "SAME" else values
    return tf.nn.avg_pool2d(padded, PATCH_SIZE, 1, "VALID") * PATCH_SIZE**2


def compute_patch_products(foreground: tf.Tensor, background: tf.Tensor) -> tf.Tensor:
    """Computes the inner product of every query with every key.

    Args:
        foreground: The source of the queries, [batch, h, w, channels].
        background: The source of the keys, [batch, H, W, channels].

    Returns:
        [batch, h, w, H - 2, W - 2].
    """
    batch_size, height, width, channel_count = get_dimensions(foreground)
    _, key_height, key_width, _ = get_dimensions(background)
    gram = tf.matmul(
        tf.reshape(pad_zeros(foreground, 1), [batch_size, -1, channel_count]),
        tf.reshape(background, [batch_size, -1, channel_count]),
        transpose_b=True,
    )
    sums = _sum_diagonals(_sum_diagonals(gram, width + MARGIN, key_width), 1, 1)
    # Drop the patches that wrap around the end of a row.
    sums = tf.pad(sums, [(0, 0), (0, MARGIN), (0, MARGIN)])
    grid = tf.reshape(sums, [batch_size, height, width + MARGIN, key_height - MARGIN, key_width])
    return grid[:, :, :width, :, : key_width - MARGIN]


def paste_patches(weights: tf.Tensor, background: tf.Tensor) -> tf.Tensor:
    """Overlap-adds each query's weighted sum of keys: the adjoint of `compute_patch_products`.

    Args:
        weights: [batch, h, w, H - 2, W - 2].
        background: The source of the keys, [batch, H, W, channels].

    Returns:
        [batch, h, w, channels].
    """
    batch_size, height, width, *_ = get_dimensions(weights)
    *_, key_width, channel_count = get_dimensions(background)
    grid = tf.pad(weights, [(0, 0), (0, 0), (0, MARGIN), (0, 0), (0, MARGIN)])
    sums = tf.reshape(grid, [batch_size, height * (width + MARGIN), -1])[:, :-MARGIN, :-MARGIN]
    pixel_weights = _scatter_diagonals(_scatter_diagonals(sums, 1, 1), width + MARGIN, key_width)
    padded = pixel_weights @ tf.reshape(background, [batch_size, -1, channel_count])
    padded = tf.reshape(padded, [batch_size, height + MARGIN, width + MARGIN, channel_count])
    return padded[:, 1:-1, 1:-1]


def _sum_diagonals(matrices: tf.Tensor, row_step: Size, column_step: Size) -> tf.Tensor:
    """Returns out[i, j] = Σ matrices[i + k·row_step, j + k·column_step] over k < PATCH_SIZE."""
    batch_size, row_count, column_count = get_dimensions(matrices)
    size = [batch_size, row_count - MARGIN * row_step, column_count - MARGIN * column_step]
    return tf.add_n(
        [tf.slice(matrices, [0, k * row_step, k * column_step], size) for k in range(PATCH_SIZE)]
    )


def _scatter_diagonals(matrices: tf.Tensor, row_step: Size, column_step: Size) -> tf.Tensor:
    """Applies the adjoint of `_sum_diagonals`."""
    paddings = (
        [(0, 0), *((k * step, (MARGIN - k) * step) for step in (row_step, column_step))]
        for k in range(PATCH_SIZE)
    )
    return tf.add_n([tf.pad(matrices, padding) for padding in paddings])
