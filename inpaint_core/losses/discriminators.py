"""The balanced objective's discriminators: one on pixels, and three on frozen VGG-16 features."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from inpaint_core.backbones.vgg import Activations
from inpaint_core.layers.spectral import SpectralConv, SpectralDiscriminator
from inpaint_core.losses.masked_losses import normalize_features

type ConvSpec = tuple[int, int, int]  # filters, kernel size and stride

PIXEL_CHANNEL_COUNT = 8  # RGB, its high-pass component, the mask and its complement
PIXEL_CONVS = ((64, 4, 2), (128, 4, 2), (256, 4, 2), (256, 3, 1))
# The channel count of each VGG-16 layer, and the convolutions on it.
FEATURE_CONVS = {
    "relu2_2": (128, ((96, 2, 2), (128, 4, 2), (128, 3, 1))),
    "relu3_3": (256, ((128, 2, 2), (192, 3, 1), (192, 4, 2))),
    "relu4_3": (512, ((192, 1, 1), (192, 4, 2), (192, 3, 1))),
}


class ConvDiscriminator(SpectralDiscriminator):
    """Maps [batch, height, width, channel_count] to float32 logits [batch, h, w, 1]."""

    def __init__(self, channel_count: int, conv_specs: Sequence[ConvSpec], dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.convs = [
            SpectralConv(*spec, initializer=_create_initializer(), dtype=dtype)
            for spec in conv_specs
        ]
        self.head = keras.layers.Conv2D(
            1, 1, data_format="channels_last", kernel_initializer=_create_initializer(), dtype=dtype
        )
        self.build((None, None, None, channel_count))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        for conv in self.convs:
            features = tf.nn.leaky_relu(conv(features), 0.2)
        return tf.cast(self.head(features), tf.float32)


class DiscriminatorEnsemble(keras.Layer):
    """All four discriminators. Those on pretrained features need few training images.

    Args:
        dtype: The Keras dtype policy of the convolutions.
    """

    def __init__(self, dtype: str) -> None:
        super().__init__(dtype="float32")
        self.pixels = ConvDiscriminator(PIXEL_CHANNEL_COUNT, PIXEL_CONVS, dtype)
        self.features = [ConvDiscriminator(*spec, dtype) for spec in FEATURE_CONVS.values()]
        self.built = True

    def compute_logits(
        self, images: tf.Tensor, masks: tf.Tensor, activations: Activations
    ) -> list[tf.Tensor]:
        """Scores `images`, whose VGG-16 features are `activations`.

        Returns:
            Four float32 maps [batch, h, w, 1], starting with the pixel discriminator's.
        """
        high_pass = images - tf.nn.avg_pool2d(images, 3, 1, "SAME")
        # The gains bring each input to about unit variance.
        logit_maps = [self.pixels(tf.concat([2 * images, 12 * high_pass, masks, 1 - masks], -1))]
        for name, discriminator in zip(FEATURE_CONVS, self.features, strict=True):
            gain = activations[name].shape[-1] ** 0.5
            logit_maps.append(discriminator(gain * normalize_features(activations[name])))
        return logit_maps

    def run_power_iteration(self) -> None:
        """Updates the spectral norm estimates of every discriminator."""
        for discriminator in (self.pixels, *self.features):
            discriminator.run_power_iteration()


def _create_initializer() -> keras.Initializer:
    """Returns U(±1 / √fan_in). With spectral normalization, its scale sets the effective step."""
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")
