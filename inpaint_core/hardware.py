"""Kernel selection: the device type and the precision that a network is built for."""

import contextlib
import dataclasses
from typing import Literal

import tensorflow as tf

from inpaint_core.errors import UserError

# Both targets run on any device. "gpu" uses TensorFlow's standard ops, which XLA requires; "cpu"
# uses more, smaller ops that need less arithmetic.
Target = Literal["cpu", "gpu"]
PRECISIONS = ("float32", "bfloat16", "float16")


@dataclasses.dataclass(frozen=True)
class KernelConfig:
    """Selects the kernels of a network's layers at construction. Results differ only in rounding.

    Attributes:
        target: The device type that the graph is optimized for.
        precision: The compute dtype. Weights stay float32.
        is_frozen: Whether the weights are constant, so that kernel transforms run at trace time.
        needs_gradients: Restricts the "cpu" target to kernels that have an efficient gradient.
            The "gpu" target is always differentiable.
        expected_pixel_count: The feature map size to optimize for if the shape is dynamic.
    """

    target: Target = "gpu"
    precision: str = "float32"
    is_frozen: bool = False
    needs_gradients: bool = False
    expected_pixel_count: int = 32 * 32

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise UserError(
                f"`precision` must be one of {', '.join(PRECISIONS)}, got {self.precision!r}."
            )

    @classmethod
    def for_inference(cls, precision: str = "float32") -> KernelConfig:
        """Returns the fastest configuration for constant weights in this process."""
        return cls(get_local_target(), precision, is_frozen=True)

    @classmethod
    def for_training(cls, precision: str = "float32", xla: bool = False) -> KernelConfig:
        """Returns the fastest differentiable configuration in this process."""
        return cls(get_local_target(xla), precision, needs_gradients=True)

    @property
    def dtype_policy(self) -> str:
        """The name of the Keras dtype policy for `precision`."""
        return "float32" if self.precision == "float32" else f"mixed_{self.precision}"

    @property
    def is_cpu_inference(self) -> bool:
        """Whether layers may use data-dependent shapes and ops that have no gradient."""
        return self.target == "cpu" and not self.needs_gradients

    def open_weight_scope(self) -> contextlib.AbstractContextManager[None]:
        """Returns a scope for ops that read only weights. If frozen, they run at trace time."""
        return tf.init_scope() if self.is_frozen else contextlib.nullcontext()


DEFAULT_KERNELS = KernelConfig()


def list_gpus() -> list[tf.config.PhysicalDevice]:
    """Returns the GPUs that are visible to TensorFlow."""
    return tf.config.get_visible_devices("GPU")


def get_local_target(xla: bool = False) -> Target:
    """Returns the target for a graph that runs in this process, compiled by XLA if `xla`."""
    return "gpu" if xla or list_gpus() else "cpu"
