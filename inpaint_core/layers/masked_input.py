"""The first layer of every generator."""

from typing import Any

import keras
import tensorflow as tf

from inpaint_core.tensor_ops import Shape


class MaskedInput(keras.Layer):
    """Erases the holes of RGB images, and appends the mask as a fourth channel.

    Args:
        fill_value: The value of erased pixels.
        invert_mask: Whether the fourth channel is 1 on known pixels instead of in the hole.
    """

    def __init__(self, fill_value: float, invert_mask: bool = False, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.fill_value, self.invert_mask = fill_value, invert_mask

    def call(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        # A select, unlike a product, also erases NaN.
        erased_images = tf.where(masks > 0, self.fill_value, images)
        return tf.concat([erased_images, 1 - masks if self.invert_mask else masks], -1)

    def compute_output_shape(self, images_shape: Shape) -> Shape:
        return *images_shape[:-1], 4
