"""Measures each warp's error on the band, and interpolates it into the target."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_tf.pipeline.indexing import find_coordinates, get_size, is_inside_image, ravel_indices
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import divide_size, resize_bilinear, sample_bilinear
from inpaint_tf.pipeline.warps.geometry import Frame
from inpaint_tf.pipeline.window_image import WindowImage

BIN_SIZE = 2.7  # cells on a side of the bins in which samples are summed
KERNEL_RADIUS = 0.6  # bins. Beyond it, a sample's weight falls with the fourth power of distance
NOISE_VARIANCE = 4.0  # squared levels
BIAS_WEIGHT = 0.09  # of a local color bias in the error. It is low because the bias is corrected
MIN_SUPPORT, UNSUPPORTED_MISMATCH = 0.15, 2.0
MIN_DENSITY = 0.005  # relative to the band's own


class BandScores(NamedTuple):
    """Statistics of the nearby band, for each cell of a grid."""

    mismatch: tf.Tensor  # [height, width, warps]: RMS error, about 1 for an unrelated source
    support: tf.Tensor  # [height, width, warps]: the fraction that has a valid source
    contrast: tf.Tensor  # [height, width, 1]: the geometric mean, which one edge does not dominate
    log_density: tf.Tensor  # [height, width, 1]: 0 on the band, and negative away from it


def sample_sources(
    window: WindowImage, frame: Frame, points: tf.Tensor, warps: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the [points, warps, channels] warped colors and their [points, warps, 1] validity."""
    image = tf.concat([window.image, to_weights(window.compute_masks().invalid_source)], -1)
    positions = frame.to_positions(frame.warp_points(points, warps), image)
    samples = sample_bilinear(image, positions)
    is_valid = (samples[..., -1] < 0.01) & is_inside_image(positions, get_size(image))
    return samples[..., :-1], to_weights(is_valid)


def score_warps(
    window: WindowImage,
    frame: Frame,
    points: tf.Tensor,
    warps: tf.Tensor,
    grid: tf.Tensor,
    box: BoundingBox,
) -> BandScores:
    """Compares `window` with its warps at the band's `points`, for the cells in `box` of `grid`."""
    colors, is_valid = sample_sources(window, frame, points, warps)
    # Candidate 0 is constant, so its error is the band's own variance.
    colors = tf.pad(colors, [(0, 0), (1, 0), (0, 0)])
    is_valid = tf.pad(is_valid, [(0, 0), (1, 0), (0, 0)], constant_values=1)
    expected = sample_bilinear(window.image, frame.to_positions(points, window.image))
    residuals = tf.expand_dims(expected, 1) - colors

    size = divide_size(box.size, BIN_SIZE)
    cells = frame.to_positions(points, grid) + 0.5 - tf.cast(box.start, tf.float32)
    bins = ravel_indices(tf.cast(cells * tf.cast(size / box.size, tf.float32), tf.int32), size)
    y, x = tf.unstack(tf.cast(find_coordinates(tf.ones(size, tf.bool)), tf.float32), 2, -1)
    squared_distances = tf.square(y - y[:, None]) + tf.square(x - x[:, None])

    def average_samples(values: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each bin's weighted mean of the valid samples, and their total weight."""
        samples = tf.concat([values * is_valid, is_valid], -1)
        sums = tf.tensordot(kernel, tf.math.unsorted_segment_sum(samples, bins, tf.size(y)), 1)
        sums = tf.ensure_shape(sums, [None, None, samples.shape[-1]])
        return sums[..., :-1] / (sums[..., -1:] + 1e-9), sums[..., -1]

    biases = tf.gather(average_samples(residuals, tf.exp(-0.5 * squared_distances))[0], bins)
    squares = tf.reduce_mean(tf.square(residuals - biases), -1) + NOISE_VARIANCE
    bias_errors = tf.pad(tf.reduce_mean(tf.square(biases[:, 1:]), -1), [(0, 0), (1, 0)])
    means, densities = average_samples(
        tf.stack([squares + BIAS_WEIGHT * bias_errors, tf.math.log(squares)], -1),
        1 / tf.square(squared_distances + KERNEL_RADIUS**2),
    )
    errors, density = tf.maximum(means[..., 0], NOISE_VARIANCE), densities[:, :1] + 1e-9
    support = densities[:, 1:] / density
    # A small error on a small part of the band is no evidence of a match.
    prior = tf.nn.relu(1 - support / MIN_SUPPORT)
    scores = BandScores(
        mismatch=tf.sqrt(errors[:, 1:] / (2 * errors[:, :1])) + UNSUPPORTED_MISMATCH * prior,
        support=support,
        contrast=tf.exp(means[:, :1, 1] / 2),
        log_density=tf.math.log(tf.maximum(density / tf.reduce_max(density), MIN_DENSITY)),
    )
    return tf.nest.map_structure(
        lambda score: resize_bilinear(tf.reshape(score, [*tf.unstack(size), -1]), box.size), scores
    )
