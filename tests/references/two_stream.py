"""A direct implementation of the two-stream paper in Keras's built-in layers."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from inpaint_core.backbones import vgg
from inpaint_core.backbones.pretrained import PretrainedWeights
from inpaint_core.losses import feature_losses
from inpaint_core.storage.archive import Arrays
from inpaint_core.storage.variables import (
    Variables,
    assign_variables,
    get_named_variables,
    read_variables,
)
from inpaint_core.tensor_ops import to_float
from structure_tf.config import TwoStreamRecipe
from structure_tf.discriminator import PatchDiscriminator
from structure_tf.objective import compute_pyramid_loss, compute_relativistic_loss
from structure_tf.rtv import remove_texture

type Tensor = keras.KerasTensor


def build_reference_generator(weights: Arrays, image_size: int) -> keras.Model:
    """Builds the generator as a functional model with a static input size.

    Args:
        weights: The generator's arrays by stored name, and optionally the training heads' with
            the prefix `heads.`.
        image_size: The height and width of the inputs.

    Returns:
        A model from `[images, masks]` to one image pyramid, coarsest level first, per stream that
        has heads in `weights`. The inpainting prediction is `outputs[0][-1]`.
    """
    builder = _LayerBuilder(weights)
    images, masks = (keras.Input((image_size, image_size, channels)) for channels in (3, 1))
    inputs = ops.concatenate([images * (1 - masks), masks], -1)
    main_skips = [builder.downsample_features(inputs, "main", 0)]
    structure_skips = [builder.downsample_features(inputs, "structure", 0)]
    for level in range(3):
        gate_logits = _apply_leaky_relu(builder.apply_conv(main_skips[-1], f"gates.{level}.conv"))
        gated = ops.concatenate(
            [structure_skips[-1], ops.sigmoid(gate_logits) * main_skips[-1]], -1
        )
        structure_skips.append(builder.downsample_features(gated, "structure", level + 1))
        main_skips.append(builder.downsample_features(main_skips[-1], "main", level + 1))

    main = builder.apply_bottleneck(main_skips.pop(), "main")
    structure = builder.apply_bottleneck(structure_skips.pop(), "structure")
    pyramids: list[list[Tensor]] = [[], []]
    for level in range(4):
        structure = builder.upsample_features(structure, f"structure.decoder.{level}")
        main = builder.upsample_features(main, f"main.decoder.{level}")
        main = builder.fuse_streams(main, structure, f"fusions.{level}")
        heads = "head" if level == 3 else f"heads.main.{level}", f"heads.structure.{level}"
        for pyramid, features, head in zip(pyramids, (main, structure), heads, strict=True):
            if f"{head}.conv.kernel" in weights:
                pyramid.append(ops.tanh(builder.apply_conv(features, f"{head}.conv")))
        if main_skips:
            main = ops.concatenate([main, main_skips.pop()], -1)
            structure = ops.concatenate([structure, structure_skips.pop()], -1)
    return keras.Model([images, masks], [pyramid for pyramid in pyramids if pyramid])


class ReferenceTrainer:
    """A training step with all of the paper's losses. It reuses only RTV and the discriminator.

    Args:
        state: The initial variables, from `Trainer.get_state()`.
        image_size: The height and width of the training images.

    Attributes:
        step: Updates both networks on a batch of uint8 images and their masks, and returns the
            generator loss.
    """

    def __init__(self, state: dict[str, Variables], image_size: int) -> None:
        heads = {f"heads.{name}": variable for name, variable in state["heads"].items()}
        weights = read_variables(state["generator"] | heads)
        self.generator = build_reference_generator(weights, image_size)
        self.discriminator = PatchDiscriminator()
        self.discriminator(tf.zeros([1, image_size, image_size, 3]))
        assign_variables(
            get_named_variables(self.discriminator),
            read_variables(state["discriminator"]),
            "the trainer",
        )
        self.optimizers = [keras.optimizers.Adam(1e-4, 0.5) for _ in range(2)]
        self.vgg_weights = PretrainedWeights(vgg.REPOSITORY, "", "vgg_weights")
        self.step = tf.function(self._train_step, autograph=False)

    def _train_step(self, uint8_images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        images = to_float(uint8_images)
        targets = 2 * remove_texture((images + 1) / 2, TwoStreamRecipe().rtv_iterations) - 1
        self.discriminator.run_power_iteration()
        with tf.GradientTape(persistent=True) as tape:
            main, structure = self.generator([images, tf.cast(masks, tf.float32)])
            main_features = [*map(self._extract_vgg_features, (main[-1], images))]
            structure_features = [*map(self._extract_vgg_features, (structure[-1], targets))]
            real_logits, fake_logits = self.discriminator(images), self.discriminator(main[-1])
            generator_loss = (
                compute_pyramid_loss(main, images)
                + compute_pyramid_loss(structure, targets)
                + 0.2 * feature_losses.compute_perceptual_loss(*main_features)
                + 0.2 * feature_losses.compute_perceptual_loss(*structure_features)
                + 250 * feature_losses.compute_style_loss(*main_features)
                + 0.2 * compute_relativistic_loss(fake_logits, real_logits)
            )
            losses = generator_loss, compute_relativistic_loss(real_logits, fake_logits)
        variables = [self.generator.trainable_variables, self.discriminator.trainable_variables]
        gradients = list(map(tape.gradient, losses, variables, strict=True))
        for optimizer, *update in zip(self.optimizers, gradients, variables, strict=True):
            optimizer.apply(*update)
        return generator_loss

    def _extract_vgg_features(self, x: tf.Tensor) -> vgg.Activations:
        features = {}
        for block, layer_indices in enumerate(vgg.BLOCKS, 1):
            for index, layer_index in enumerate(layer_indices, 1):
                prefix = f"features.{layer_index}"
                x = tf.nn.conv2d(x, self.vgg_weights[f"{prefix}.weight"], 1, "SAME")
                x = tf.nn.relu(tf.nn.bias_add(x, self.vgg_weights[f"{prefix}.bias"]))
                features[f"relu{block}_{index}"] = x
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return features


class _LayerBuilder:
    """Applies built-in Keras layers, and loads each one's arrays from `weights` by stored name."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = weights

    def apply_conv(self, x: Tensor, name: str, padding: str = "same", **options: Any) -> Tensor:
        kernel_size, *_, filters = self.weights[f"{name}.kernel"].shape
        use_bias = f"{name}.bias" in self.weights
        layer = layers.Conv2D(filters, kernel_size, padding=padding, use_bias=use_bias, **options)
        return self._apply_layer(layer, x, name)

    def apply_dense(self, x: Tensor, name: str) -> Tensor:
        return self._apply_layer(layers.Dense(len(self.weights[f"{name}.bias"])), x, name)

    def apply_instance_norm(self, x: Tensor, name: str) -> Tensor:
        return self._apply_layer(layers.GroupNormalization(groups=-1, epsilon=1e-5), x, name)

    def downsample_features(self, x: Tensor, stream: str, level: int) -> Tensor:
        x = self.apply_conv(x, f"{stream}.encoder.{level}.conv", strides=2)
        if level > 0:
            x = self.apply_instance_norm(x, f"{stream}.encoder.{level}.norm")
        return _apply_leaky_relu(x)

    def upsample_features(self, x: Tensor, name: str) -> Tensor:
        filters = self.weights[f"{name}.conv.kernel"].shape[2]
        layer = layers.Conv2DTranspose(filters, 4, 2, "same", use_bias=False)
        x = self._apply_layer(layer, x, f"{name}.conv")
        return ops.relu(self.apply_instance_norm(x, f"{name}.norm"))

    def apply_bottleneck(self, x: Tensor, stream: str) -> Tensor:
        def apply_conv_norm(x: Tensor, block: str, index: int, dilation: int) -> Tensor:
            x = ops.pad(x, [(0, 0), (dilation, dilation), (dilation, dilation), (0, 0)], "reflect")
            x = self.apply_conv(x, f"{block}.convs.{index}", "valid", dilation_rate=dilation)
            return self.apply_instance_norm(x, f"{block}.norms.{index}")

        for block in (f"{stream}.bottleneck.{index}" for index in range(4)):
            x = x + apply_conv_norm(ops.relu(apply_conv_norm(x, block, 0, 2)), block, 1, 1)
        return x

    def fuse_streams(self, main: Tensor, structure: Tensor, name: str) -> Tensor:
        """The adaptive fusion block. α is a constant here, so it has no gradient."""
        alpha = float(self.weights[f"{name}.alpha"])
        x = self.apply_conv(ops.concatenate([main, structure], -1), f"{name}.mix")
        x = _apply_leaky_relu(x)
        hidden = ops.relu(self.apply_dense(ops.mean(x, (1, 2), keepdims=True), f"{name}.squeeze"))
        channel_attention = ops.sigmoid(self.apply_dense(hidden, f"{name}.excite"))
        pooled = ops.stack([ops.mean(x, -1), ops.max(x, -1)], -1)
        spatial_attention = ops.sigmoid(self.apply_conv(pooled, f"{name}.spatial"))
        return channel_attention * x * alpha + spatial_attention * x * (1 - alpha)

    def _apply_layer(self, layer: keras.Layer, x: Tensor, name: str) -> Tensor:
        outputs = layer(x)
        layer.set_weights([self.weights[f"{name}.{weight.name}"] for weight in layer.weights])
        return outputs


def _apply_leaky_relu(x: Tensor) -> Tensor:
    return ops.leaky_relu(x, 0.2)
