"""The distribution strategy of a run, and the communication between its workers."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator

import tensorflow as tf

from inpaint_core import hardware
from inpaint_core.errors import UserError

SIGNAL_POLL_INTERVAL = 10  # steps; each poll synchronizes all workers


@dataclasses.dataclass(frozen=True)
class DistributionContext:
    """A strategy, and whether it spans several worker processes."""

    strategy: tf.distribute.Strategy
    is_multi_worker: bool = False

    @classmethod
    def from_environment(cls) -> DistributionContext:
        """Uses the workers in `TF_CONFIG`, or all local GPUs. Call it before any op runs."""
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or a run reserves all memory
        if os.environ.get("TF_CONFIG"):
            try:
                return cls(tf.distribute.MultiWorkerMirroredStrategy(), is_multi_worker=True)
            except ValueError as error:
                raise UserError(f"TF_CONFIG does not describe a cluster: {error}") from error
        if len(hardware.list_gpus()) > 1:
            return cls(tf.distribute.MirroredStrategy())
        return cls(tf.distribute.get_strategy())

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes files."""
        return not self.is_multi_worker or self.strategy.extended.should_checkpoint

    @contextlib.contextmanager
    def report_worker_failures(self) -> Iterator[None]:
        """Converts the errors that a failed peer causes into a `UserError`."""
        try:
            yield
        except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
            if not self.is_multi_worker:
                raise
            message = "The connection to another worker failed: restart all workers to resume."
            raise UserError(message) from error

    def gather_stop_signal(self, signal_number: int, step: int) -> int:
        """Returns the largest `signal_number` of any worker, or 0 if `step` does not poll."""
        if self.is_multi_worker and step % SIGNAL_POLL_INTERVAL:
            return 0
        return max(self.all_gather(signal_number))

    def all_gather(self, value: int) -> list[int]:
        """Returns every replica's `value`. It blocks until all workers have called it."""
        if not self.is_multi_worker:
            return [value]
        per_replica = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([value], tf.int64)
        )
        return self.strategy.gather(per_replica, axis=0).numpy().tolist()
