"""torchvision's ImageNet VGG-16, without its classifier."""

import tensorflow as tf

from inpaint_core.backbones.pretrained import PretrainedWeights
from inpaint_core.hardware import DEFAULT_KERNELS, KernelConfig
from inpaint_core.layers import winograd
from inpaint_core.layers.padding import pad_zeros

REPOSITORY = "timm/vgg16.tv_in1k"
# The indices of each block's convolutions in torchvision's `features`.
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))

type Activations = dict[str, tf.Tensor]  # [batch, height, width, channels] by name, as "relu3_1"


class Vgg16:
    """A frozen feature extractor.

    Args:
        block_count: The number of blocks to load, from 1 to 5.
        weights_file: A safetensors file; downloaded if empty.
        kernels: Selects the kernels and the precision.
    """

    def __init__(
        self, block_count: int = 5, weights_file: str = "", kernels: KernelConfig = DEFAULT_KERNELS
    ) -> None:
        weights = PretrainedWeights(REPOSITORY, weights_file, "vgg_weights")
        self._kernels = kernels

        def load_variable(index: int, name: str) -> tf.Variable:
            value = tf.cast(weights[f"features.{index}.{name}"], kernels.precision)
            return tf.Variable(value, trainable=False)

        self._blocks = [
            [(load_variable(index, "weight"), load_variable(index, "bias")) for index in indices]
            for indices in BLOCKS[:block_count]
        ]

    def __call__(self, images: tf.Tensor) -> Activations:
        """Returns every ReLU's output for `images` [batch, height, width, 3], used as they are."""
        activations, x = {}, tf.cast(images, self._kernels.precision)
        for block, convs in enumerate(self._blocks, 1):
            for index, (kernel, bias) in enumerate(convs, 1):
                x = self._apply_conv(x, tf.stop_gradient(kernel))
                activations[f"relu{block}_{index}"] = x = tf.nn.relu(tf.nn.bias_add(x, bias))
            if block < len(self._blocks):
                x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return activations

    def _apply_conv(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if self._kernels.target == "cpu" and x.dtype == tf.float32:
            pixel_count = x.shape[:3].num_elements() or 0
            if tile_size := winograd.select_tile_size(pixel_count, kernel):
                kernel = winograd.transform_kernel(kernel, tile_size)
                return winograd.convolve_tiles(pad_zeros(x, 1), kernel, dilation=1, margin=0)
        return tf.nn.conv2d(x, kernel, 1, "SAME")
