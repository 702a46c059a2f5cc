"""A run directory: its configuration, validation split, checkpoints and TensorBoard events."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock

from inpaint_core.config import RunConfig
from inpaint_core.errors import UserError
from inpaint_core.storage import archive
from inpaint_core.storage.archive import Archive, CorruptFileError
from inpaint_core.storage.atomic import remove_partial_files, write_atomically

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class RunDirectory:
    """The files of a run. It has started once `config.json`, which follows checkpoint 0, exists."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def validation_split_file(self) -> Path:
        return self.path / "held_out.json"

    @property
    def initial_metrics_file(self) -> Path:
        return self.path / "initial_metrics.json"

    @property
    def checkpoint_directory(self) -> Path:
        return self.path / "checkpoints"

    @property
    def best_file(self) -> Path:
        return self.checkpoint_directory / "best.npz"

    def read_config(self) -> dict[str, Any] | None:
        """Returns the values by option name, or None if no run has started here."""
        if self.config_file.exists():
            return archive.parse_versioned_json(self.config_file.read_bytes(), self.config_file)
        if any(step > 0 for step in self._list_checkpoints()):
            raise UserError(f"{self.config_file} is missing: restore it, or use another `run_dir`.")
        return None

    def write_config(self, config: RunConfig) -> None:
        """Writes `config.json`."""
        _write_json(self.config_file, config.to_dict())

    def read_validation_names(self) -> set[str] | None:
        """Returns the names of the images in the validation split, if the run recorded them."""
        file = self.validation_split_file
        if not (self.config_file.exists() and file.exists()):
            return None
        return set(archive.parse_versioned_json(file.read_bytes(), file).get("names", []))

    def write_validation_names(self, names: Collection[str]) -> None:
        """Records the names of the images in the validation split."""
        _write_json(self.validation_split_file, {"names": sorted(names)})

    def read_initial_metrics(self) -> dict[str, float] | None:
        """Returns the validation metrics before fine-tuning, if the run recorded them."""
        file = self.initial_metrics_file
        return archive.parse_versioned_json(file.read_bytes(), file) if file.exists() else None

    def write_initial_metrics(self, metrics: dict[str, float]) -> None:
        """Records the validation metrics before fine-tuning."""
        _write_json(self.initial_metrics_file, metrics)

    def read_latest_checkpoint(self) -> Archive:
        """Returns the latest readable checkpoint, and logs a warning for each corrupt one."""
        for _, file in sorted(self._list_checkpoints().items(), reverse=True):
            try:
                return archive.read_archive(file)
            except CorruptFileError as error:
                logger.warning("%s Trying the previous checkpoint.", error)
        raise UserError(f"{self.path} has no readable checkpoint: restore one, or start a new run.")

    def write_checkpoint(self, checkpoint: Archive, keep_count: int) -> None:
        """Writes `checkpoint`, and only then deletes all but the last `keep_count` up to it."""
        step = checkpoint.header["step"]
        archive.write_archive(self.checkpoint_directory / f"step-{step:09d}.npz", checkpoint)
        checkpoints = sorted(self._list_checkpoints().items())
        for file in [file for file_step, file in checkpoints if file_step <= step][:-keep_count]:
            file.unlink()

    def read_best_header(self) -> dict[str, Any]:
        """Returns the header of `best.npz`, with its `step` and metrics, or {} if unreadable."""
        try:
            return archive.read_archive(self.best_file).header
        except CorruptFileError:  # or not written yet: the next validation replaces it
            return {}

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Excludes other trainers. The operating system releases the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            message = f"Another trainer is using {self.path}: stop it, or use another `run_dir`."
            raise UserError(message) from error
        with lock:
            remove_partial_files(self.path)
            remove_partial_files(self.checkpoint_directory)
            yield

    def _list_checkpoints(self) -> dict[int, Path]:
        files = self.checkpoint_directory.glob(f"step-{'[0-9]' * 9}.npz")
        return {int(file.stem.removeprefix("step-")): file for file in files}


def _write_json(path: Path, values: dict[str, Any]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(archive.dump_versioned_json(values))
