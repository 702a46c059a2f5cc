"""Sliding-window operations on bool [height, width] masks. All but `pool_mean` accept a batch."""

import tensorflow as tf


def dilate_mask(mask: tf.Tensor, radius: int) -> tf.Tensor:
    """Dilates by a square of side 2 × `radius` + 1."""
    padding = [(0, 0)] * (len(mask.shape) - 2) + [(radius, radius)] * 2
    return pool_any(tf.pad(mask, padding), 2 * radius + 1)


def find_boundary(mask: tf.Tensor, width: int = 1) -> tf.Tensor:
    """Returns the pixels outside `mask` that are within `width` of it."""
    return dilate_mask(mask, width) & ~mask


def pool_any(mask: tf.Tensor, side_length: int) -> tf.Tensor:
    """Returns whether each square inside `mask` has a true value, indexed by its first corner."""
    pooled_length = 1
    while step := min(pooled_length, side_length - pooled_length):
        mask = mask[..., step:, :] | mask[..., :-step, :]
        mask = mask[..., step:] | mask[..., :-step]
        pooled_length += step
    return mask


def pool_mean(mask: tf.Tensor, side_length: int) -> tf.Tensor:
    """Returns the true fraction of each square inside `mask`, indexed by its first corner."""
    sums = tf.pad(tf.cumsum(tf.cumsum(tf.cast(mask, tf.int32), 0), 1), [(1, 0), (1, 0)])
    sums = sums[side_length:] - sums[:-side_length]
    return tf.cast(sums[:, side_length:] - sums[:, :-side_length], tf.float32) / side_length**2
