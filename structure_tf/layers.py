"""The layers that both streams consist of. Features are [batch, height, width, channels]."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from inpaint_core.hardware import KernelConfig
from inpaint_core.layers.block import Block
from inpaint_core.layers.convolution import MirrorConv
from inpaint_core.tensor_ops import Shape

LEAKY_RELU_SLOPE = 0.2


def create_initializer() -> keras.Initializer:
    """Returns a new N(0, 0.02) initializer. A shared one would repeat its values."""
    return keras.initializers.RandomNormal(stddev=0.02)


def create_conv(
    filters: int, kernel_size: int, layer_class: type = keras.layers.Conv2D, **kwargs: Any
) -> keras.Layer:
    """Returns a zero-padded, channels-last `layer_class`, to which `kwargs` are passed."""
    return layer_class(
        filters,
        kernel_size,
        padding="same",
        data_format="channels_last",
        kernel_initializer=create_initializer(),
        **kwargs,
    )


def compute_spatial_mean(features: tf.Tensor) -> tf.Tensor:
    """Returns the mean over height and width, float32 [batch, 1, 1, channels]."""
    return tf.reduce_mean(tf.cast(features, tf.float32), [1, 2], keepdims=True)


class InstanceNorm(keras.Layer):
    """Normalizes each channel of each image, with float32 statistics under any dtype policy."""

    EPSILON = 1e-5

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight(input_shape[-1:], "ones", autocast=False)
        self.beta = self.add_weight(input_shape[-1:], "zeros", autocast=False)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        x = tf.cast(inputs, tf.float32)
        centered = x - compute_spatial_mean(x)
        variance = compute_spatial_mean(tf.square(centered))
        scale = self.gamma * tf.math.rsqrt(variance + self.EPSILON)
        return tf.cast(tf.nn.bias_add(centered * scale, self.beta), inputs.dtype)


class DownsampleBlock(Block):
    """An encoder layer. Normalization cancels a bias, so it has one or the other."""

    def __init__(self, filters: int, use_norm: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.conv = create_conv(filters, 4, strides=2, use_bias=not use_norm, dtype=policy)
        self.norm = InstanceNorm(dtype=policy) if use_norm else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = self.conv(x)
        return tf.nn.leaky_relu(self.norm(x) if self.norm else x, LEAKY_RELU_SLOPE)


class UpsampleBlock(Block):
    """A decoder layer."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.conv = create_conv(
            filters, 4, keras.layers.Conv2DTranspose, strides=2, use_bias=False, dtype=policy
        )
        self.norm = InstanceNorm(dtype=policy)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(self.norm(self.conv(x)))


class ResidualBlock(Block):
    """A residual dilated block of the bottleneck."""

    def __init__(self, filters: int, kernels: KernelConfig, **kwargs: Any) -> None:
        super().__init__(dtype=kernels.dtype_policy, **kwargs)
        kernels = dataclasses.replace(kernels, expected_pixel_count=16 * 16)  # for 256 px images
        self.convs = [
            MirrorConv(
                filters,
                3,
                dilation_rate=rate,
                use_bias=False,
                kernel_initializer=create_initializer(),
                kernels=kernels,
            )
            for rate in (2, 1)
        ]
        self.norms = [InstanceNorm(dtype=self.dtype_policy) for _ in self.convs]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        hidden = tf.nn.relu(self.norms[0](self.convs[0](x)))
        return x + self.norms[1](self.convs[1](hidden))


class ToRgb(Block):
    """h of eq. 8: maps features to float32 images in [-1, 1]."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv = create_conv(3, 1, dtype=self.dtype_policy)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.tanh(tf.cast(self.conv(features), tf.float32))
