"""Spectral normalization as defined by Miyato et al. (2018).

`keras.layers.SpectralNormalization` differs: it overwrites the kernel, and has no gradient
through σ.
"""

from typing import Any

import keras
import tensorflow as tf

from inpaint_core.tensor_ops import Shape, ceil_divide


class SpectralConv(keras.Layer):
    """A zero-padded convolution whose kernel is divided by its largest singular value, σ.

    Args:
        filters: The number of output channels.
        kernel_size: The height and width of the kernel.
        strides: The stride along both axes.
        initializer: The kernel's initializer.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        strides: int = 2,
        initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size, self.strides = filters, kernel_size, strides
        self.initializer = initializer

    def build(self, input_shape: Shape) -> None:
        shape = (self.kernel_size, self.kernel_size, input_shape[-1], self.filters)
        # Without autocast, σ is computed in float32 under any dtype policy.
        self.kernel = self.add_weight(shape, self.initializer, autocast=False)
        self.bias = self.add_weight((self.filters,), "zeros")
        self.u = self.add_weight((self.filters, 1), "orthogonal", trainable=False, autocast=False)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        """With `training`, runs one power iteration first. Otherwise it changes no state."""
        if training and self.trainable:
            self.run_power_iteration()
        sigma = tf.norm(self._flatten_kernel() @ self.u)
        kernel = tf.cast(self.kernel / sigma, inputs.dtype)
        return tf.nn.bias_add(tf.nn.conv2d(inputs, kernel, self.strides, "SAME"), self.bias)

    def run_power_iteration(self) -> None:
        """Updates `u`, the estimate of the kernel's first right singular vector."""
        matrix = self._flatten_kernel()
        v = tf.math.l2_normalize(matrix @ self.u)
        self.u.assign(tf.math.l2_normalize(tf.matmul(matrix, v, transpose_a=True)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch_size, *sizes, _ = input_shape
        output_sizes = (size and ceil_divide(size, self.strides) for size in sizes)
        return batch_size, *output_sizes, self.filters

    def _flatten_kernel(self) -> tf.Tensor:
        return tf.reshape(self.kernel, [-1, self.filters])


class SpectralDiscriminator(keras.Model):
    """A sequence of layers that maps inputs to float32 scores. Subclasses define `call`."""

    convs: list[SpectralConv]

    def build(self, input_shape: Shape) -> None:
        """Creates the weights for inputs of `input_shape`, [batch, height, width, channels]."""
        for layer in self.layers:
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def run_power_iteration(self) -> None:
        """Updates the spectral norm estimate of every convolution."""
        for conv in self.convs:
            conv.run_power_iteration()
