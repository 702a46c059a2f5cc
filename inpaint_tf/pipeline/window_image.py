"""A window at its working scale: floats from 0 to 255, with no trace of the masked pixels."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_tf.pipeline.indexing import get_size
from inpaint_tf.pipeline.pixel_values import get_level_size, split_alpha, to_weights
from inpaint_tf.pipeline.resampling import interpolate_membrane, interpolate_push_pull, resize_area

MAX_UNKNOWN_FRACTION = 0.15  # of a pixel that counts as known


class WindowMasks(NamedTuple):
    """Bool [height, width] masks at the working scale."""

    unknown: tf.Tensor
    target: tf.Tensor  # partly inpainted by this window
    invalid_source: tf.Tensor  # partly unknown or avoided
    avoided: tf.Tensor  # partly avoided


class WindowImage(NamedTuple):
    """A downsampled window, with the fraction of each pixel that each mask covers."""

    image: tf.Tensor  # [height, width, channels]: RGB, then any alpha
    fractions: tf.Tensor  # [height, width, 3]: unknown, target and avoided
    inradius: tf.Tensor  # of the target, in these pixels

    @classmethod
    def from_pixels(
        cls,
        pixels: tf.Tensor,
        erased: tf.Tensor,
        masks: list[tf.Tensor],
        inradius: tf.Tensor,
        size: tf.Tensor,
    ) -> WindowImage:
        """Averages `pixels` down to `size`, with the erased ones interpolated.

        Args:
            pixels: uint8 or uint16 [height, width, 3 or 4].
            erased: Bool [height, width]: the pixels that are not read.
            masks: The unknown, target and avoided pixels, each bool [height, width].
            inradius: The target's, in pixels.
            size: The working size.
        """

        def average_included(channels: tf.Tensor, is_included: tf.Tensor) -> tf.Tensor:
            included = channels * tf.expand_dims(tf.cast(is_included, channels.dtype), -1)
            return resize_area(included, size) / get_level_size(pixels)

        fractions = resize_area(tf.cast(tf.stack([erased, *masks], -1), tf.uint8), size)
        is_known, (color, alpha) = ~erased, split_alpha(pixels)
        known_fraction = tf.maximum(1 - fractions[..., :1], 0.5)
        if alpha is None:
            image = average_included(color, is_known) / known_fraction
        else:  # color under alpha 0 is undefined, so it is interpolated from the visible pixels
            is_visible = is_known & (alpha[..., 0] > 0)
            visible_fraction = resize_area(to_weights(is_visible), size)
            color = tf.math.divide_no_nan(average_included(color, is_visible), visible_fraction)
            color = interpolate_push_pull(color, visible_fraction)
            image = tf.concat([color, average_included(alpha, is_known) / known_fraction], -1)
        image = interpolate_membrane(image, fractions[..., 0] > MAX_UNKNOWN_FRACTION)
        return cls(image, fractions[..., 1:], inradius * _compute_scale(pixels, size))

    @property
    def size(self) -> tf.Tensor:
        return get_size(self.image)

    def compute_masks(self) -> WindowMasks:
        """Thresholds `fractions`."""
        unknown, target, avoided = tf.unstack(self.fractions, 3, -1)
        return WindowMasks(
            unknown > MAX_UNKNOWN_FRACTION, target > 0, unknown + avoided > 0, avoided > 0
        )

    def downsample_to(self, size: tf.Tensor) -> WindowImage:
        """Returns the window at a smaller `size`."""
        image, fractions, inradius = self
        scale = _compute_scale(image, size)
        return WindowImage(resize_area(image, size), resize_area(fractions, size), inradius * scale)

    def add_residual(self, residual: tf.Tensor, mask: tf.Tensor) -> WindowImage:
        """Returns the window with `residual` added inside the bool `mask`."""
        return self._replace(image=self.image + residual * to_weights(mask))


def _compute_scale(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reduce_max(size) / tf.reduce_max(get_size(image)), tf.float32)
