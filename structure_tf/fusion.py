"""The connections between the streams: gated units (section 3.2) and fusion blocks (3.3)."""

import keras
import tensorflow as tf

from inpaint_core.tensor_ops import Shape
from structure_tf.layers import (
    LEAKY_RELU_SLOPE,
    compute_spatial_mean,
    create_conv,
    create_initializer,
)

REDUCTION_RATIO = 16  # of the channel attention's hidden layer, as in CBAM


@keras.saving.register_keras_serializable("structure_tf")
class GatedUnit(keras.Layer):
    """Scales `features` [batch, height, width, channels] by a learned gate in (0, 1)."""

    def build(self, input_shape: Shape) -> None:
        self.conv = create_conv(input_shape[-1], 3, dtype=self.dtype_policy)
        self.conv.build(input_shape)

    def compute_gate(self, features: tf.Tensor) -> tf.Tensor:
        """Eq. 1: returns the gate, which has the shape of `features`."""
        return tf.sigmoid(tf.nn.leaky_relu(self.conv(features), LEAKY_RELU_SLOPE))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        """Eq. 2."""
        return self.compute_gate(features) * features


@keras.saving.register_keras_serializable("structure_tf")
class AdaptiveFusionBlock(keras.Layer):
    """Fuses `structure` into `main`. Both, and the output, are [batch, height, width, channels]."""

    def build(self, main_shape: Shape, structure_shape: Shape) -> None:
        channel_count, policy = main_shape[-1], self.dtype_policy
        hidden_count = max(channel_count // REDUCTION_RATIO, 1)
        self.mix = create_conv(channel_count, 1, dtype=policy)
        self.squeeze = keras.layers.Dense(
            hidden_count,
            "relu",
            kernel_initializer=create_initializer(),
            # With a zero bias, all ReLUs of so narrow a layer can be dead from the start.
            bias_initializer=keras.initializers.Constant(0.1),
            dtype=policy,
        )
        self.excite = keras.layers.Dense(
            channel_count, "sigmoid", kernel_initializer=create_initializer(), dtype=policy
        )
        self.spatial = create_conv(1, 5, activation="sigmoid", dtype=policy)
        self.alpha = self.add_weight((), keras.initializers.Constant(0.5))
        for layer, input_count in [
            (self.mix, channel_count + structure_shape[-1]),
            (self.squeeze, channel_count),
            (self.excite, hidden_count),
            (self.spatial, 2),
        ]:
            layer.build((None, None, None, input_count))

    def call(self, main: tf.Tensor, structure: tf.Tensor) -> tf.Tensor:
        """Eq. 3 to 5."""
        fused = tf.nn.leaky_relu(self.mix(tf.concat([main, structure], -1)), LEAKY_RELU_SLOPE)
        channel_attention = self.compute_channel_attention(fused)
        spatial_attention = self.compute_spatial_attention(fused)
        return fused * (self.alpha * channel_attention + (1 - self.alpha) * spatial_attention)

    def compute_channel_attention(self, features: tf.Tensor) -> tf.Tensor:
        """Eq. 6: returns [batch, 1, 1, channels]."""
        return self.excite(self.squeeze(compute_spatial_mean(features)))

    def compute_spatial_attention(self, features: tf.Tensor) -> tf.Tensor:
        """Eq. 7: returns [batch, height, width, 1]."""
        pooled = tf.stack([tf.reduce_mean(features, -1), tf.reduce_max(features, -1)], -1)
        return self.spatial(pooled)

    def compute_output_shape(self, main_shape: Shape) -> Shape:
        return main_shape
