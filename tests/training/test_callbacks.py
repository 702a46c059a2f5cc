"""The side effects of the callbacks, and the timing that they report."""

from unittest import mock

import pytest

from inpaint_core.data.datasets import open_dataset
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_core.training import progress
from inpaint_core.training.callbacks import TrainingCallbacks
from tests.helpers import SAMPLE_DIRECTORY, TINY_RUN_FLAGS
from tests.training.trainers import create_trainer


@pytest.mark.slow
def test_training_callbacks_write_nothing_until_monitoring_starts(tmp_path):
    run_directory = RunDirectory(tmp_path / "run")
    trainer = create_trainer(TINY_RUN_FLAGS, val_images=1)
    callbacks = TrainingCallbacks(trainer, run_directory, open_dataset(str(SAMPLE_DIRECTORY)))
    assert list(tmp_path.iterdir()) == []
    with callbacks.monitor_training():
        assert run_directory.read_config() == trainer.config.to_dict()
        assert run_directory.read_latest_checkpoint().header["step"] == 0


def test_progress_meter_excludes_the_first_step(monkeypatch):
    monkeypatch.setattr(progress, "time", clock := mock.Mock())
    monkeypatch.setattr(progress, "tqdm", tqdm := mock.Mock())
    clock.perf_counter.return_value = 0
    meter = progress.ProgressMeter(total_steps=100)
    clock.perf_counter.return_value = 300
    assert meter.measure_step_rate(41) is None
    tqdm.tqdm.assert_not_called()
    meter.end_step(41)
    assert tqdm.tqdm.call_args.kwargs["initial"] == 41
    clock.perf_counter.return_value = 302
    assert meter.measure_step_rate(47) == 3
