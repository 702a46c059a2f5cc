"""The SN-PatchGAN discriminator of section 3.4.4."""

from typing import Any

import keras
import tensorflow as tf

from inpaint_core.layers.spectral import SpectralConv, SpectralDiscriminator
from structure_tf.layers import LEAKY_RELU_SLOPE, create_initializer


@keras.saving.register_keras_serializable("structure_tf")
class PatchDiscriminator(SpectralDiscriminator):
    """Maps images [batch, height, width, 3] to float32 scores [batch, height / 32, width / 32, 1].

    Args:
        dtype: The Keras dtype policy of the convolutions.
    """

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.convs = [
            SpectralConv(filters, 4, initializer=create_initializer(), dtype=dtype)
            for filters in (64, 128, 256, 512, 1)
        ]

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        features = images
        for conv in self.convs[:-1]:
            features = tf.nn.leaky_relu(conv(features, training=training), LEAKY_RELU_SLOPE)
        return tf.cast(self.convs[-1](features, training=training), tf.float32)
