"""Everything that the chief worker writes: summaries, checkpoints and progress."""

import contextlib
import logging
from collections.abc import Iterator

from inpaint_core.data.datasets import ImageDataset
from inpaint_core.errors import UserError
from inpaint_core.storage.archive import write_archive
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_core.training.checkpoints import DivergenceError, create_checkpoint
from inpaint_core.training.progress import ProgressMeter
from inpaint_core.training.summaries import SummaryWriter
from inpaint_core.training.trainer import Trainer
from inpaint_core.training.validation import Validator, has_degraded, is_better

logger = logging.getLogger(__name__)


class TrainingCallbacks:
    """Records a run. Construction writes nothing: call the methods inside `monitor_training`.

    Args:
        trainer: The trainer to observe.
        run_directory: The destination.
        validation_dataset: The images to validate on.
    """

    def __init__(
        self, trainer: Trainer, run_directory: RunDirectory, validation_dataset: ImageDataset
    ) -> None:
        self._trainer, self._config, self._run_directory = trainer, trainer.config, run_directory
        self._run_name = run_directory.path.resolve().name
        self._validation_dataset = validation_dataset
        self._validator = Validator(validation_dataset, trainer)
        self._best_header = run_directory.read_best_header()
        self._latest_metrics: dict[str, float] = {}
        self._progress = ProgressMeter(self._config.loop.steps)

    @contextlib.contextmanager
    def monitor_training(self) -> Iterator[None]:
        """Creates or updates the run's files on entry, and reports a failed run on exit."""
        self._initialize_run_directory()
        self._writer = SummaryWriter(self._run_directory.path)
        self._writer.write_config(self._config.to_dict(), self._trainer.global_step + 1)
        if self._config.loop.init_from and self._trainer.global_step == 0:
            initial_metrics = self._validator.compute_metrics()
            self._writer.write_scalars("validation", initial_metrics, 0)
            self._run_directory.write_initial_metrics(initial_metrics)
        self._progress.log_compilation()
        try:
            with contextlib.closing(self._progress):
                yield
        except DivergenceError as error:
            raise UserError(f"{error} {self._get_restart_hint()}") from error
        self._warn_if_below_baseline()
        self._report_fine_tuning()

    def log_losses(self, step: int, mean_losses: dict[str, float]) -> None:
        """Writes the losses, learning rates, throughput and learned scalars at `step`."""
        if step_rate := self._progress.measure_step_rate(step):
            speed = {"images_per_second": step_rate * self._config.data.batch_size}
            self._writer.write_scalars("speed", speed, step)
        optimizers = self._trainer.optimizers.items()
        learning_rates = {name: optimizer.schedule(step - 1) for name, optimizer in optimizers}
        self._writer.write_scalars("loss", mean_losses, step)
        self._writer.write_scalars("learning_rate", learning_rates, step)
        self._writer.write_scalars("learned", self._trainer.get_scalar_summaries(), step)
        self._progress.show_values(loss=f"{mean_losses['generator']:.3f}")
        self._progress.start_interval(step)

    def run_validation(self, step: int) -> None:
        """Writes the validation summaries at `step`, and `best.npz` if the metrics are the best."""
        weights = create_checkpoint(self._trainer, self._run_name, group="generator")
        self._latest_metrics = metrics = self._validator.compute_metrics()
        self._writer.write_scalars("validation", metrics, step)
        rows = self._validator.get_image_summaries()
        self._writer.write_images(rows, self._config.data.image_size, step)
        if is_better(metrics, self._best_header):
            self._best_header = weights.header | metrics
            write_archive(self._run_directory.best_file, weights._replace(header=self._best_header))
        self._progress.show_values(
            **{name: f"{value:.3f}" for name, value in metrics.items() if name != "ssim"}
        )
        self._progress.start_interval(step)

    def save_checkpoint(self) -> None:
        """Writes the trainer's state, and deletes old checkpoints."""
        checkpoint = create_checkpoint(self._trainer, self._run_name)
        self._run_directory.write_checkpoint(checkpoint, self._config.loop.keep_checkpoints)
        self._progress.start_interval(self._trainer.global_step)

    def end_step(self, step: int) -> None:
        """Advances the progress bar, after all other callbacks of `step`."""
        self._progress.end_step(step)

    def _initialize_run_directory(self) -> None:
        run_directory, dataset = self._run_directory, self._validation_dataset
        if not self._config.data.val_data and run_directory.read_validation_names() is None:
            run_directory.write_validation_names(set(map(dataset.get_name, range(len(dataset)))))
        if run_directory.read_config() is None:
            self.save_checkpoint()
        run_directory.write_config(self._config)

    def _warn_if_below_baseline(self) -> None:
        """Weights can diverge and stay finite, which only a validation metric reveals."""
        baseline_psnr = self._validator.compute_baseline_psnr()
        if self._latest_metrics and self._latest_metrics["psnr"] <= baseline_psnr:
            logger.warning(
                "The last validation PSNR is %.1f dB, and a mean-color fill gives %.1f dB: train "
                "for more steps, or start a new run with lower learning rates.",
                self._latest_metrics["psnr"],
                baseline_psnr,
            )

    def _report_fine_tuning(self) -> None:
        initial, final = self._run_directory.read_initial_metrics(), self._latest_metrics
        if not (initial and final):
            return
        changes = ", ".join(f"{name} {initial[name]:.3f} -> {final[name]:.3f}" for name in final)
        logger.info("Validation before and after fine-tuning: %s.", changes)
        if has_degraded(final, initial):
            logger.warning(
                "Fine-tuning made the model worse or blurrier than `init_from=%s`: keep that "
                "model, or start a new run with more images or a lower `generator_rate`.",
                self._config.loop.init_from,
            )

    def _get_restart_hint(self) -> str:
        best = self._best_header
        if best.get("psnr", 0) <= self._validator.compute_baseline_psnr():
            return (
                "No validation exceeded the PSNR of a mean-color fill: start a new run with lower "
                "learning rates."
            )
        return (
            f"Its best weights are from step {best['step']} ({best['psnr']:.1f} dB): start a new "
            f"run with `init_from={self._run_directory.best_file}` and lower learning rates."
        )
