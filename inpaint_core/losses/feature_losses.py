"""Scalar losses on VGG-16 activations. Each sums over those of its layers that were computed."""

import tensorflow as tf

from inpaint_core.backbones.vgg import Activations
from inpaint_core.losses.pixel_losses import compute_l1_loss
from inpaint_core.tensor_ops import get_dimensions

PERCEPTUAL_LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1")
STYLE_LAYERS = ("relu2_2", "relu3_3", "relu4_3", "relu5_2")
TEXTURE_CELL_SIZES = {"relu1_2": 16, "relu2_2": 8, "relu3_3": 4}  # each is 16 image pixels


def compute_perceptual_loss(features: Activations, targets: Activations) -> tf.Tensor:
    """Returns the L1 loss between the activations."""
    names = [name for name in PERCEPTUAL_LAYERS if name in features]
    return tf.add_n([compute_l1_loss(features[name], targets[name]) for name in names])


def compute_style_loss(features: Activations, targets: Activations) -> tf.Tensor:
    """Returns the L1 loss between the activations' Gram matrices."""
    pairs = [(features[name], targets[name]) for name in STYLE_LAYERS if name in features]
    return tf.add_n([compute_l1_loss(*map(compute_gram_matrices, pair)) for pair in pairs])


def compute_texture_loss(features: Activations, targets: Activations) -> tf.Tensor:
    """Returns the relative L1 loss between local moments, which ignores a texture's phase."""
    losses = []
    for name, cell_size in TEXTURE_CELL_SIZES.items():
        if name in features:
            moments = compute_cell_moments(features[name], cell_size)
            target_moments = compute_cell_moments(targets[name], cell_size)
            losses.append(compute_l1_loss(moments, target_moments) / tf.reduce_mean(target_moments))
    return tf.add_n(losses)


def compute_gram_matrices(features: tf.Tensor) -> tf.Tensor:
    """Maps [batch, H, W, C] to float32 channel products [batch, C, C], divided by C·H·W."""
    batch_size, height, width, channel_count = get_dimensions(features)
    pixels = tf.reshape(tf.cast(features, tf.float32), [batch_size, -1, channel_count])
    element_count = tf.cast(height * width * channel_count, tf.float32)
    return tf.matmul(pixels, pixels, transpose_a=True) / element_count


def compute_cell_moments(features: tf.Tensor, cell_size: int) -> tf.Tensor:
    """Maps [batch, H, W, C] to each cell's means and standard deviations, [batch, h, w, 2·C]."""
    features = tf.cast(features, tf.float32)
    mean, mean_square = (
        tf.nn.avg_pool2d(values, cell_size, cell_size, "VALID")
        for values in (features, features * features)
    )
    return tf.concat([mean, tf.sqrt(tf.nn.relu(mean_square - mean * mean) + 1e-3)], -1)
