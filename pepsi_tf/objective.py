"""PEPSI's losses (section 3.4)."""

import tensorflow as tf

from inpaint_core.losses.image_losses import LossTerm
from inpaint_core.losses.objective import GeneratorOutputs, Objective, SummaryRows
from inpaint_core.losses.pixel_losses import compute_l1_loss
from inpaint_core.model import composite_images
from pepsi_tf.config import PepsiRecipe
from pepsi_tf.discriminator import RegionEnsembleDiscriminator
from pepsi_tf.generator import PepsiGenerator


class PepsiObjective(Objective):
    """Eq. 6 to 10."""

    generator: PepsiGenerator
    recipe: PepsiRecipe

    def create_discriminator(self) -> RegionEnsembleDiscriminator:
        return RegionEnsembleDiscriminator(self.generator.dtype_policy)

    def run_generator(
        self, images: tf.Tensor, masks: tf.Tensor, progress: tf.Tensor
    ) -> GeneratorOutputs:
        """Eq. 10 without its adversarial term."""
        recipe, paths = self.recipe, self._decode_paths(images, masks)
        inpainted_images = composite_images(paths["inpainting"], images, masks)
        # The VGG losses are not in the paper, and have zero weight by default.
        terms = self.image_losses(
            inpainted_images, images, perceptual=recipe.perceptual_weight, style=recipe.style_weight
        )
        weights = {
            "inpainting": recipe.inpainting_weight,  # eq. 8
            "coarse": recipe.coarse_weight * (1 - progress),  # eq. 9
        }
        for name, predicted_images in paths.items():
            terms[f"{name}_l1"] = LossTerm(weights[name], compute_l1_loss(predicted_images, images))
        return GeneratorOutputs(paths["inpainting"], inpainted_images, terms)

    def predict_with_auxiliary_loss(
        self, images: tf.Tensor, masks: tf.Tensor, subset_size: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The auxiliary loss is eq. 9. Outputs are not clipped, so that all have a gradient."""
        features = self.generator.encode(images, masks)
        paths = [self.generator.apply_attention(features, masks), features[:subset_size]]
        outputs = self.generator.decode(tf.concat(paths, 0), clip=False)
        return outputs[:-subset_size], compute_l1_loss(outputs[-subset_size:], images[:subset_size])

    def compute_adversarial_losses(
        self, real_scores: tf.Tensor, fake_scores: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The hinge losses: eq. 6, and eq. 7 with its sign corrected."""
        real_loss = tf.reduce_mean(tf.nn.relu(1 - real_scores))
        fake_loss = tf.reduce_mean(tf.nn.relu(1 + fake_scores))
        return -tf.reduce_mean(fake_scores), real_loss + fake_loss

    def get_image_summaries(self, images: tf.Tensor, masks: tf.Tensor) -> SummaryRows:
        panels = [
            composite_images(1.0, images, masks),
            self.generator.decode(self.generator.encode(images, masks)),
            self.generator(images, masks),
            images,
            2 * self.generator.compute_attention_maps(images, masks) - 1,
        ]
        return {"masked, coarse, result, truth, attention": panels}

    def _decode_paths(self, images: tf.Tensor, masks: tf.Tensor) -> dict[str, tf.Tensor]:
        """Fig. 1. The paths share the decoder, so they are decoded as one batch."""
        features = self.generator.encode(images, masks)
        paths = {"inpainting": self.generator.apply_attention(features, masks)}
        if self.recipe.coarse_weight:
            paths["coarse"] = features
        predicted_images = self.generator.decode(tf.concat(list(paths.values()), 0))
        return dict(zip(paths, tf.split(predicted_images, len(paths)), strict=True))
