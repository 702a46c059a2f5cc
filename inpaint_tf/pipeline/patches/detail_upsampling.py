"""Evaluates a patch synthesis at full resolution, with the detail that its scale omitted."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_tf.pipeline.indexing import gather_pixels, get_size, ravel_indices
from inpaint_tf.pipeline.patches.synthesis import Synthesis
from inpaint_tf.pipeline.pixel_values import get_visibility, to_levels, to_weights
from inpaint_tf.pipeline.resampling import find_bilinear_taps


class DetailUpsampler(NamedTuple):
    """Adds to each synthesized pixel the high frequencies of its source."""

    pixels: tf.Tensor  # the window at full resolution
    image: tf.Tensor  # the window at the working scale
    synthesis: Synthesis

    def sample_values(self, coordinates: tf.Tensor) -> tf.Tensor:
        """Returns [count, channels] at int32 [count, 2] full-resolution `coordinates`."""
        size, full_size = get_size(self.image), get_size(self.pixels)
        scale = tf.cast(full_size / size, tf.float32)
        positions = (tf.cast(coordinates, tf.float32) + 0.5) / scale - 0.5
        indices, weights = find_bilinear_taps(positions, size)
        values, offsets = (gather_pixels(tensor, indices) for tensor in self.synthesis)
        full_offsets = tf.cast(tf.round(tf.cast(offsets, tf.float32) * scale), tf.int32)
        sharp = gather_pixels(self.pixels, ravel_indices(coordinates + full_offsets, full_size))
        smooth = gather_pixels(self.image, indices + offsets[..., 0] * size[1] + offsets[..., 1])
        has_source = to_weights(tf.reduce_any(offsets != 0, -1)) * get_visibility(sharp)
        return tf.reduce_sum(weights * (values + has_source * (to_levels(sharp) - smooth)), 0)
