"""The region ensemble discriminator (RED) of section 3.3."""

from typing import Any

import keras
import tensorflow as tf

from inpaint_core.layers.spectral import SpectralConv, SpectralDiscriminator
from inpaint_core.tensor_ops import Shape


class RegionClassifiers(keras.Layer):
    """Fig. 5: a separate fully connected layer at each position, in float32."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(input_shape[1:], "glorot_uniform")
        self.bias = self.add_weight(input_shape[1:3], "zeros")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        # The spectral norm of a vector is its L2 norm.
        return tf.reduce_sum(features * tf.math.l2_normalize(self.kernel, -1), -1) + self.bias

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[:-1]


@keras.saving.register_keras_serializable("pepsi_tf")
class RegionEnsembleDiscriminator(SpectralDiscriminator):
    """Table 5: maps images [batch, height, width, 3] to scores [batch, height / 64, width / 64].

    The image size is fixed when the model is built.

    Args:
        dtype: The Keras dtype policy of the convolutions.
    """

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.convs = [
            SpectralConv(filters, 5, dtype=dtype) for filters in (64, 128, 256, 256, 256, 512)
        ]
        self.head = RegionClassifiers()

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        features = images
        for conv in self.convs:
            features = tf.nn.leaky_relu(conv(features, training=training), 0.2)
        return self.head(features)
