"""The two-stream model's losses (section 3.4)."""

from collections.abc import Sequence

import tensorflow as tf

from inpaint_core.layers.block import Block
from inpaint_core.losses.image_losses import LossTerm
from inpaint_core.losses.objective import GeneratorOutputs, Objective, SummaryRows
from inpaint_core.losses.pixel_losses import compute_l1_loss
from inpaint_core.model import composite_images
from structure_tf.config import TwoStreamRecipe
from structure_tf.discriminator import PatchDiscriminator
from structure_tf.generator import LEVEL_COUNT, TwoStreamGenerator
from structure_tf.layers import ToRgb
from structure_tf.rtv import remove_texture

type Pyramid = list[tf.Tensor]  # images from the lowest resolution to the full one


def compute_pyramid_loss(pyramid: Pyramid, targets: tf.Tensor) -> tf.Tensor:
    """Eq. 8 for one stream: sums the L1 loss of each level against area-downsampled `targets`."""
    losses = []
    for images in reversed(pyramid):
        losses.append(compute_l1_loss(images, targets))
        targets = tf.nn.avg_pool2d(targets, 2, 2, "VALID")
    return tf.add_n(losses)


def compute_relativistic_loss(high_scores: tf.Tensor, low_scores: tf.Tensor) -> tf.Tensor:
    """Eq. 11: the relativistic average least-squares loss, for a target margin of 1."""
    means = tf.stack([tf.reduce_mean(high_scores), tf.reduce_mean(low_scores)])
    # The means are over the global batch, of which each replica has only a shard.
    means = tf.distribute.get_replica_context().all_reduce("MEAN", means)
    high_loss = tf.reduce_mean(tf.square(high_scores - means[1] - 1))
    low_loss = tf.reduce_mean(tf.square(low_scores - means[0] + 1))
    return (high_loss + low_loss) / 2


class PyramidHeads(Block):
    """The heads of eq. 8 that only training uses, on each stream's last decoder layers."""

    def __init__(self, main_count: int, structure_count: int, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.main = [ToRgb(dtype=dtype) for _ in range(main_count)]
        self.structure = [ToRgb(dtype=dtype) for _ in range(structure_count)]


class TwoStreamObjective(Objective):
    """Eq. 8 to 11."""

    generator: TwoStreamGenerator
    recipe: TwoStreamRecipe
    heads: PyramidHeads

    def create_heads(self) -> PyramidHeads:
        has_main_pyramid = self.recipe.objective == "paper" and self.recipe.main_pyramid
        main_count = LEVEL_COUNT - 1 if has_main_pyramid else 0
        structure_count = LEVEL_COUNT if self.recipe.structure_pyramid else 1
        heads = PyramidHeads(
            main_count,
            structure_count if self.generator.structure else 0,
            self.generator.kernels.dtype_policy,
        )
        images = tf.zeros([1, self.generator.MIN_SIZE, self.generator.MIN_SIZE, 3])
        self._predict_pyramids(heads, images, images[..., :1])  # creates the weights
        return heads

    def create_discriminator(self) -> PatchDiscriminator:
        return PatchDiscriminator(self.generator.dtype_policy)

    def run_generator(
        self, images: tf.Tensor, masks: tf.Tensor, progress: tf.Tensor
    ) -> GeneratorOutputs:
        """Eq. 8 to 10. Every loss, and the discriminator, receives the raw prediction."""
        recipe = self.recipe
        main, structure = self._predict_pyramids(self.heads, images, masks)
        terms = self._compute_stream_losses(
            "main", main, images, perceptual=recipe.perceptual_weight, style=recipe.style_weight
        )
        if structure:
            targets = self._compute_structure_targets(images)
            terms |= self._compute_stream_losses(
                "structure", structure, targets, perceptual=recipe.structure_perceptual_weight
            )
        return GeneratorOutputs(main[-1], main[-1], terms)

    def predict_with_auxiliary_loss(
        self, images: tf.Tensor, masks: tf.Tensor, subset_size: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The auxiliary loss is the structure stream's half of eq. 8, on the whole batch."""
        main, structure = self._predict_pyramids(self.heads, images, masks)
        if not structure:
            return main[-1], tf.zeros([])
        return main[-1], compute_pyramid_loss(structure, self._compute_structure_targets(images))

    def compute_adversarial_losses(
        self, real_scores: tf.Tensor, fake_scores: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        generator_loss = compute_relativistic_loss(fake_scores, real_scores)
        return generator_loss, compute_relativistic_loss(real_scores, fake_scores)

    def get_image_summaries(self, images: tf.Tensor, masks: tf.Tensor) -> SummaryRows:
        main, structure = self._predict_pyramids(self.heads, images, masks)
        masked_images = composite_images(1.0, images, masks)
        inpainted_images = composite_images(main[-1], images, masks)
        rows = {
            "masked, result, truth": [masked_images, inpainted_images, images],
            "main pyramid": main,  # Fig. 6
        }
        if structure:
            targets = self._compute_structure_targets(images)
            rows["structure pyramid, target"] = [*structure, targets]
        if gate_maps := self.generator.compute_gate_maps(images, masks):  # Fig. 5
            rows["gates"] = [masked_images, *map(_normalize_range, gate_maps)]
        return rows

    def get_scalar_summaries(self) -> dict[str, tf.Tensor]:
        """Levels are numbered as in the paper: a larger number is a lower resolution."""
        fusions = enumerate(self.generator.fusions)
        return {f"alpha_{LEVEL_COUNT - index}": block.alpha for index, block in fusions}

    def _predict_pyramids(
        self, heads: PyramidHeads, images: tf.Tensor, masks: tf.Tensor
    ) -> tuple[Pyramid, Pyramid]:
        features = self.generator.extract_features(images, masks)
        main = _apply_heads([*heads.main, self.generator.head], features.main)
        return main, _apply_heads(heads.structure, features.structure)

    def _compute_stream_losses(
        self, stream: str, pyramid: Pyramid, targets: tf.Tensor, **weights: float
    ) -> dict[str, LossTerm]:
        terms = self.image_losses(pyramid[-1], targets, **weights)
        terms["pyramid"] = LossTerm(1.0, compute_pyramid_loss(pyramid, targets))
        return {f"{stream}_{name}": term for name, term in terms.items()}

    def _compute_structure_targets(self, images: tf.Tensor) -> tf.Tensor:
        """These derive from the unmasked images, so they must never be a network input."""
        smoothed_images = remove_texture((images + 1) / 2, self.recipe.rtv_iterations)
        return tf.stop_gradient(2 * smoothed_images - 1)


def _apply_heads(heads: Sequence[ToRgb], decoded: Sequence[tf.Tensor]) -> Pyramid:
    """Applies `heads` to the last `len(heads)` levels of `decoded`."""
    levels = decoded[len(decoded) - len(heads) :]
    return [head(features) for head, features in zip(heads, levels, strict=True)]


def _normalize_range(maps: tf.Tensor) -> tf.Tensor:
    """Rescales each of `maps` [batch, height, width, 1] to span [-1, 1]."""
    maps -= tf.reduce_min(maps, [1, 2], keepdims=True)
    return 2 * tf.math.divide_no_nan(maps, tf.reduce_max(maps, [1, 2], keepdims=True)) - 1
