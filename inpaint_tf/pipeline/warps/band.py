"""The band of known pixels around a target, on which warps are proposed, fitted and scored."""

import tensorflow as tf

from inpaint_tf.pipeline.control_flow import repeat_times
from inpaint_tf.pipeline.indexing import unravel_indices
from inpaint_tf.pipeline.pixel_values import compute_luma, to_weights
from inpaint_tf.pipeline.resampling import apply_low_pass
from inpaint_tf.pipeline.window_image import WindowImage

BAND_SIGMA = 0.4  # inradii
HIGH_PASS_SIGMA = 0.65  # inradii
SAMPLE_COUNT = 2048
ANCHOR_COUNT = 12


def compute_band_weights(window: WindowImage) -> tf.Tensor:
    """Returns [height, width] weights that are 0 in holes and decay away from the target."""
    masks = window.compute_masks()
    proximity = apply_low_pass(to_weights(masks.target), BAND_SIGMA * window.inradius)[..., 0]
    return tf.where(masks.unknown, 0.0, tf.clip_by_value(proximity - 0.03, 0.0, 0.4))


def compute_detail(window: WindowImage) -> tf.Tensor:
    """Returns the [height, width, 1] high-passed luma, since any shift explains a gradient."""
    luma = compute_luma(window.image) + tf.reduce_sum(window.image[..., 3:], -1, keepdims=True)
    return luma - apply_low_pass(luma, HIGH_PASS_SIGMA * window.inradius)


def sample_indices(weights: tf.Tensor, count: int) -> tf.Tensor:
    """Draws [rows, count] column indices in proportion to `weights`, by systematic sampling."""
    totals = tf.cumsum(weights, 1)
    quantiles = (tf.range(count, dtype=tf.float32) + 0.5) / count
    return tf.searchsorted(totals, quantiles * totals[:, -1:])


def sample_band(window: WindowImage) -> tf.Tensor:
    """Returns the int32 coordinates of `SAMPLE_COUNT` pixels of the band."""
    weights = tf.reshape(compute_band_weights(window), [1, -1])
    return unravel_indices(sample_indices(weights, SAMPLE_COUNT)[0], window.size)


def select_anchors(points: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Returns `ANCHOR_COUNT` points spread along the band: k-means from farthest-point sampling."""

    def compute_distances(anchors: tf.Tensor) -> tf.Tensor:
        squared_norms = tf.reduce_sum(tf.square(anchors), 1, keepdims=True)
        products = tf.matmul(anchors, points, transpose_b=True)
        return squared_norms - 2 * products + tf.reduce_sum(tf.square(points), 1)

    def add_farthest_point(_: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        index = tf.argmax(tf.reduce_min(compute_distances(anchors), 0))
        return tf.concat([anchors, tf.gather(points, [index])], 0)

    first = tf.random.stateless_uniform([1], tf.stack([seed, -2]), 0, SAMPLE_COUNT, tf.int32)
    anchors = repeat_times(ANCHOR_COUNT - 1, add_farthest_point, tf.gather(points, first))
    nearest = tf.argmin(compute_distances(anchors), 0)
    return tf.math.unsorted_segment_mean(points, nearest, ANCHOR_COUNT)
