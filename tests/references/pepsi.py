"""PEPSI's inpainting path in plain TensorFlow ops. Its only optimization is the Gram-matrix CAM."""

import tensorflow as tf

from inpaint_core.storage.archive import Arrays
from pepsi_tf.attention import ContextualAttention

ENCODER_STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1)
ENCODER_DILATIONS = (1, 1, 1, 1, 1, 1, 2, 4, 8, 16)


def run_reference_pepsi(weights: Arrays, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """Runs one forward pass, at a static size of at least 136 pixels.

    Args:
        weights: The generator's float32 arrays by stored name.
        images: Float32 [batch, height, width, 3] in [-1, 1].
        masks: Float32 [batch, height, width, 1], 1 in the hole.

    Returns:
        The prediction before compositing, with the shape and range of `images`.
    """

    def apply_conv(x: tf.Tensor, name: str, stride: int = 1, dilation: int = 1) -> tf.Tensor:
        kernel = weights[f"{name}.kernel"]
        padding = dilation * (len(kernel) // 2)
        x = tf.pad(x, [(0, 0), (padding, padding), (padding, padding), (0, 0)], "REFLECT")
        x = tf.nn.conv2d(x, kernel, stride, "VALID", dilations=dilation)
        return tf.nn.elu(tf.nn.bias_add(x, weights[f"{name}.bias"]))

    known_masks = 1 - masks
    x = tf.concat([images * known_masks - masks, known_masks], -1)
    for index, conv_arguments in enumerate(zip(ENCODER_STRIDES, ENCODER_DILATIONS, strict=True)):
        x = apply_conv(x, f"encoder.{index}", *conv_arguments)
    attended = ContextualAttention().call(x, masks[:, ::8, ::8])
    x = apply_conv(tf.concat([x, attended], -1), "merge")
    for index in range(8):
        if index in (2, 4, 6):
            x = tf.image.resize(x, (2 * x.shape[1], 2 * x.shape[2]), "nearest")
        x = apply_conv(x, f"decoder.{index}")
    x = tf.nn.conv2d(x, weights["decoder.8.kernel"], 1, "SAME")
    return tf.clip_by_value(tf.nn.bias_add(x, weights["decoder.8.bias"]), -1, 1)
