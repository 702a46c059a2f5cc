"""Refines each shift into a quadratic warp, by robust Gauss-Newton steps on the band."""

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.control_flow import repeat_times
from inpaint_tf.pipeline.indexing import gather_pixels, get_size, is_inside_image, ravel_indices
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import apply_box_blur, compute_gradients, divide_size
from inpaint_tf.pipeline.warps.band import compute_detail, sample_indices
from inpaint_tf.pipeline.warps.geometry import BASIS_SIZE, Frame
from inpaint_tf.pipeline.window_image import WindowImage

SAMPLES_PER_WARP = 320
STAGE_FACTORS = (4.0, 2.0, 1.0)  # by which each stage downsamples
ITERATIONS_PER_STAGE = 7
NOISE_VARIANCE = 4.0  # squared levels
# Squared pixels. Without it, the fit would bend a warp to match the aliasing of sharp edges.
POSITION_VARIANCE = 3.0
# The precision of a Gaussian prior on each coefficient: none on the shift, most on curvature.
PRIOR = np.tile(np.array([0, 0.5, 0.5, 2, 2, 2], np.float32), 2)
DAMPING, MIN_DAMPING = 1e-4, 1e-2  # Levenberg's: relative to the Hessian's diagonal, and absolute


def fit_warps(
    window: WindowImage, frame: Frame, points: tf.Tensor, weights: tf.Tensor, shifts: tf.Tensor
) -> tf.Tensor:
    """Returns [warps, 6, 2] coefficients.

    Args:
        window: The image to align with itself.
        frame: Its coordinate system.
        points: [count, 2] samples of the band.
        weights: [warps, count]: the importance of each sample to each warp.
        shifts: [warps, 2] initial displacements.
    """
    points = tf.gather(points, sample_indices(weights, SAMPLES_PER_WARP))
    basis = frame.compute_basis(points)
    window = window._replace(image=compute_detail(window))

    def fit_stage(index: tf.Tensor, warps: tf.Tensor) -> tf.Tensor:
        stage = window.downsample_to(divide_size(window.size, tf.gather(STAGE_FACTORS, index)))
        masks, scale = stage.compute_masks(), frame.compute_scale(stage.image)
        is_known = to_weights(~masks.unknown)
        image = apply_box_blur(stage.image * is_known) / (apply_box_blur(is_known) + 1e-3)
        table = tf.concat([image, *compute_gradients(image), to_weights(~masks.invalid_source)], -1)
        expected, _, _, is_expected_valid = _sample_taylor(table, frame.to_positions(points, table))

        def update_warps(_: tf.Tensor, warps: tf.Tensor) -> tf.Tensor:
            positions = frame.to_positions(points + basis @ warps, table)
            actual, dy, dx, is_valid = _sample_taylor(table, positions)
            residuals, is_valid = expected - actual, is_valid * is_expected_valid
            squares = tf.square(residuals)
            variances = tf.reduce_sum(is_valid * squares, 1, keepdims=True)
            variances /= tf.reduce_sum(is_valid, 1, keepdims=True) + 1e-6
            gradient_energy = tf.reduce_mean(tf.square(dy) + tf.square(dx), 1, keepdims=True)
            variances += POSITION_VARIANCE * gradient_energy
            cauchy = is_valid / ((variances + NOISE_VARIANCE + squares) * SAMPLES_PER_WARP)
            jacobian = tf.concat([dy * scale[0] * basis, dx * scale[1] * basis], -1)
            weighted = cauchy * jacobian
            hessian = tf.matmul(weighted, jacobian, transpose_a=True)
            damping = DAMPING * tf.reduce_mean(tf.linalg.diag_part(hessian), 1, keepdims=True)
            flat = tf.reshape(tf.transpose(warps, [0, 2, 1]), [-1, 2 * BASIS_SIZE, 1])
            gradient = tf.matmul(weighted, residuals, transpose_a=True) - PRIOR[:, None] * flat
            flat += tf.linalg.solve(
                hessian + tf.linalg.diag(PRIOR + damping + MIN_DAMPING), gradient
            )
            return tf.transpose(tf.reshape(flat, [-1, 2, BASIS_SIZE]), [0, 2, 1])

        return repeat_times(ITERATIONS_PER_STAGE, update_warps, warps)

    warps = tf.pad(tf.expand_dims(shifts, 1), [(0, 0), (0, BASIS_SIZE - 1), (0, 0)])
    return tf.ensure_shape(
        repeat_times(len(STAGE_FACTORS), fit_stage, warps), [None, BASIS_SIZE, 2]
    )


def _sample_taylor(table: tf.Tensor, positions: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Returns the value, both gradients and the validity in `table`, each as [..., 1].

    The image is smooth, so a first-order expansion at the nearest pixel replaces three more taps.
    """
    nearest, size = tf.round(positions), get_size(table)
    indices = ravel_indices(tf.cast(nearest, tf.int32), size)
    value, dy, dx, is_valid = tf.split(gather_pixels(table, indices), 4, -1)
    y, x = tf.split(positions - nearest, 2, -1)
    return value + y * dy + x * dx, dy, dx, is_valid * to_weights(is_inside_image(positions, size))
