"""The balanced objective: losses that produce realistic texture, for any architecture.

The generator's loss is a weighted sum of pixel losses, plus four perceptual and adversarial terms.
Each of those is weighted so that its gradient norm is a fixed multiple of the pixel loss's.
"""

import dataclasses
from typing import Any, override

import tensorflow as tf

from inpaint_core.hardware import KernelConfig
from inpaint_core.losses import masked_losses
from inpaint_core.losses.discriminators import DiscriminatorEnsemble
from inpaint_core.losses.image_losses import LossTerm, sum_loss_terms
from inpaint_core.metrics.lpips import extract_lpips_activations
from inpaint_core.model import composite_images
from inpaint_core.storage.variables import Variables, get_named_variables
from inpaint_core.tensor_ops import to_float
from inpaint_core.training.optimizers import Adam, compute_progress, create_state_variable
from inpaint_core.training.trainer import Losses, Trainer

BALANCED_TERMS = ("perceptual", "statistics", "pixel_adversarial", "feature_adversarial")
SUBSET_DIVISOR = 8  # the coarse path and the raw outputs each use an eighth of the batch
# Measuring the gradient norms takes five backward passes, so it is done only at intervals.
INITIAL_PHASE_STEPS, INITIAL_INTERVAL, FINAL_INTERVAL = 700, 10, 100
NORM_SMOOTHING = 0.8
DISCRIMINATOR_BETA_1 = 0.5
MIN_DISCRIMINATOR_RATE_FACTOR = 0.3  # the discriminators keep learning while the generator anneals


class BalancedTrainer(Trainer):
    """A `Trainer` for `objective="balanced"`. Call `prepare_step` before each `train_step`."""

    discriminator: DiscriminatorEnsemble

    @override
    def prepare_step(self, step: int, images: Any, masks: Any) -> None:
        interval = INITIAL_INTERVAL if step < INITIAL_PHASE_STEPS else FINAL_INTERVAL
        if step == 1 or step % interval == 0:
            self._update_gradient_norms(images, masks)

    @override
    def get_state(self) -> dict[str, Variables]:
        return super().get_state() | {"loss_balancing": {"gradient_norms": self._gradient_norms}}

    @override
    def get_scalar_summaries(self) -> dict[str, tf.Tensor]:
        weights = {f"{name}_weight": value for name, value in self._compute_weights().items()}
        return super().get_scalar_summaries() | weights

    @override
    def _build_models(self, kernels: KernelConfig) -> None:
        super()._build_models(kernels)
        self.discriminator = DiscriminatorEnsemble(kernels.dtype_policy)
        # Moving averages for the pixel loss, then for each of `BALANCED_TERMS`.
        self._gradient_norms = create_state_variable((1 + len(BALANCED_TERMS),))

    @override
    def _create_discriminator_optimizer(self) -> Adam:
        recipe = dataclasses.replace(self.config.recipe, beta_1=DISCRIMINATOR_BETA_1)
        schedule = dataclasses.replace(
            self._create_discriminator_schedule(), min_factor=MIN_DISCRIMINATOR_RATE_FACTOR
        )
        return Adam(get_named_variables(self.discriminator), schedule, recipe)

    @override
    def _build_functions(self) -> None:
        self._run_networks = self._compile_replica_function(self._compute_terms)
        self._update_gradient_norms = self._compile_step_function(self._run_norm_update)

    @override
    def _compute_losses(self, images: tf.Tensor, masks: tf.Tensor) -> Losses:
        losses = dict(self._run_networks(images, masks))
        terms = {
            name: LossTerm(weight, losses[name]) for name, weight in self._compute_weights().items()
        }
        step = self.optimizers["generator"].iterations + 1
        ramp = compute_progress(step, max(self.config.balanced.ramp_steps, 1))
        return losses | {"generator": losses["pixel"] + ramp * sum_loss_terms(terms)}

    def _compute_terms(self, images: tf.Tensor, masks: tf.Tensor) -> Losses:
        """Returns the unweighted terms, the weighted "pixel" loss and the "discriminator" loss."""
        options, batch_size = self.config.balanced, images.shape[0]
        subset_size = max(batch_size // SUBSET_DIVISOR, 1)
        predictions, auxiliary_loss = self.objective.predict_with_auxiliary_loss(
            images, masks, subset_size
        )
        losses = masked_losses.compute_pixel_losses(predictions, images, masks)
        losses["auxiliary"] = auxiliary_loss
        losses["pixel"] = sum_loss_terms(
            {name: LossTerm(getattr(options, f"{name}_weight"), x) for name, x in losses.items()}
        )

        # Leaving a few outputs raw trains the decoder to reproduce texture that attention copies.
        is_raw = tf.cast(tf.range(batch_size) >= batch_size - subset_size, tf.float32)
        fake_images = composite_images(predictions, images, masks + is_raw[:, None, None, None])
        vgg = self.objective.image_losses.vgg
        real, fake = (extract_lpips_activations(vgg, values) for values in (images, fake_images))
        real_logits = self.discriminator.compute_logits(images, masks, real)
        fake_logits = self.discriminator.compute_logits(fake_images, masks, fake)
        pixel_loss, *feature_losses = masked_losses.compute_cross_entropies(fake_logits, 1, masks)
        return losses | {
            "perceptual": masked_losses.compute_masked_perceptual_loss(fake, real, masks),
            "statistics": masked_losses.compute_statistics_loss(fake, real, masks),
            "pixel_adversarial": pixel_loss,
            "feature_adversarial": tf.reduce_mean(feature_losses),
            "discriminator": tf.add_n(
                masked_losses.compute_cross_entropies(real_logits, masked_losses.REAL_LABEL, masks)
                + masked_losses.compute_cross_entropies(
                    fake_logits, masked_losses.FAKE_LABEL, masks
                )
            ),
        }

    def _compute_weights(self) -> dict[str, tf.Tensor]:
        options = self.config.balanced
        pixel_norm, *norms = tf.unstack(self._gradient_norms.value)
        return {
            name: tf.minimum(
                tf.math.divide_no_nan(getattr(options, f"{name}_ratio") * pixel_norm, norm),
                options.max_balanced_weight,
            )
            for name, norm in zip(BALANCED_TERMS, norms, strict=True)
        }

    def _run_norm_update(self, images: Any, masks: Any) -> None:
        replica_norms = self.strategy.run(self._compute_gradient_norms, (images, masks))
        norms = self.strategy.reduce("MEAN", replica_norms, None)
        previous_norms = tf.convert_to_tensor(self._gradient_norms.value)
        smoothing = tf.where(previous_norms > 0, NORM_SMOOTHING, 0.0)
        self._gradient_norms.assign(norms + smoothing * (previous_norms - norms))

    @tf.autograph.experimental.do_not_convert
    def _compute_gradient_norms(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape(persistent=True) as tape:
            losses = self._run_networks(to_float(images), tf.cast(masks, tf.float32))
        optimizer = self.optimizers["generator"]
        gradients = [
            optimizer.compute_gradients(tape, losses[n]) for n in ("pixel", *BALANCED_TERMS)
        ]
        return tf.stack([tf.linalg.global_norm(values) for values in gradients])
