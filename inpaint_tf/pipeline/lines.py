"""Draws the straight edges that enter a hole on one side and leave it on the other.

A Hough transform of the band around the hole proposes lines, and their color profiles on both
sides verify them. A point is a float [..., 2] in pixels from the center of the target.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.indexing import find_coordinates, get_size, is_inside_image, ravel_indices
from inpaint_tf.pipeline.morphology import dilate_mask
from inpaint_tf.pipeline.pixel_values import compute_luma, to_weights
from inpaint_tf.pipeline.resampling import (
    apply_low_pass,
    compute_gradients,
    pool_maxima,
    sample_bilinear,
)
from inpaint_tf.pipeline.window_image import WindowImage

BAND_SIGMA = 0.5  # inradii
ANGLE_COUNT = 512  # in a full turn, since an edge has a dark side and a bright one
ANGLES = np.linspace(0, 2 * np.pi, ANGLE_COUNT, endpoint=False, dtype=np.float32)
ANGLE_OFFSETS = np.arange(-12, 13, dtype=np.int32)  # around its gradient, at which a pixel votes
PEAK_ANGLES, PEAK_PIXELS = 17, 5  # the neighborhood in which a proposal has the most votes
LINE_COUNT, SAMPLES_PER_LINE = 16, 192
HALF_WIDTH = 3  # pixels, of a profile
MIN_CORRELATION = 0.65  # between the two sides' profiles
MIN_SIDE_LENGTH = 2.0  # pixels of the band, weighted
NOISE_VARIANCE = 9.0  # squared levels


class Band(NamedTuple):
    """The known pixels around a target."""

    image: tf.Tensor  # [height, width, channels]
    weights: tf.Tensor  # [height, width, 1]: 1 beside the target, and 0 in holes and far from it
    center: tf.Tensor  # the target's mean coordinates
    radius: tf.Tensor  # around `center`, which covers the band


class Lines(NamedTuple):
    """The points whose projections on `normals` equal `offsets`."""

    normals: tf.Tensor  # [lines, 2]
    offsets: tf.Tensor  # [lines]

    @property
    def directions(self) -> tf.Tensor:
        return tf.reverse(self.normals, [1]) * [1.0, -1.0]


class Side(NamedTuple):
    """Weighted means over the part of each line that is in the band, on one side of the target."""

    profiles: tf.Tensor  # [lines, 2 × HALF_WIDTH + 1, channels]: the colors across the line
    positions: tf.Tensor  # [lines]: along the line
    variances: tf.Tensor  # [lines]: across the line
    lengths: tf.Tensor  # [lines]: the sums of the weights


def draw_lines(window: WindowImage) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the image with a strip along each verified line, and the bool mask of the strips."""
    masks = window.compute_masks()
    coordinates = find_coordinates(masks.target)
    center = tf.reduce_mean(tf.cast(coordinates, tf.float32), 0)
    points = tf.cast(coordinates, tf.float32) - center
    proximity = apply_low_pass(to_weights(masks.target), BAND_SIGMA * window.inradius)
    weights = tf.clip_by_value(4 * proximity - 0.08, 0.0, 1.0)
    weights *= to_weights(~dilate_mask(masks.invalid_source, 1))
    radius = tf.reduce_max(tf.norm(points, axis=1)) + window.inradius + PEAK_PIXELS
    band = Band(window.image, weights, center, radius)

    lines = _propose_lines(band)
    colors, is_drawn = _interpolate_profiles(points, lines, *_measure_sides(band, lines))
    strips = tf.scatter_nd(coordinates, colors, tf.shape(window.image))
    mask = tf.scatter_nd(coordinates, tf.cast(is_drawn, tf.float32), window.size) > 0
    image = tf.where(mask[..., None], strips, window.image)
    return tf.ensure_shape(image, window.image.shape), tf.ensure_shape(mask, [None, None])


def _propose_lines(band: Band) -> Lines:
    """Returns the lines that have the most gradient along them, on both sides of the center."""
    coordinates = find_coordinates(band.weights[..., 0] > 0)
    table = tf.concat([*compute_gradients(compute_luma(band.image)), band.weights], -1)
    dy, dx, weights = tf.split(tf.gather_nd(table, coordinates), 3, -1)
    y, x = tf.split(tf.cast(coordinates, tf.float32) - band.center, 2, -1)
    angles = tf.cast(tf.round(tf.atan2(dy, dx) / ANGLES[1]), tf.int32)
    angles = (angles + ANGLE_OFFSETS) % ANGLE_COUNT
    sines, cosines = tf.gather(np.sin(ANGLES), angles), tf.gather(np.cos(ANGLES), angles)

    max_offset = tf.cast(band.radius, tf.int32)
    offsets = tf.cast(tf.round(y * sines + x * cosines), tf.int32) + max_offset
    size = tf.stack([ANGLE_COUNT, 2 * max_offset + 1])
    sides = tf.cast(y * cosines > x * sines, tf.int32)
    bins = 2 * ravel_indices(tf.stack([angles, offsets], -1), size) + sides
    # The root favors a long edge over a short one of high contrast.
    votes = tf.broadcast_to(weights * (dy * dy + dx * dx) ** 0.25, tf.shape(bins))
    sums = tf.math.unsorted_segment_sum(votes, bins, 2 * tf.reduce_prod(size))
    scores = tf.reshape(sums[::2] * sums[1::2], size)
    peaks = tf.where(scores == pool_maxima(scores, PEAK_ANGLES, PEAK_PIXELS), scores, 0.0)
    best = tf.math.top_k(tf.reshape(peaks, [-1]), LINE_COUNT).indices
    normals = tf.gather(np.stack([np.sin(ANGLES), np.cos(ANGLES)], 1), best // size[1])
    return Lines(normals, tf.cast(best % size[1] - max_offset, tf.float32))


def _measure_sides(band: Band, lines: Lines) -> tuple[Side, Side]:
    along = tf.linspace(-band.radius, band.radius, SAMPLES_PER_LINE)
    across = lines.offsets[:, None] + np.arange(-HALF_WIDTH, HALF_WIDTH + 1, dtype=np.float32)
    positions = band.center + along[:, None, None] * lines.directions[:, None, None]
    positions += across[:, None, :, None] * lines.normals[:, None, None]
    samples = sample_bilinear(tf.concat([band.image, band.weights], -1), positions)
    is_inside = is_inside_image(positions, get_size(band.image))
    colors, weights = samples[..., :-1], tf.reduce_min(tf.where(is_inside, samples[..., -1], 0), 2)
    variances = tf.reduce_mean(tf.math.reduce_variance(colors, 2), -1) + NOISE_VARIANCE

    def measure_side(is_included: tf.Tensor) -> Side:
        side_weights = tf.where(is_included, weights, 0.0)
        totals = tf.reduce_sum(side_weights, 1)
        fractions = side_weights / (totals[:, None] + 1e-6)
        return Side(
            profiles=tf.reduce_sum(fractions[..., None, None] * colors, 1),
            positions=tf.reduce_sum(fractions * along, 1),
            variances=tf.reduce_sum(fractions * variances, 1),
            lengths=totals * (along[1] - along[0]),
        )

    return measure_side(along < 0), measure_side(along > 0)


def _compute_strengths(first: Side, second: Side) -> tf.Tensor:
    """Returns the covariance of each line's two profiles, or 0 if they do not match."""
    deviations = (x.profiles - tf.reduce_mean(x.profiles, 1, True) for x in (first, second))
    covariances = tf.reduce_mean(tf.multiply(*deviations), [1, 2])
    is_verified = covariances > MIN_CORRELATION * tf.sqrt(first.variances * second.variances)
    is_verified &= tf.minimum(first.lengths, second.lengths) > MIN_SIDE_LENGTH
    return tf.where(is_verified, covariances, 0.0)


def _interpolate_profiles(
    points: tf.Tensor, lines: Lines, first: Side, second: Side
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the colors of the strongest line at each point, and whether there is one."""
    across = tf.matmul(points, lines.normals, transpose_b=True) - lines.offsets
    along = tf.matmul(points, lines.directions, transpose_b=True) - first.positions
    fractions = tf.math.divide_no_nan(along, second.positions - first.positions)
    is_near = (tf.abs(across) <= HALF_WIDTH) & (fractions > 0) & (fractions < 1)
    strengths = tf.where(is_near, _compute_strengths(first, second), 0.0)
    best = tf.argmax(strengths, 1, tf.int32)
    across, fractions = (tf.gather(x, best, batch_dims=1) for x in (across, fractions))
    positions = tf.stack([tf.cast(best, tf.float32), across + HALF_WIDTH], 1)
    profiles = tf.concat([first.profiles, second.profiles], -1)
    start, stop = tf.split(sample_bilinear(profiles, positions), 2, -1)
    return start + fractions[:, None] * (stop - start), tf.reduce_max(strengths, 1) > 0
