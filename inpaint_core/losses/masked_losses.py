"""The balanced objective's losses, which weight each position by how much of it is in the hole.

`images` and `masks` are as in `inpaint_core.model`, square, and every loss is a float32 scalar.
"""

from collections.abc import Sequence

import tensorflow as tf

from inpaint_core.backbones.vgg import Activations
from inpaint_core.layers.padding import pad_zeros
from inpaint_core.losses.feature_losses import compute_cell_moments

BORDER_RADIUS = 4  # pixels inside the hole's edge
PERCEPTUAL_LAYER_WEIGHTS = {"relu3_3": 0.5, "relu4_3": 1.0, "relu5_3": 1.0}
STATISTICS_LAYERS = ("relu1_2", "relu2_2", "relu3_3")
STATISTICS_GRID_SIZE = 8  # cells along each side
REAL_LABEL, FAKE_LABEL = 0.9, 0.03  # smoothed, so that a small dataset does not saturate the loss


def compute_masked_mean(values: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """Averages `values` [batch, n, n, 1], weighted by the square root of each cell's hole area."""
    cell_size = masks.shape[1] // values.shape[1]
    weights = tf.sqrt(tf.nn.avg_pool2d(masks, cell_size, cell_size, "VALID"))
    return _compute_weighted_mean(values, weights)


def compute_pixel_losses(
    predictions: tf.Tensor, images: tf.Tensor, masks: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Computes the reconstruction losses of the raw `predictions`.

    Returns:
        "hole_l1" and "known_l1"; "border_l1", near the hole's edge; "hole_rmse", averaged over
        images; and "low_frequency", the L1 of the error after box filters of 8 and 24 pixels.
    """
    errors = predictions - images
    absolute_errors = tf.reduce_mean(tf.abs(errors), -1, keepdims=True)
    known_fractions = _apply_box_filter(1 - masks, 2 * BORDER_RADIUS + 1, stride=1)
    squared_errors = tf.math.divide_no_nan(
        tf.reduce_mean(tf.square(errors) * masks, [1, 2, 3]), tf.reduce_mean(masks, [1, 2, 3])
    )
    pooled_errors = tf.nn.avg_pool2d(errors * masks, 4, 4, "VALID")
    smooth_errors = [_apply_box_filter(pooled_errors, size, stride=size // 2) for size in (2, 6)]
    low_frequency = tf.reduce_mean([tf.reduce_mean(tf.abs(values)) for values in smooth_errors])
    return {
        "hole_l1": _compute_weighted_mean(absolute_errors, masks),
        "border_l1": _compute_weighted_mean(absolute_errors, masks * known_fractions),
        "hole_rmse": tf.reduce_mean(tf.sqrt(squared_errors + 1e-3)),
        "low_frequency": tf.math.divide_no_nan(low_frequency, tf.reduce_mean(masks)),
        "known_l1": _compute_weighted_mean(absolute_errors, 1 - masks),
    }


def compute_masked_perceptual_loss(
    features: Activations, targets: Activations, masks: tf.Tensor
) -> tf.Tensor:
    """Returns the squared distance between the deep layers' unit feature vectors."""
    losses = []
    for name, weight in PERCEPTUAL_LAYER_WEIGHTS.items():
        errors = normalize_features(features[name]) - normalize_features(targets[name])
        distances = tf.reduce_sum(tf.square(errors), -1, keepdims=True)
        losses.append(weight * compute_masked_mean(distances, masks))
    return tf.add_n(losses)


def compute_statistics_loss(
    features: Activations, targets: Activations, masks: tf.Tensor
) -> tf.Tensor:
    """Returns the relative L1 loss between the shallow layers' local moments."""
    losses = []
    for name in STATISTICS_LAYERS:
        cell_size = features[name].shape[1] // STATISTICS_GRID_SIZE
        target_moments = compute_cell_moments(targets[name], cell_size)
        errors = tf.abs(compute_cell_moments(features[name], cell_size) - target_moments)
        loss = compute_masked_mean(tf.reduce_mean(errors, -1, keepdims=True), masks)
        losses.append(loss / tf.reduce_mean(target_moments))
    return tf.add_n(losses)


def compute_cross_entropies(
    logit_maps: Sequence[tf.Tensor], label: float, masks: tf.Tensor
) -> list[tf.Tensor]:
    """Returns the binary cross-entropy of each of `logit_maps` [batch, n, n, 1] with `label`."""
    return [
        compute_masked_mean(tf.nn.softplus(logits) - label * logits, masks) for logits in logit_maps
    ]


def normalize_features(features: tf.Tensor) -> tf.Tensor:
    """Scales each vector of `features` [..., channels] to unit length, in float32."""
    features = tf.cast(features, tf.float32)
    return features * tf.math.rsqrt(tf.reduce_sum(tf.square(features), -1, keepdims=True) + 1e-4)


def _compute_weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


def _apply_box_filter(values: tf.Tensor, size: int, stride: int) -> tf.Tensor:
    return tf.nn.avg_pool2d(pad_zeros(values, size // 2), size, stride, "VALID")
