"""The training loop: starts or resumes a run, and continues until its last step or a signal."""

import contextlib
import functools
import logging
import signal
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from inpaint_core.config import DataConfig, RunConfig
from inpaint_core.data.datasets import ImageDataset, open_dataset
from inpaint_core.data.examples import TrainingExamples
from inpaint_core.data.pipeline import build_batches
from inpaint_core.errors import UserError
from inpaint_core.storage.archive import Archive
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_core.training import checkpoints, devices
from inpaint_core.training.balanced_trainer import BalancedTrainer
from inpaint_core.training.callbacks import TrainingCallbacks
from inpaint_core.training.distribution import DistributionContext
from inpaint_core.training.trainer import Losses, Trainer

logger = logging.getLogger(__name__)

TRAINER_CLASSES = {"paper": Trainer, "balanced": BalancedTrainer}  # by `Recipe.objective`


def train_model(
    config: RunConfig,
    run_directory: RunDirectory,
    distribution: DistributionContext,
    initial_weights: Archive | None = None,
) -> int:
    """Trains until `config.loop.steps`, SIGINT or SIGTERM, and saves a checkpoint.

    Args:
        config: The run's configuration.
        run_directory: The run's files. If it has a checkpoint, training resumes from it.
        distribution: The devices and workers.
        initial_weights: The weights that a new run fine-tunes, or None for random weights.

    Returns:
        The number of the signal that stopped the run, or 0.
    """
    devices.log_devices(config, distribution.strategy.num_replicas_in_sync)
    training_dataset, validation_dataset = _open_datasets(config.data, run_directory)
    examples = TrainingExamples(training_dataset, config.data)
    with contextlib.ExitStack() as stack:
        stack.enter_context(distribution.report_worker_failures())
        if distribution.is_chief:
            stack.enter_context(run_directory.acquire_lock())
        trainer = _create_trainer(config, run_directory, distribution, initial_weights)
        if trainer.global_step >= config.loop.steps:
            message = "%s is at step %d: increase `steps` to continue."
            logger.info(message, run_directory.path, trainer.global_step)
            return 0
        batches = distribution.strategy.distribute_datasets_from_function(
            functools.partial(build_batches, examples, trainer.global_step)
        )
        get_local_signal = stack.enter_context(_catch_signals())
        callbacks = None
        if distribution.is_chief:
            callbacks = TrainingCallbacks(trainer, run_directory, validation_dataset)
            stack.enter_context(callbacks.monitor_training())
        stop_signal = _run_steps(
            trainer,
            iter(batches),
            callbacks,
            lambda step: distribution.gather_stop_signal(get_local_signal(), step),
        )
        distribution.all_gather(0)  # a barrier: no worker exits while the chief is saving

    if unreadable_count := len(training_dataset.unreadable | validation_dataset.unreadable):
        logger.warning("Unreadable images skipped: %d.", unreadable_count)
    hint = " The same command resumes it." if stop_signal else ""
    logger.info("%s is saved at step %d.%s", run_directory.path, trainer.global_step, hint)
    return stop_signal


def _run_steps(
    trainer: Trainer,
    batches: Iterator[Any],
    callbacks: TrainingCallbacks | None,
    get_stop_signal: Callable[[int], int],
) -> int:
    loop = trainer.config.loop
    pending_losses: list[Losses] = []  # reading one synchronizes with the GPU, so reads are batched
    for step in range(trainer.global_step + 1, loop.steps + 1):
        try:
            images, masks = next(batches)
            trainer.prepare_step(step, images, masks)
            pending_losses.append(trainer.train_step(images, masks))
        except tf.errors.ResourceExhaustedError as error:
            raise UserError(
                f"Out of memory with `batch_size={trainer.config.data.batch_size}`: start a new "
                "run with a smaller value."
            ) from error
        stop_signal = get_stop_signal(step)
        should_validate = loop.should_validate(step)
        should_checkpoint = stop_signal or loop.should_checkpoint(step)
        if should_validate or should_checkpoint or step % loop.log_every == 0:
            mean_losses = _average_losses(pending_losses, step)
            pending_losses.clear()
            if callbacks:
                callbacks.log_losses(step, mean_losses)
                if should_validate:
                    callbacks.run_validation(step)
                if should_checkpoint:
                    callbacks.save_checkpoint()
        if callbacks:
            callbacks.end_step(step)
        if stop_signal:
            return stop_signal
    return 0


def _open_datasets(
    data: DataConfig, run_directory: RunDirectory
) -> tuple[ImageDataset, ImageDataset]:
    """Returns the training and validation datasets. A resumed run keeps its validation split."""
    dataset = open_dataset(data.train_data)
    if data.val_data:
        return dataset, open_dataset(data.val_data)
    # A run that started without recording its split used `val_share` with no minimum count.
    is_new_run = run_directory.read_config() is None
    return dataset.split_by_names(
        run_directory.read_validation_names()
        or dataset.select_validation_names(data.val_share, is_new_run)
    )


def _create_trainer(
    config: RunConfig,
    run_directory: RunDirectory,
    distribution: DistributionContext,
    initial_weights: Archive | None,
) -> Trainer:
    checkpoint = run_directory.read_latest_checkpoint() if run_directory.read_config() else None
    trainer = TRAINER_CLASSES[config.recipe.objective](config, distribution.strategy)
    if checkpoint:
        checkpoints.restore_checkpoint(trainer, checkpoint, run_directory.path)
        logger.info("Resuming %s from step %d.", run_directory.path, trainer.global_step)
    elif initial_weights:
        trainer.load_initial_weights(initial_weights.groups, config.loop.init_from)
    if len(steps := set(distribution.all_gather(trainer.global_step))) > 1:
        raise UserError(f"The workers are at steps {sorted(steps)}: all must share one `run_dir`.")
    return trainer


def _average_losses(pending_losses: list[Losses], step: int) -> dict[str, float]:
    """Averages the losses of the steps up to `step`, or raises `DivergenceError`."""
    mean_losses = {}
    for name in pending_losses[0]:
        values = np.array([losses[name].numpy() for losses in pending_losses])
        if not (is_finite := np.isfinite(values)).all():
            divergence_step = step - len(values) + 1 + int(is_finite.argmin())
            raise checkpoints.DivergenceError(f"The {name} loss", divergence_step)
        mean_losses[name] = float(values.mean())
    return mean_losses


@contextlib.contextmanager
def _catch_signals() -> Iterator[Callable[[], int]]:
    """Yields a function that returns the number of the last SIGINT or SIGTERM, or 0."""
    received_signals = [0]
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda value, _: received_signals.append(value))
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: received_signals[-1]
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
