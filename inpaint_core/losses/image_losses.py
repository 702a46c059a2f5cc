"""Weighted losses between two batches of images, which share one VGG-16."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from inpaint_core.backbones.vgg import Activations, Vgg16
from inpaint_core.config import Recipe
from inpaint_core.hardware import KernelConfig
from inpaint_core.losses import feature_losses, pixel_losses
from inpaint_core.metrics.lpips import compute_lpips, extract_lpips_activations


class LossTerm(NamedTuple):
    """One term of a generator's loss. TensorBoard shows the unweighted `value`."""

    weight: float | tf.Tensor
    value: tf.Tensor


def sum_loss_terms(terms: Mapping[str, LossTerm]) -> tf.Tensor:
    """Returns the weighted sum of `terms`."""
    return sum((weight * value for weight, value in terms.values()), tf.zeros([]))


class ImageLosses:
    """Computes losses by name. It loads VGG-16 only if `recipe` has a loss that needs it.

    Args:
        recipe: Specifies the VGG-16.
        kernels: Selects its kernels and precision.
    """

    def __init__(self, recipe: Recipe, kernels: KernelConfig) -> None:
        if recipe.needs_vgg:
            self.vgg = Vgg16(recipe.vgg_blocks, recipe.vgg_weights, kernels)

    def __call__(
        self, predictions: tf.Tensor, targets: tf.Tensor, **weights: float
    ) -> dict[str, LossTerm]:
        """Computes the losses that have a nonzero weight.

        Args:
            predictions: [batch, height, width, 3] in [-1, 1].
            targets: The same shape and range.
            **weights: Any of `perceptual`, `style`, `psnr`, `tint`, `lpips` and `texture`.

        Returns:
            The terms by those names.
        """

        @functools.cache
        def extract_features(normalize: bool) -> tuple[Activations, Activations]:
            # The papers' loss weights assume inputs in [-1, 1]; LPIPS uses ImageNet's statistics.
            vgg = functools.partial(extract_lpips_activations, self.vgg) if normalize else self.vgg
            return vgg(predictions), vgg(targets)

        loss_functions = {
            "psnr": lambda: pixel_losses.compute_psnr_loss(predictions, targets),
            "tint": lambda: pixel_losses.compute_tint_loss(predictions, targets),
            "perceptual": lambda: feature_losses.compute_perceptual_loss(*extract_features(False)),
            "style": lambda: feature_losses.compute_style_loss(*extract_features(False)),
            "lpips": lambda: tf.reduce_mean(compute_lpips(*extract_features(True))),
            "texture": lambda: feature_losses.compute_texture_loss(*extract_features(True)),
        }
        return {
            name: LossTerm(weight, loss_functions[name]())
            for name, weight in weights.items()
            if weight
        }
