"""PEPSI's generator (Fig. 1): one encoder, and one decoder that two paths share."""

import functools
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from inpaint_core.layers.convolution import MirrorConv, UpsamplingConv
from inpaint_core.layers.masked_input import MaskedInput
from inpaint_core.model import Generator
from pepsi_tf.attention import ContextualAttention
from pepsi_tf.region_of_interest import STRIDE, decode_region_of_interest


@keras.saving.register_keras_serializable("pepsi_tf")
class PepsiGenerator(Generator):
    """PEPSI. Calling it runs only the inpainting path, as the paper does at test time.

    Args:
        similarity: The CAM's patch similarity: "squared", "euclidean" or "cosine".
        **kwargs: `Generator`'s arguments.
    """

    SIZE_MULTIPLE = STRIDE

    def __init__(self, similarity: str = "squared", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        conv = functools.partial(MirrorConv, activation="elu", kernels=self.kernels)
        upsampling_conv = functools.partial(UpsamplingConv, activation="elu", kernels=self.kernels)
        keras_conv = functools.partial(
            keras.layers.Conv2D, data_format="channels_last", dtype=self.dtype_policy
        )
        self.masked_input = MaskedInput(fill_value=-1.0, invert_mask=True)
        self.encoder = [  # Table 2
            conv(32, 5),
            conv(64, 3, strides=2),
            conv(64, 3),
            conv(128, 3, strides=2),
            conv(128, 3),
            conv(256, 3, strides=2),
            *(conv(256, 3, dilation_rate=rate) for rate in (2, 4, 8, 16)),
        ]
        self.cam = ContextualAttention(similarity, dtype=self.dtype_policy, name="cam")
        self.merge = keras_conv(256, 1, activation="elu", name="merge")  # from the authors' code
        self.decoder = [  # Table 3
            conv(128, 3),
            conv(128, 3),
            upsampling_conv(64, 3),
            conv(64, 3),
            upsampling_conv(32, 3),
            conv(32, 3),
            upsampling_conv(16, 3),
            conv(16, 3),
            keras_conv(3, 3, padding="same"),
        ]
        for prefix, layers in (("encoder", self.encoder), ("decoder", self.decoder)):
            for index, layer in enumerate(layers):
                layer.name = f"{prefix}_{index}"

    def generate(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        return self.decode(self.apply_attention(self.encode(images, masks), masks))

    def encode(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Returns the features F, [batch, height / 8, width / 8, 256]."""
        features = self.masked_input(images, masks)
        for layer in self.encoder:
            features = layer(features)
        return features

    def apply_attention(self, features: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Returns the input of the inpainting path, shaped as F. The coarse path decodes F."""
        reconstructed = self.cam(features, masks[:, ::STRIDE, ::STRIDE])
        return self.merge(ops.concatenate([features, reconstructed], -1))

    def decode(self, features: tf.Tensor, clip: bool = True) -> tf.Tensor:
        """Returns float32 images [batch, height, width, 3], clipped to [-1, 1] if `clip`."""
        for layer in self.decoder:
            features = layer(features)
        return _clip_images(features) if clip else ops.cast(features, "float32")

    def predict_holes(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        # With data-dependent shapes, XLA would recompile for each mask and a GPU would synchronize.
        if not self.kernels.is_cpu_inference:
            return self.generate(images, masks)
        features = self.encode(images, masks)
        outputs, box = decode_region_of_interest(
            features, masks, self.cam, [self.merge, *self.decoder]
        )
        return box.pad_to_image(_clip_images(outputs))

    def compute_attention_maps(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Computes how much attention each background patch receives from the hole.

        Args:
            images: [batch, height, width, 3], with a height and width divisible by 8.
            masks: [batch, height, width, 1].

        Returns:
            float32 [batch, height / 8, width / 8, 1], scaled to a maximum of 1 in each image.
        """
        features = tf.cast(self.encode(images, masks), tf.float32)
        masks = tf.cast(masks[:, ::STRIDE, ::STRIDE], tf.float32)
        weights = self.cam.compute_attention(features, features * (1 - masks))
        totals = tf.reduce_sum(weights * masks[..., None], [1, 2])
        totals = tf.math.divide_no_nan(totals, tf.reduce_max(totals, [1, 2], keepdims=True))
        return tf.pad(totals, [(0, 0), (1, 1), (1, 1)])[..., None]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"similarity": self.cam.similarity}


def _clip_images(outputs: tf.Tensor) -> tf.Tensor:
    return ops.clip(ops.cast(outputs, "float32"), -1, 1)
