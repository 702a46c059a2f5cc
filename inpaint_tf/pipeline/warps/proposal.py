"""Proposes shifts under which the known image matches a part of the band."""

import numpy as np
import tensorflow as tf

from inpaint_core.tensor_ops import ceil_divide
from inpaint_tf.pipeline.indexing import find_coordinates, unravel_indices
from inpaint_tf.pipeline.warps.band import compute_band_weights, compute_detail
from inpaint_tf.pipeline.warps.geometry import Frame, compute_proximity
from inpaint_tf.pipeline.window_image import WindowImage

MAX_SHIFT = 6.5  # inradii
SHIFTS_PER_ANCHOR = 3
PEAK_SPACING = 4  # pixels. Each block of this side has at most one peak
NOISE_VARIANCE = 8.0  # squared levels of detail that are too faint to match
MIN_COVERAGE = 0.45  # the fraction of the nearby target that a shift must map to valid sources
COVERAGE_PENALTY, LENGTH_PENALTY = 0.15, 0.04
RIDGE_PENALTY = 0.1  # for a block beside a better one, which probably has the same match


def propose_shifts(
    window: WindowImage, frame: Frame, anchors: tf.Tensor, sigmas: tf.Tensor
) -> tf.Tensor:
    """Returns the [anchors, SHIFTS_PER_ANCHOR, 2] best shifts, in inradii.

    Args:
        window: At a small scale, since every shift is compared.
        frame: The window's coordinate system.
        anchors: [anchors, 2] points.
        sigmas: [anchors] radii of the part of the band that each anchor matches.
    """
    masks, detail = window.compute_masks(), compute_detail(window)[..., 0]
    points = frame.to_points(find_coordinates(tf.ones_like(masks.target)), detail)
    proximity = tf.reshape(
        compute_proximity(points, anchors, sigmas), [-1, *tf.unstack(window.size)]
    )
    band = proximity * compute_band_weights(window)
    target = proximity * tf.cast(masks.target, tf.float32)
    is_valid = tf.cast(~masks.invalid_source, tf.float32)

    radius = PEAK_SPACING * tf.cast(MAX_SHIFT * window.inradius / PEAK_SPACING + 1, tf.int32)
    offsets = tf.range(-radius, radius)
    # This padding lets only the longest shifts wrap around, and fitting rejects those.
    fft_size: tf.Tensor = ceil_divide(window.size + radius // 2, 32) * 32

    def correlate_images(templates: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
        """Returns the templates' inner products with `image` at each offset."""
        spectra = tf.math.conj(tf.signal.rfft2d(templates, fft_size))
        products = tf.signal.irfft2d(spectra * tf.signal.rfft2d(image, fft_size), fft_size)
        products = tf.gather(products, offsets % fft_size[0], axis=1)
        return tf.gather(products, offsets % fft_size[1], axis=2)

    def sum_pixels(templates: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(templates, [1, 2], keepdims=True) + 1e-6

    energy = tf.square(detail)
    covariance = correlate_images(band * detail, is_valid * detail)
    variances = sum_pixels(band * (energy + NOISE_VARIANCE))
    variances += tf.nn.relu(correlate_images(band, is_valid * energy))
    coverage = correlate_images(target / sum_pixels(target), is_valid)
    squares = tf.square(tf.cast(offsets, tf.float32) / window.inradius)
    lengths = tf.sqrt(squares + tf.expand_dims(squares, 1))
    scores = 2 * covariance / variances + COVERAGE_PENALTY * coverage - LENGTH_PENALTY * lengths
    peaks = _find_peaks(tf.where(coverage > MIN_COVERAGE, scores, -np.inf)) - radius
    return tf.cast(peaks, tf.float32) / frame.compute_scale(detail)


def _find_peaks(scores: tf.Tensor) -> tf.Tensor:
    """Returns the coordinates of the highest local maxima in each of [count, side, side] maps."""
    count, side_length, _ = tf.unstack(tf.shape(scores))
    maps = tf.transpose(scores, [1, 2, 0])[None]
    maxima, indices = tf.nn.max_pool_with_argmax(maps, PEAK_SPACING, PEAK_SPACING, "VALID")
    maxima = tf.where(
        maxima == tf.nn.max_pool2d(maxima, 3, 1, "SAME"), maxima, maxima - RIDGE_PENALTY
    )
    maxima, indices = (tf.transpose(tf.reshape(x, [-1, count])) for x in (maxima, indices))
    best = tf.gather(indices, tf.math.top_k(maxima, SHIFTS_PER_ANCHOR).indices, batch_dims=1)
    return unravel_indices(tf.cast(best, tf.int32) // count, tf.stack([side_length] * 2))
