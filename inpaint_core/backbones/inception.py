"""torchvision's ImageNet Inception-v3, up to the pooled features on which FID is computed.

EdgeConnect and StructureFlow use this network, and the two-stream paper compares with them. The
original FID uses another, so values from the two are not comparable.
"""

import functools

import numpy as np
import tensorflow as tf

from inpaint_core.backbones.pretrained import PretrainedWeights
from inpaint_core.layers.padding import pad_zeros

REPOSITORY = "timm/inception_v3.tv_in1k"
INPUT_SIZE = 299
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class InceptionV3:
    """Maps uint8 images [batch, height, width, 3] to float32 features [batch, 2048].

    Args:
        weights_file: A safetensors file; downloaded if empty.
    """

    def __init__(self, weights_file: str = "") -> None:
        self._weights = PretrainedWeights(REPOSITORY, weights_file, "inception_weights")
        function = tf.function(self._extract_features, autograph=False)
        self._graph = function.get_concrete_function(tf.TensorSpec([None, None, None, 3], tf.uint8))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self._graph(tf.constant(images)).numpy()

    def _extract_features(self, images: tf.Tensor) -> tf.Tensor:
        conv = self._apply_conv
        x = tf.image.resize(images, (INPUT_SIZE, INPUT_SIZE))
        x = x / 255 * (STD / 0.5) + (MEAN - 0.5) / 0.5
        x = conv(conv(x, "Conv2d_1a_3x3", 2, "VALID"), "Conv2d_2a_3x3", 1, "VALID")
        x = conv(_apply_max_pool(conv(x, "Conv2d_2b_3x3")), "Conv2d_3b_1x1")
        x = _apply_max_pool(conv(x, "Conv2d_4a_3x3", 1, "VALID"))
        for block in ("5b", "5c", "5d"):
            x = self._apply_mixed_block(x, block, {"5x5": 2, "3x3dbl": 3})
        x = self._apply_reduction_block(x, "6a", {"3x3": 0, "3x3dbl": 3})
        for block in ("6b", "6c", "6d", "6e"):
            x = self._apply_mixed_block(x, block, {"7x7": 3, "7x7dbl": 5})
        x = self._apply_reduction_block(x, "7a", {"3x3": 2, "7x7x3": 4})
        for block in ("7b", "7c"):
            x = self._apply_mixed_block(x, block, {"3x3": 2, "3x3dbl": 3}, suffixes=("a", "b"))
        return tf.reduce_mean(x, [1, 2])

    def _apply_mixed_block(
        self, x: tf.Tensor, block: str, depths: dict[str, int], suffixes: tuple[str, ...] = ("",)
    ) -> tf.Tensor:
        """Preserves the resolution. Each branch ends in one parallel layer for each suffix."""
        prefix = f"Mixed_{block}.branch"
        outputs = [self._apply_conv(x, f"{prefix}1x1")]
        for branch, depth in depths.items():
            hidden, last_name = self._apply_hidden_layers(x, prefix + branch, depth)
            outputs += [self._apply_conv(hidden, last_name + suffix) for suffix in suffixes]
        pooled = tf.nn.avg_pool2d(pad_zeros(x, 1), 3, 1, "VALID")  # PyTorch averages the padding
        return tf.concat([*outputs, self._apply_conv(pooled, f"{prefix}_pool")], -1)

    def _apply_reduction_block(self, x: tf.Tensor, block: str, depths: dict[str, int]) -> tf.Tensor:
        """Halves the resolution."""
        outputs = []
        for branch, depth in depths.items():
            hidden, last_name = self._apply_hidden_layers(x, f"Mixed_{block}.branch{branch}", depth)
            outputs.append(self._apply_conv(hidden, last_name, 2, "VALID"))
        return tf.concat([*outputs, _apply_max_pool(x)], -1)

    def _apply_hidden_layers(self, x: tf.Tensor, branch: str, depth: int) -> tuple[tf.Tensor, str]:
        """Returns the input and name of a branch's last layer. Depth 0 is one unnumbered layer."""
        *names, last_name = [f"{branch}_{index}" for index in range(1, depth + 1)] or [branch]
        return functools.reduce(self._apply_conv, names, x), last_name

    def _apply_conv(
        self, x: tf.Tensor, name: str, stride: int = 1, padding: str = "SAME"
    ) -> tf.Tensor:
        """Applies a convolution with its batch normalization folded in, and a ReLU."""
        keys = ("conv.weight", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var")
        kernel, gamma, beta, mean, variance = (self._weights[f"{name}.{key}"] for key in keys)
        scale = gamma / np.sqrt(variance + 1e-3)
        x = tf.nn.conv2d(x, kernel * scale, stride, padding)
        return tf.nn.relu(tf.nn.bias_add(x, beta - mean * scale))


def _apply_max_pool(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "VALID")
