"""Adam with a schedule and named state, and Muon for convolution kernels.

Keras's optimizers keep their state private and identify it by order, which is not a stable
checkpoint format.
"""

import dataclasses
import math
from typing import NamedTuple

import keras
import tensorflow as tf

from inpaint_core.config import Recipe
from inpaint_core.storage.variables import Variables


def compute_progress(global_step: tf.Tensor, schedule_steps: int) -> tf.Tensor:
    """Returns k / k_max, limited to 1 so that an extended run keeps the final values."""
    return tf.minimum(tf.cast(global_step, tf.float32) / schedule_steps, 1.0)


@dataclasses.dataclass(frozen=True)
class LearningRateSchedule:
    """Maps the number of completed steps to a learning rate.

    Attributes:
        learning_rate: The peak value.
        decay: A `Recipe.rate_decay`.
        schedule_steps: The length of the decay.
        warmup_steps: The length of the initial linear increase.
        min_factor: The lower limit of the decay, as a fraction of `learning_rate`.
    """

    learning_rate: float
    decay: str
    schedule_steps: int
    warmup_steps: int = 0
    min_factor: float = 0.0

    def __call__(self, global_step: tf.Tensor) -> tf.Tensor:
        warmup_factor = compute_progress(global_step + 1, max(self.warmup_steps, 1))
        decay_factor = tf.maximum(self._compute_decay_factor(global_step), self.min_factor)
        return self.learning_rate * warmup_factor * decay_factor

    def _compute_decay_factor(self, global_step: tf.Tensor) -> tf.Tensor:
        progress = compute_progress(global_step, self.schedule_steps)
        match self.decay:
            case "step":
                return tf.where(10 * global_step < 9 * self.schedule_steps, 1.0, 0.1)
            case "linear":
                return 1 - 0.98 * progress
            case "trapezoid":
                return 1 - 0.96 * tf.nn.relu(2 * progress - 1)
        return tf.ones([])


class UpdateContext(NamedTuple):
    """The scalars that the updates of all variables in a step share."""

    learning_rate: tf.Tensor
    step: tf.Tensor  # float32, counted from 1
    gradient_scale: tf.Tensor | float


class Adam:
    """Adam (Kingma and Ba 2015).

    Args:
        variables: The variables by name. Those that are not trainable are ignored.
        schedule: The learning rate.
        recipe: Provides the other hyperparameters.
        clip_norm: The maximum global norm of the gradient, or 0 for no limit.
    """

    EPSILON = 1e-8

    def __init__(
        self,
        variables: Variables,
        schedule: LearningRateSchedule,
        recipe: Recipe,
        clip_norm: float = 0,
    ) -> None:
        self.schedule, self._recipe, self._clip_norm = schedule, recipe, clip_norm
        self.iterations = create_state_variable((), "int64")
        self._weights = {
            name: variable.value for name, variable in variables.items() if variable.trainable
        }
        self._momentums, self._velocities = (
            {name: create_state_variable(weight.shape) for name, weight in self._weights.items()}
            for _ in range(2)
        )

    def get_state(self) -> Variables:
        """Returns the variables to checkpoint, by name."""
        return (
            {"iterations": self.iterations}
            | {f"{name}.momentum": variable for name, variable in self._momentums.items()}
            | {f"{name}.velocity": variable for name, variable in self._velocities.items()}
        )

    def compute_gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor]:
        """Returns the gradient of `loss` for each trainable variable."""
        return tape.gradient(loss, list(self._weights.values()), unconnected_gradients="zero")

    def apply_gradients(self, gradients: list[tf.Tensor], strategy: tf.distribute.Strategy) -> None:
        """Takes one step with the mean over replicas of `gradients`, in cross-replica context."""
        pairs = list(zip(gradients, self._weights.values(), strict=True))
        mean_gradients = strategy.extended.batch_reduce_to("MEAN", pairs)
        scale = 1.0
        if self._clip_norm:
            first_copies = [strategy.experimental_local_results(x)[0] for x in mean_gradients]
            scale = tf.minimum(self._clip_norm / tf.linalg.global_norm(first_copies), 1.0)
        step = tf.cast(self.iterations + 1, tf.float32)
        context = UpdateContext(self.schedule(self.iterations), step, scale)
        for (name, weight), gradient in zip(self._weights.items(), mean_gradients, strict=True):
            moments = self._momentums[name].value, self._velocities[name].value
            strategy.extended.update(weight, self._update_weight, (gradient, *moments, context))
        self.iterations.assign_add(1)

    def _update_weight(
        self,
        weight: tf.Variable,
        gradient: tf.Tensor,
        momentum: tf.Variable,
        velocity: tf.Variable,
        context: UpdateContext,
    ) -> None:
        """The form at the end of their section 2, with the bias correction in the step size."""
        beta_1, beta_2 = self._recipe.beta_1, self._recipe.beta_2
        learning_rate, step, gradient_scale = context
        gradient *= gradient_scale
        momentum.assign_add((gradient - momentum) * (1 - beta_1))
        velocity.assign_add((tf.square(gradient) - velocity) * (1 - beta_2))
        step_size = learning_rate * tf.sqrt(1 - beta_2**step) / (1 - beta_1**step)
        weight.assign_sub(momentum * step_size / (tf.sqrt(velocity) + self.EPSILON))


class Muon(Adam):
    """Muon (Jordan et al. 2024) for hidden convolution kernels, and Adam for other variables.

    Updates are scaled to the RMS of Adam's (Liu et al. 2025), so both use one learning rate.
    """

    MIN_CHANNEL_COUNT = 8  # excludes the input and output layers

    def _update_weight(
        self,
        weight: tf.Variable,
        gradient: tf.Tensor,
        momentum: tf.Variable,
        velocity: tf.Variable,
        context: UpdateContext,
    ) -> None:
        if len(weight.shape) != 4 or min(weight.shape[2:]) < self.MIN_CHANNEL_COUNT:
            super()._update_weight(weight, gradient, momentum, velocity, context)
            return
        gradient *= context.gradient_scale
        beta, weight_decay = self._recipe.muon_momentum, self._recipe.muon_weight_decay
        momentum.assign(beta * momentum + gradient)
        matrix = tf.reshape(gradient + beta * momentum, [-1, weight.shape[-1]])
        update = orthogonalize_matrix(matrix) * (0.2 * math.sqrt(max(matrix.shape)))
        update = tf.reshape(update, weight.shape) + weight_decay * weight
        weight.assign_sub(context.learning_rate * update)


def orthogonalize_matrix(matrix: tf.Tensor) -> tf.Tensor:
    """Returns `matrix` with singular values near 1, by five Newton-Schulz iterations."""
    x = tf.math.l2_normalize(matrix, epsilon=1e-20)
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (-4.775 * gram + 2.0315 * gram @ gram)
    return x


def create_state_variable(shape: tuple[int, ...], dtype: str = "float32") -> keras.Variable:
    """Returns a non-trainable variable of zeros."""
    return keras.Variable("zeros", tuple(shape), dtype, trainable=False)
