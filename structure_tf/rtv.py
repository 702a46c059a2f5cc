"""The structure stream's targets: relative total variation (RTV) smoothing, Xu et al. 2012.

The parameters are StructureFlow's. Internally, images are planar: [batch, channels, height, width].
"""

import numpy as np
import tensorflow as tf

from structure_tf.solver import EdgeValues, compute_differences, solve_smoothing_system

SMOOTHNESS_WEIGHT = 0.015  # λ
SIGMAS = (3.0, 1.5, 0.75)  # the texture scale of each round
EPSILON = 1e-3  # ε and ε_s
ITERATION_FRACTIONS = (0.2, 0.3, 0.5)  # by round: later systems have a larger condition number


@tf.function(jit_compile=True, autograph=False)
def remove_texture(images: tf.Tensor, iterations: int) -> tf.Tensor:
    """Smooths away texture and keeps structural edges.

    Args:
        images: float32 [batch, height, width, 3] in [0, 1], with sizes divisible by 16.
        iterations: The total number of conjugate gradient iterations.

    Returns:
        The smoothed images, with the same shape and range.
    """
    planes = structure = tf.transpose(images, [0, 3, 1, 2])
    for sigma, fraction in zip(SIGMAS, ITERATION_FRACTIONS, strict=True):
        weights = _compute_texture_weights(structure, sigma)
        structure = solve_smoothing_system(weights, planes, structure, round(fraction * iterations))
    return tf.transpose(structure, [0, 2, 3, 1])


def _compute_texture_weights(structure: tf.Tensor, sigma: float) -> EdgeValues:
    """Returns weights that are large where a blur cancels the gradient, as it does in texture."""

    def invert_mean(magnitudes: tf.Tensor) -> tf.Tensor:
        return 1 / tf.maximum(tf.reduce_mean(magnitudes, 1, keepdims=True), EPSILON)

    dx, dy = compute_differences(structure)
    scale = SMOOTHNESS_WEIGHT / 2 * invert_mean(tf.sqrt(dx * dx + dy * dy))
    blurred_differences = compute_differences(_apply_gaussian_blur(structure, sigma))
    return EdgeValues(*(scale * invert_mean(tf.abs(values)) for values in blurred_differences))


def _apply_gaussian_blur(planes: tf.Tensor, sigma: float) -> tf.Tensor:
    """Convolves with a zero-padded Gaussian whose length is round(5σ), rounded up to odd."""
    radius = round(5 * sigma) // 2
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    taps /= taps.sum()
    height, width = planes.shape[2:]
    padded = tf.pad(planes, [(0, 0), (0, 0), (radius, radius), (radius, radius)])
    # Sums of shifted slices stay in float32 on a GPU, where a convolution would round to TF32.
    rows = tf.add_n([tap * padded[:, :, i : i + height] for i, tap in enumerate(taps.tolist())])
    return tf.add_n([tap * rows[..., i : i + width] for i, tap in enumerate(taps.tolist())])
