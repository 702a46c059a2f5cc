"""Region-of-interest cropping: skips the computation that cannot affect the hole.

This is not in the paper, and changes no value in the hole. Only the encoder and the CAM's keys
need the whole image.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_core.layers.convolution import UpsamplingConv
from pepsi_tf import patches
from pepsi_tf.attention import ContextualAttention

STRIDE = 8  # image pixels per encoder feature
CROP_MULTIPLE = 32  # in image pixels; limits the shapes for which oneDNN compiles a kernel
# The receptive field radius of the remaining layers, in features at the current resolution.
DECODER_RADIUS, UPSAMPLING_RADIUS = 4, 2


def decode_region_of_interest(
    features: tf.Tensor,
    masks: tf.Tensor,
    cam: ContextualAttention,
    layers: Sequence[keras.Layer],
) -> tuple[tf.Tensor, BoundingBox]:
    """Runs the inpainting path on a crop, which shrinks again before each upsampling.

    Args:
        features: The encoder's output, [batch, height / 8, width / 8, channels].
        masks: [batch, height, width, 1].
        cam: The attention module.
        layers: The layers that follow the concatenation of `features` with the CAM's output.

    Returns:
        The last layer's output on a box that contains every hole of the batch, and that box.
    """
    hole_box = BoundingBox.from_mask(tf.reduce_any(masks[..., 0] > 0, 0))

    def expand_hole_box(stride: int, radius: int) -> BoundingBox:
        return hole_box.scale_down(stride).expand_by(radius)

    query_box = expand_hole_box(STRIDE, patches.MARGIN).round_up_size(CROP_MULTIPLE // STRIDE)
    masks = tf.cast(masks[:, ::STRIDE, ::STRIDE], features.dtype)
    background = features * (1 - masks)
    reconstructed = cam.reconstruct_features(query_box.crop_image(features), background)
    x = tf.concat([features, background + masks * query_box.pad_to_image(reconstructed)], -1)

    stride = STRIDE
    box = expand_hole_box(stride, DECODER_RADIUS).round_up_size(CROP_MULTIPLE // stride)
    x = box.crop_image(x)
    for layer in layers:
        if isinstance(layer, UpsamplingConv):
            inner_box = expand_hole_box(stride, UPSAMPLING_RADIUS).to_relative(box)
            inner_box = inner_box.round_up_size(CROP_MULTIPLE // stride)
            x = inner_box.crop_image(x)
            box, stride = inner_box.to_absolute(box).scale_up(2), stride // 2
        x = layer(x)
    return x, box
