"""Conversions between integer pixels and the pipeline's values: floats from 0 to 255."""

import tensorflow as tf

from inpaint_tf.pipeline.control_flow import sum_in_order

LUMA_WEIGHTS = 0.299, 0.587, 0.114


def split_alpha(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the RGB channels, and the alpha channel or None."""
    return (image[..., :3], image[..., 3:]) if image.shape[-1] == 4 else (image, None)


def compute_luma(image: tf.Tensor) -> tf.Tensor:
    """Returns the [..., 1] luma of the first three channels."""
    channels = tf.split(image, image.shape[-1], -1)[:3]
    return sum_in_order(map(tf.multiply, channels, LUMA_WEIGHTS, strict=True))


def get_level_size(pixels: tf.Tensor) -> float:
    """Returns one 8-bit level in the integer type of `pixels`."""
    return pixels.dtype.max / 255


def to_levels(pixels: tf.Tensor) -> tf.Tensor:
    """uint8 or uint16 to float32 in [0, 255]."""
    return tf.cast(pixels, tf.float32) / get_level_size(pixels)


def to_pixels(image: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """The inverse of `to_levels`, in the dtype of `like`."""
    return tf.saturate_cast(image * get_level_size(like) + 0.5, like.dtype)


def to_weights(mask: tf.Tensor) -> tf.Tensor:
    """Bool [...] to float32 [..., 1]."""
    return tf.expand_dims(tf.cast(mask, tf.float32), -1)


def get_visibility(pixels: tf.Tensor) -> tf.Tensor | float:
    """Returns 0 where alpha is 0, so that the color is undefined, and 1 elsewhere."""
    _, alpha = split_alpha(pixels)
    return 1.0 if alpha is None else tf.cast(alpha > 0, tf.float32)
