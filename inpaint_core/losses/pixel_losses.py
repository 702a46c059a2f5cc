"""Losses on pixels. Images are [batch, height, width, 3] in [-1, 1], and each loss is a scalar."""

import tensorflow as tf

MAX_PSNR = 40.0  # dB; without a limit, one easy image would dominate the gradient of its batch
TINT_CELL_SIZE = 8


def compute_l1_loss(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns the float32 mean absolute error between two tensors of any shape."""
    return tf.reduce_mean(tf.abs(tf.cast(predictions, tf.float32) - tf.cast(targets, tf.float32)))


def compute_psnr_loss(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns the mean of `MAX_PSNR` minus each image's PSNR, smoothly limited to >= 0."""
    errors = tf.reduce_mean(tf.square((predictions - targets) / 2), [1, 2, 3])
    return tf.reduce_mean(tf.math.log1p(errors * 10 ** (MAX_PSNR / 10))) * 10 / tf.math.log(10.0)


def compute_tint_loss(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns the mean chroma error of 8×8 cells, which is insensitive to luma and texture."""
    errors = tf.nn.avg_pool2d(predictions - targets, TINT_CELL_SIZE, TINT_CELL_SIZE, "VALID")
    return compute_l1_loss(errors, tf.reduce_mean(errors, -1, keepdims=True))
