"""The device message of a run, and the interval at which workers synchronize."""

import logging
from unittest import mock

import pytest
import tensorflow as tf

from inpaint_core import hardware
from inpaint_core.errors import UserError
from inpaint_core.training import devices
from inpaint_core.training.distribution import DistributionContext
from inpaint_tf.run_config import build_run_config


@pytest.fixture
def capture_device_log(monkeypatch, caplog):
    def capture_messages(capabilities=(), has_bfloat16=False, **values):
        gpus = [{"device_name": "A GPU", "compute_capability": value} for value in capabilities]
        monkeypatch.setattr(hardware, "list_gpus", lambda: gpus)
        monkeypatch.setattr(tf.config.experimental, "get_device_details", dict)
        monkeypatch.setattr(devices, "has_cpu_bfloat16", lambda: has_bfloat16)
        caplog.clear()
        with caplog.at_level(logging.INFO, "inpaint_core"):
            devices.log_devices(build_run_config(values), max(len(gpus), 1))
        return caplog.messages

    return capture_messages


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({}, "1 x CPU in float32, without"),
        ({"has_bfloat16": True}, "1 x CPU in bfloat16, without"),
        ({"has_bfloat16": True, "precision": "float32", "xla": "on"}, "1 x CPU in float32, with"),
        ({"capabilities": [(8, 0), (9, 0)]}, "2 x A GPU in bfloat16, with"),
        ({"capabilities": [(9, 0), (7, 5)], "has_bfloat16": True}, "2 x A GPU in float32, with"),
    ],
)
def test_log_devices_names_devices_precision_and_xla(capture_device_log, machine, expected):
    assert capture_device_log(**machine)[0] == f"Training on {expected} XLA."


def test_resolve_precision_32_px_on_cpu_excludes_bfloat16(capture_device_log):
    assert "in float32" in capture_device_log(has_bfloat16=True, image_size=32)[0]
    with pytest.raises(UserError, match="`image_size` > 32"):
        capture_device_log(has_bfloat16=True, image_size=32, precision="bfloat16")


def test_log_devices_emulated_bfloat16_warns(capture_device_log):
    assert "inaccurate gradients" in capture_device_log(precision="bfloat16")[1]
    assert "inaccurate" not in str(capture_device_log(precision="bfloat16", has_bfloat16=True))


def test_log_devices_gpu_that_did_not_load_warns(capture_device_log, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert len(capture_device_log()) == 1
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A GPU (UUID: GPU-0)'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert "TensorFlow could not load it" in capture_device_log()[1]
    assert len(capture_device_log([(8, 0)])) == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert len(capture_device_log()) == 1


def test_gather_stop_signal_multi_worker_polls_every_tenth_step():
    strategy = mock.Mock(**{"gather.return_value": tf.constant([0, 15])})
    context = DistributionContext(strategy, is_multi_worker=True)
    assert [step for step in range(1, 26) if context.gather_stop_signal(0, step) == 15] == [10, 20]
    assert strategy.gather.call_count == 2
    assert DistributionContext(strategy).gather_stop_signal(2, step=3) == 2
