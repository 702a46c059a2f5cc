"""One adversarial training step for any `Objective`, on any number of replicas."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from inpaint_core.config import RunConfig
from inpaint_core.hardware import KernelConfig
from inpaint_core.losses.image_losses import sum_loss_terms
from inpaint_core.losses.objective import build_objective
from inpaint_core.model import Generator
from inpaint_core.storage.archive import Arrays
from inpaint_core.storage.variables import (
    Variables,
    assign_variables,
    find_mismatch,
    get_named_variables,
)
from inpaint_core.tensor_ops import to_float
from inpaint_core.training import devices
from inpaint_core.training.optimizers import Adam, LearningRateSchedule, Muon, compute_progress

type Losses = dict[str, tf.Tensor]  # scalars by TensorBoard tag


class Trainer:
    """Owns all variables of a run, and trains with the paper's objective.

    `train_step(images, masks)` updates them and returns the `Losses`. Its arguments are uint8
    [batch, size, size, 3] and bool [batch, size, size, 1], per replica.

    Args:
        config: The run's configuration.
        strategy: Distributes the variables and the step.
        kernels: Overrides the kernels and the precision that `config` implies.
    """

    def __init__(
        self,
        config: RunConfig,
        strategy: tf.distribute.Strategy,
        kernels: KernelConfig | None = None,
    ) -> None:
        self.config, self.strategy = config, strategy
        keras.utils.set_random_seed(config.data.seed)
        self._use_xla = devices.should_use_xla(config.loop.xla)
        precision = devices.resolve_precision(config)
        with strategy.scope():
            self._build_models(kernels or KernelConfig.for_training(precision, self._use_xla))
            self.optimizers = {"generator": self._create_generator_optimizer()}
            if self.discriminator:
                self.optimizers["discriminator"] = self._create_discriminator_optimizer()
        self._build_functions()
        self.train_step = self._compile_step_function(self._run_step)

    @property
    def global_step(self) -> int:
        """The number of completed steps."""
        return int(self.optimizers["generator"].iterations.numpy())

    @property
    def inference_generator(self) -> Generator:
        """The generator that is validated and exported: the moving average, if there is one."""
        return self.ema_generator or self.objective.generator

    def prepare_step(self, step: int, images: Any, masks: Any) -> None:
        """Lets a subclass do periodic work on the batch of `step`, before `train_step`."""

    def get_scalar_summaries(self) -> dict[str, tf.Tensor]:
        """Returns the learned scalars to show in TensorBoard."""
        return self.objective.get_scalar_summaries()

    def get_state(self) -> dict[str, Variables]:
        """Returns every variable of a checkpoint, by group."""
        layers = {
            "generator": self.inference_generator,
            "unaveraged_generator": self.ema_generator and self.objective.generator,
            "discriminator": self.discriminator,
            "heads": self.objective.heads,
        }
        return {name: get_named_variables(layer) for name, layer in layers.items() if layer} | {
            f"{name}_optimizer": optimizer.get_state()
            for name, optimizer in self.optimizers.items()
        }

    def load_initial_weights(self, groups: Mapping[str, Arrays], source: object) -> None:
        """Loads the generator for fine-tuning, and each training-only layer whose shapes match.

        Args:
            groups: The arrays of a weights file or a checkpoint.
            source: The name of that file, for error messages.
        """
        for generator in filter(None, [self.objective.generator, self.ema_generator]):
            assign_variables(get_named_variables(generator), groups["generator"], source)
        state = self.get_state()
        for name in {"discriminator", "heads"} & state.keys() & groups.keys():
            if not find_mismatch(state[name], groups[name]):
                assign_variables(state[name], groups[name], source)

    def _build_models(self, kernels: KernelConfig) -> None:
        generator = self.config.model.build_generator(kernels=kernels)
        self.objective = build_objective(generator, self.config.recipe)
        self.discriminator: Any = self.objective.discriminator
        self.ema_generator = None
        if self.config.loop.average_decay:
            self.ema_generator = self.config.model.build_generator(kernels=kernels)
            self.ema_generator.set_weights(generator.get_weights())

    def _create_generator_optimizer(self) -> Adam:
        recipe = self.config.recipe
        variables = get_named_variables(self.objective.generator)
        variables |= get_named_variables(self.objective.heads, "heads")
        schedule = self._create_schedule(recipe.generator_rate, recipe.generator_warmup_steps)
        optimizer_class = Muon if recipe.optimizer == "muon" else Adam
        return optimizer_class(variables, schedule, recipe, recipe.clip_norm)

    def _create_discriminator_optimizer(self) -> Adam:
        schedule = self._create_discriminator_schedule()
        return Adam(get_named_variables(self.discriminator), schedule, self.config.recipe)

    def _create_discriminator_schedule(self) -> LearningRateSchedule:
        recipe = self.config.recipe
        return self._create_schedule(recipe.discriminator_rate, recipe.discriminator_warmup_steps)

    def _create_schedule(self, learning_rate: float, warmup_steps: int) -> LearningRateSchedule:
        decay, schedule_steps = self.config.recipe.rate_decay, self.config.schedule_steps
        return LearningRateSchedule(learning_rate, decay, schedule_steps, warmup_steps)

    def _build_functions(self) -> None:
        self._run_generator = self._compile_replica_function(self._compute_reconstruction)
        if self.discriminator:
            self._run_discriminator = self._compile_replica_function(self.discriminator.__call__)

    def _compile_step_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """With one replica, XLA compiles a whole step."""
        jit_compile = self._use_xla and self.strategy.num_replicas_in_sync == 1
        return tf.function(function, jit_compile=jit_compile, autograph=False)

    def _compile_replica_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Several replicas must communicate outside XLA, so it compiles only the networks."""
        if self._use_xla and self.strategy.num_replicas_in_sync > 1:
            return tf.function(function, jit_compile=True, autograph=False)
        return function

    def _run_step(self, images: Any, masks: Any) -> Losses:
        if self.discriminator:
            self.discriminator.run_power_iteration()
        losses, gradients = self.strategy.run(self._compute_replica_gradients, (images, masks))
        for name, optimizer in self.optimizers.items():
            optimizer.apply_gradients(gradients[name], self.strategy)
        if self.ema_generator:
            self._update_ema(self.ema_generator)
        return {name: self.strategy.reduce("MEAN", loss, None) for name, loss in losses.items()}

    @tf.autograph.experimental.do_not_convert
    def _compute_replica_gradients(
        self, images: tf.Tensor, masks: tf.Tensor
    ) -> tuple[Losses, dict[str, list[tf.Tensor]]]:
        """Both networks' gradients come from one forward pass, before either is updated."""
        with tf.GradientTape(persistent=True) as tape:
            losses = self._compute_losses(to_float(images), tf.cast(masks, tf.float32))
        return losses, {
            name: optimizer.compute_gradients(tape, losses[name])
            for name, optimizer in self.optimizers.items()
        }

    def _compute_losses(self, images: tf.Tensor, masks: tf.Tensor) -> Losses:
        """Returns one replica's losses, including one named after each optimizer."""
        global_step = self.optimizers["generator"].iterations
        progress = compute_progress(global_step, self.config.schedule_steps)
        fake_images, losses = self._run_generator(images, masks, progress)
        if self.discriminator:
            scores = self._run_discriminator(images), self._run_discriminator(fake_images)
            losses["adversarial"], losses["discriminator"] = (
                self.objective.compute_adversarial_losses(*scores)
            )
            losses["generator"] += self.config.recipe.adversarial_weight * losses["adversarial"]
        return losses

    def _compute_reconstruction(
        self, images: tf.Tensor, masks: tf.Tensor, progress: tf.Tensor
    ) -> tuple[tf.Tensor, Losses]:
        _, fake_images, terms = self.objective.compute_losses(images, masks, progress)
        values = {name: term.value for name, term in terms.items()}
        return fake_images, {"generator": sum_loss_terms(terms), **values}

    def _update_ema(self, ema_generator: Generator) -> None:
        step = tf.cast(self.optimizers["generator"].iterations, tf.float32)
        # The decay warms up, so that the initial weights do not bias the average.
        decay = tf.minimum(self.config.loop.average_decay, step / (step + 9))
        pairs = zip(ema_generator.weights, self.objective.generator.weights, strict=True)
        for average, weight in pairs:
            average.assign(weight + decay * (average - weight))
