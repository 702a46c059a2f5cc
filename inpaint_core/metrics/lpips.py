"""LPIPS (Zhang et al. 2018): a learned perceptual distance between images, on VGG-16.

`lpips_channels.npy` holds the learned channel weights of the `lpips` package, version 0.1, by
Zhang, Isola, Efros, Shechtman and Wang. Their BSD-2-Clause license is in `LPIPS_LICENSE`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

from inpaint_core.backbones.vgg import Activations, Vgg16

LAYER_NAMES = ("relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3")
CHANNEL_WEIGHTS = np.split(
    np.load(Path(__file__).with_name("lpips_channels.npy")), np.cumsum([64, 128, 256, 512])
)
# ImageNet's channel statistics, for images in [-1, 1].
MEAN, STD = np.array([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]], np.float32)


def extract_lpips_activations(vgg: Vgg16, images: tf.Tensor) -> Activations:
    """Standardizes `images` and runs `vgg` on them.

    Args:
        vgg: The backbone. With fewer than five blocks, the distance omits the deeper layers.
        images: Float [batch, height, width, 3] in [-1, 1].

    Returns:
        The activations by layer name, for `compute_lpips`.
    """
    return vgg((images - MEAN) / STD)


def compute_lpips(activations: Activations, target_activations: Activations) -> tf.Tensor:
    """Computes Eq. 1 of the LPIPS paper over the layers in `activations`.

    Args:
        activations: The output of `extract_lpips_activations` for a batch of images.
        target_activations: The same for a batch of targets, or for one target to broadcast.

    Returns:
        Float32 [batch] distances.
    """
    layer_distances = []
    for name, channel_weights in zip(LAYER_NAMES, CHANNEL_WEIGHTS, strict=True):
        if name in activations:
            error = _normalize_channels(activations[name])
            error -= _normalize_channels(target_activations[name])
            mean_squared_error = tf.reduce_mean(tf.square(error), [1, 2])
            layer_distances.append(mean_squared_error @ channel_weights[:, None])
    return tf.add_n(layer_distances)[:, 0]


def _normalize_channels(activations: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(tf.cast(activations, tf.float32), -1, epsilon=1e-8)
