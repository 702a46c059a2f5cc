"""`Objective`: the interface through which the trainer uses a paper's losses.

`images` and `masks` are as in `inpaint_core.model`.
"""

import abc
import pkgutil
from typing import NamedTuple

import keras
import tensorflow as tf

from inpaint_core.config import Recipe
from inpaint_core.layers.spectral import SpectralDiscriminator
from inpaint_core.losses.image_losses import ImageLosses, LossTerm
from inpaint_core.model import Generator, composite_images

# Image panels [batch, any, any, 1 or 3] in [-1, 1], by TensorBoard tag.
type SummaryRows = dict[str, list[tf.Tensor]]


class GeneratorOutputs(NamedTuple):
    """The result of a training pass through the generator."""

    predicted_images: tf.Tensor  # the raw output
    fake_images: tf.Tensor  # the discriminator's input
    terms: dict[str, LossTerm]  # every term of the loss except the adversarial one


class Objective(abc.ABC):
    """A paper's losses, and the layers that only training uses.

    Attributes:
        heads: Layers that are optimized with the generator but never exported, if any.
        discriminator: The paper's discriminator, or None if `recipe` does not use it.
    """

    def __init__(self, generator: Generator, recipe: Recipe) -> None:
        self.generator, self.recipe = generator, recipe
        self.heads = self.create_heads()
        self.image_losses = ImageLosses(recipe, generator.kernels)
        self.discriminator = None
        if recipe.objective == "paper" and recipe.adversarial_weight:
            self.discriminator = self.create_discriminator()
            self.discriminator.build((None, generator.image_size, generator.image_size, 3))

    def compute_losses(
        self, images: tf.Tensor, masks: tf.Tensor, progress: tf.Tensor
    ) -> GeneratorOutputs:
        """Returns `run_generator`'s result, plus the terms that any architecture can enable."""
        outputs, recipe = self.run_generator(images, masks, progress), self.recipe
        optional_terms = self.image_losses(
            composite_images(outputs.predicted_images, images, masks),
            images,
            psnr=recipe.psnr_weight,
            tint=recipe.tint_weight,
            lpips=recipe.lpips_weight,
            texture=recipe.texture_weight,
        )
        return outputs._replace(terms=outputs.terms | optional_terms)

    def create_heads(self) -> keras.Layer | None:
        """Returns the value of `heads`, with its weights created."""
        return None

    @abc.abstractmethod
    def create_discriminator(self) -> SpectralDiscriminator:
        """Returns the paper's discriminator."""

    @abc.abstractmethod
    def run_generator(
        self, images: tf.Tensor, masks: tf.Tensor, progress: tf.Tensor
    ) -> GeneratorOutputs:
        """Computes the paper's losses. `progress` increases from 0 to 1 over the schedule."""

    @abc.abstractmethod
    def predict_with_auxiliary_loss(
        self, images: tf.Tensor, masks: tf.Tensor, subset_size: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Runs the generator for the balanced objective, which replaces the paper's losses.

        Args:
            images: [batch, height, width, 3].
            masks: [batch, height, width, 1].
            subset_size: The number of leading images on which to run an additional decoder pass.

        Returns:
            The raw predictions, and the loss that supervises the architecture's second branch.
        """

    @abc.abstractmethod
    def compute_adversarial_losses(
        self, real_scores: tf.Tensor, fake_scores: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the generator's loss and the discriminator's loss."""

    @abc.abstractmethod
    def get_image_summaries(self, images: tf.Tensor, masks: tf.Tensor) -> SummaryRows:
        """Returns the images to show in TensorBoard."""

    def get_scalar_summaries(self) -> dict[str, tf.Tensor]:
        """Returns the learned scalars to show in TensorBoard."""
        return {}


def build_objective(generator: Generator, recipe: Recipe) -> Objective:
    """Returns the objective of `recipe`'s paper, for a `generator` of the same paper."""
    return pkgutil.resolve_name(recipe.OBJECTIVE_CLASS)(generator, recipe)
