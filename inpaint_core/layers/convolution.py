"""Reflection-padded convolutions, with kernels selected by a `KernelConfig`."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from inpaint_core.hardware import DEFAULT_KERNELS, KernelConfig
from inpaint_core.layers import winograd
from inpaint_core.layers.padding import pad_reflect
from inpaint_core.tensor_ops import Shape, ceil_divide


@keras.saving.register_keras_serializable("inpaint_core")
class MirrorConv(keras.layers.Conv2D):
    """`Conv2D` on a reflection-padded input, so that only `strides` changes the spatial size.

    It takes `Conv2D`'s arguments. An even kernel size has its larger margin after the image.

    Args:
        kernels: Selects the implementation and the precision. It is not serialized. By default,
            the layer uses the standard kernels and Keras's dtype policy.
        data_format: Must be "channels_last".
    """

    def __init__(
        self,
        *args: Any,
        kernels: KernelConfig | None = None,
        data_format: str = "channels_last",
        **kwargs: Any,
    ) -> None:
        if data_format != "channels_last":
            raise ValueError(f"data_format must be 'channels_last', got {data_format!r}")
        if kernels:
            kwargs.setdefault("dtype", kernels.dtype_policy)
        super().__init__(*args, data_format=data_format, **kwargs)
        self.kernels = kernels or DEFAULT_KERNELS

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        dilation_y, dilation_x = self.dilation_rate
        with self.kernels.open_weight_scope():
            kernel = tf.cast(kernel, inputs.dtype)
        if tile_size := self._select_winograd_tile(inputs, kernel):
            with self.kernels.open_weight_scope():
                kernel = winograd.transform_kernel(kernel, tile_size)
            return winograd.convolve_tiles(inputs, kernel, dilation_y, margin=dilation_y)
        spans = dilation_y * (self.kernel_size[0] - 1), dilation_x * (self.kernel_size[1] - 1)
        rows, columns = ((span // 2, span - span // 2) for span in spans)
        padded = pad_reflect(inputs, rows, columns, self.kernels.target)
        if self.groups > 1:  # Keras compiles this, because the fused CPU kernel has no groups
            strides, dilation = self.strides, self.dilation_rate
            return keras.ops.conv(padded, kernel, strides, "valid", self.data_format, dilation)
        if self.kernels.is_cpu_inference:  # some CPU builds have no gradient for a dilated Conv2D
            return tf.nn.conv2d(padded, kernel, self.strides, "VALID", dilations=self.dilation_rate)
        # This implements dilation by space-to-batch, which XLA differentiates efficiently.
        return tf.nn.convolution(padded, kernel, self.strides, dilations=self.dilation_rate)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch_size, *sizes, _ = input_shape
        pairs = zip(sizes, self.strides, strict=True)
        output_sizes = (size and ceil_divide(size, stride) for size, stride in pairs)
        return batch_size, *output_sizes, self.filters

    def _select_winograd_tile(self, inputs: tf.Tensor, kernel: tf.Tensor) -> int | None:
        dilation_y, dilation_x = self.dilation_rate
        if self.kernels.target != "cpu" or not self._is_dense_3x3() or dilation_y != dilation_x:
            return None
        # In 16 bits oneDNN is twice as fast as Winograd, unless it needs space-to-batch.
        if inputs.dtype != tf.float32 and not (dilation_y > 1 and self.kernels.needs_gradients):
            return None
        pixel_count = inputs.shape[:3].num_elements() or self.kernels.expected_pixel_count
        return winograd.select_tile_size(pixel_count, kernel, dilation_y)

    def _is_dense_3x3(self) -> bool:
        return (self.kernel_size, self.strides, self.groups) == ((3, 3), (1, 1), 1)


@keras.saving.register_keras_serializable("inpaint_core")
class UpsamplingConv(MirrorConv):
    """Nearest-neighbor ×2 upsampling, then `MirrorConv`.

    Three taps on an upsampled row read only two input pixels. So with a 3×3 kernel, each of the
    four output phases is a 2×2 convolution of the input, with 2.25 times fewer multiplications.
    """

    # [phase, pixel, tap]: the taps that read each of the two pixels.
    PHASE_TAPS = np.array([[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]])
    TAP_MERGE_MATRIX = np.einsum("pyi,qxj->yxpqij", PHASE_TAPS, PHASE_TAPS).reshape(16, 9)
    # These commute with depth-to-space, so they can be fused with the convolution.
    ELEMENTWISE_ACTIVATIONS = (
        keras.activations.linear,
        keras.activations.relu,
        keras.activations.elu,
    )

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if self._is_dense_3x3() and max(self.dilation_rate) == 1:
            if self.activation in self.ELEMENTWISE_ACTIVATIONS:
                return _interleave_phases(self.activation(self._convolve_phases(inputs)))
            return self.activation(_interleave_phases(self._convolve_phases(inputs)))
        return super().call(tf.nn.depth_to_space(tf.tile(inputs, [1, 1, 1, 4]), 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch_size, *sizes, channel_count = input_shape
        upsampled_sizes = (size and 2 * size for size in sizes)
        return super().compute_output_shape((batch_size, *upsampled_sizes, channel_count))

    def _convolve_phases(self, inputs: tf.Tensor) -> tf.Tensor:
        channel_count = inputs.shape[-1]
        with self.kernels.open_weight_scope():
            taps = tf.reshape(self.kernel, [9, -1])
            kernel = tf.constant(self.TAP_MERGE_MATRIX, inputs.dtype) @ taps
            kernel = tf.transpose(tf.reshape(kernel, [4, 4, channel_count, -1]), [0, 2, 1, 3])
            kernel = tf.reshape(kernel, [2, 2, channel_count, -1])
        # Reflecting the upsampled image is equivalent to replicating the input's edge.
        padded = tf.concat([inputs[:, :1], inputs, inputs[:, -1:]], 1)
        padded = tf.concat([padded[:, :, :1], padded, padded[:, :, -1:]], 2)
        phases = tf.nn.conv2d(padded, kernel, 1, "VALID")
        return tf.nn.bias_add(phases, tf.tile(self.bias, [4])) if self.use_bias else phases


def _interleave_phases(phases: tf.Tensor) -> tf.Tensor:
    return tf.nn.depth_to_space(phases, 2)[:, 1:-1, 1:-1]
