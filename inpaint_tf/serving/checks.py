"""Refuses a bad request from inside the graph, as `InvalidArgument` with the cause."""

import tensorflow as tf


def require_condition(value: tf.Tensor, condition: tf.Tensor, *message_parts: object) -> tf.Tensor:
    """Makes `value` depend on an assertion.

    Args:
        value: Any tensor.
        condition: A bool scalar.
        *message_parts: Strings and integer tensors, which are concatenated to the error message.

    Returns:
        `value`.
    """
    parts = [tf.convert_to_tensor(part) for part in message_parts]
    message = tf.strings.join(
        [part if part.dtype == tf.string else tf.strings.format("{}", part) for part in parts]
    )
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)


def format_label(input_name: str, index: tf.Tensor) -> tf.Tensor:
    """Returns a string scalar such as "mask[3]", which starts the errors about one element."""
    return tf.strings.join([input_name, "[", tf.as_string(index), "]"])


def require_image_size(
    value: tf.Tensor, size: tf.Tensor, label: tf.Tensor | str, max_pixels: int
) -> tf.Tensor:
    """Returns `value` if the height and width in `size` give from 1 to `max_pixels` pixels."""
    pixel_count = tf.reduce_prod(tf.cast(size, tf.float64))
    message = f": an image must have from 1 to {max_pixels:,} pixels, got height and width "
    is_valid = (pixel_count > 0) & (pixel_count <= max_pixels)
    return require_condition(value, is_valid, label, message, size, ".")
