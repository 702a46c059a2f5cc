"""The two-stream generator (section 3.1 and Fig. 2)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras import ops

from inpaint_core.hardware import KernelConfig
from inpaint_core.layers.masked_input import MaskedInput
from inpaint_core.model import Generator
from structure_tf.fusion import AdaptiveFusionBlock, GatedUnit
from structure_tf.layers import DownsampleBlock, ResidualBlock, ToRgb, UpsampleBlock

LEVEL_COUNT = 4

type MergeFunction = Callable[[int, tf.Tensor], tf.Tensor]  # (level, features) to features


class StreamFeatures(NamedTuple):
    """The features at each level, in the order of computation."""

    encoded: list[tf.Tensor]  # X
    main: list[tf.Tensor]  # X', after fusion
    structure: list[tf.Tensor]  # S', empty without a structure stream


def _skip_merge(level: int, features: tf.Tensor) -> tf.Tensor:
    return features


class Stream(keras.Layer):
    """A U-Net with a residual dilated bottleneck. `merge` adds the other stream's features."""

    def __init__(self, width: int, kernels: KernelConfig, name: str) -> None:
        policy = kernels.dtype_policy
        super().__init__(name=name, dtype=policy)
        self.encoder = [
            DownsampleBlock(width * 2**i, use_norm=i > 0, dtype=policy, name=f"{name}_encoder_{i}")
            for i in range(LEVEL_COUNT)
        ]
        self.bottleneck = [
            ResidualBlock(8 * width, kernels, name=f"{name}_bottleneck_{i}") for i in range(4)
        ]
        self.decoder = [
            UpsampleBlock(4 * width // 2**i, dtype=policy, name=f"{name}_decoder_{i}")
            for i in range(LEVEL_COUNT)
        ]
        self.built = True  # it has no `call`, so Keras would never build it

    def encode(self, inputs: tf.Tensor, merge: MergeFunction = _skip_merge) -> list[tf.Tensor]:
        """Returns the features at 1/2, 1/4, 1/8 and 1/16 of the resolution of `inputs`."""
        encoded = [self.encoder[0](inputs)]
        for level, layer in enumerate(self.encoder[1:]):
            encoded.append(layer(merge(level, encoded[-1])))
        return encoded

    def decode(
        self, encoded: Sequence[tf.Tensor], merge: MergeFunction = _skip_merge
    ) -> list[tf.Tensor]:
        """Maps the result of `encode` to the features at 1/8, 1/4, 1/2 and full resolution."""
        *skips, x = encoded
        for block in self.bottleneck:
            x = block(x)
        decoded = []
        for level, layer in enumerate(self.decoder):
            x = merge(level, layer(ops.concatenate([x, skips.pop()], -1) if level else x))
            decoded.append(x)
        return decoded


@keras.saving.register_keras_serializable("structure_tf")
class TwoStreamGenerator(Generator):
    """The two-stream model, without the pyramid heads that only training uses.

    Args:
        width: The channel count of the first layer.
        structure_stream: If false, only the main stream is built.
        gated_units: If false, the structure stream receives the main stream's features ungated.
        fusion_blocks: If false, the streams' features are concatenated.
        **kwargs: `Generator`'s arguments.
    """

    SIZE_MULTIPLE = 2**LEVEL_COUNT

    def __init__(
        self,
        width: int = 64,
        structure_stream: bool = True,
        gated_units: bool = True,
        fusion_blocks: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.gated_units, self.fusion_blocks = width, gated_units, fusion_blocks
        policy = self.dtype_policy
        gate_count = LEVEL_COUNT - 1 if structure_stream and gated_units else 0
        fusion_count = LEVEL_COUNT if structure_stream and fusion_blocks else 0
        self.masked_input = MaskedInput(fill_value=0.0)
        self.main = Stream(width, self.kernels, "main")
        self.structure = Stream(width, self.kernels, "structure") if structure_stream else None
        self.gates = [GatedUnit(dtype=policy, name=f"gate_{i}") for i in range(gate_count)]
        self.fusions = [
            AdaptiveFusionBlock(dtype=policy, name=f"fusion_{i}") for i in range(fusion_count)
        ]
        self.head = ToRgb(dtype=policy, name="head")

    def generate(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        return self.head(self.extract_features(images, masks).main[-1])

    def extract_features(self, images: tf.Tensor, masks: tf.Tensor) -> StreamFeatures:
        """Runs both streams on `images` and `masks`, whose height and width are divisible by 16."""
        inputs = self.masked_input(images, masks)
        encoded = self.main.encode(inputs)
        if not self.structure:
            return StreamFeatures(encoded, self.main.decode(encoded), [])

        def merge_main(level: int, features: tf.Tensor) -> tf.Tensor:
            gated = self.gates[level](encoded[level]) if self.gates else encoded[level]
            return ops.concatenate([features, gated], -1)

        structure = self.structure.decode(self.structure.encode(inputs, merge_main))

        def merge_structure(level: int, features: tf.Tensor) -> tf.Tensor:
            if self.fusions:
                return self.fusions[level](features, structure[level])
            return ops.concatenate([features, structure[level]], -1)

        return StreamFeatures(encoded, self.main.decode(encoded, merge_structure), structure)

    def compute_gate_maps(self, images: tf.Tensor, masks: tf.Tensor) -> list[tf.Tensor]:
        """Fig. 5: computes the channel mean of each gated unit's gate.

        Args:
            images: [batch, height, width, 3].
            masks: [batch, height, width, 1].

        Returns:
            float32 [batch, height / s, width / s, 1] in (0, 1), for s = 2, 4 and 8. The list is
            empty without gated units.
        """
        encoded = self.main.encode(self.masked_input(images, masks))
        return [
            tf.reduce_mean(tf.cast(unit.compute_gate(features), tf.float32), -1, keepdims=True)
            for unit, features in zip(self.gates, encoded, strict=False)
        ]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "width": self.width,
            "structure_stream": self.structure is not None,
            "gated_units": self.gated_units,
            "fusion_blocks": self.fusion_blocks,
        }
