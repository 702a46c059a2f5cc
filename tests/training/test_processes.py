"""Interrupted runs, with real processes, signals and workers."""

import contextlib
import json
import signal
import time

import numpy as np
import pytest

from inpaint_core.storage.run_directory import RunDirectory
from tests.helpers import TINY_RUN_FLAGS, find_free_port, start_command

pytestmark = pytest.mark.slow

STEP_COUNT = 60
TIMEOUT_SECONDS = 180
CPU_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "-1"}  # GPU reductions are not deterministic
RUN_FLAGS = TINY_RUN_FLAGS | {
    "structure_stream": False,
    "rate_decay": "linear",
    "average_decay": 0.9,
    "steps": STEP_COUNT,
}


@pytest.fixture
def start_trainer():
    """Starts training processes, and kills those that outlive the test."""
    with contextlib.ExitStack() as stack:

        def start_process(run_path, environment=None, **values):
            environment = CPU_ENVIRONMENT | (environment or {})
            process = start_command("train", environment, run_dir=run_path, **RUN_FLAGS | values)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_process


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def get_checkpoint_step(run_path):
    return max((int(file.stem[5:]) for file in run_path.glob("checkpoints/step-*")), default=0)


def wait_for_exit(process, expected_code=0):
    output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == expected_code, output
    assert "Traceback" not in output
    return output


def assert_equal_checkpoints(expected_path, actual_path):
    expected = RunDirectory(expected_path).read_latest_checkpoint()
    actual = RunDirectory(actual_path).read_latest_checkpoint()
    assert actual.header == expected.header | {"run": actual_path.name}
    assert len(expected.groups) == 6
    np.testing.assert_equal(actual.groups, expected.groups)


def test_train_interrupted_run_matches_uninterrupted_run(start_trainer, tmp_path):
    output = wait_for_exit(start_trainer(tmp_path / "uninterrupted"))
    assert output.startswith("Training on 1 x CPU in ")
    assert "oneDNN" not in output
    assert f"{STEP_COUNT}/{STEP_COUNT}" in output

    run_path = tmp_path / "interrupted"
    process = start_trainer(run_path, checkpoint_every=2)
    wait_until(
        lambda: get_checkpoint_step(run_path) >= 4 and any(run_path.glob("checkpoints/.partial-*")),
        process,
    )
    process.kill()  # while it writes a checkpoint
    process.wait()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        initial_step = get_checkpoint_step(run_path)
        process = start_trainer(run_path, checkpoint_every=1000, log_every=1)
        process.stdout.readline()  # the devices
        assert f"from step {initial_step}" in process.stdout.readline()
        assert process.stdout.readline().startswith("Compiling the first step")
        process.send_signal(signal_number)
        assert "The same command resumes it" in wait_for_exit(process, 128 + signal_number)
        assert initial_step < get_checkpoint_step(run_path) < STEP_COUNT
    wait_for_exit(start_trainer(run_path))

    assert_equal_checkpoints(tmp_path / "uninterrupted", run_path)
    assert not any(run_path.rglob(".partial-*"))


def test_train_two_workers_resume_after_signal_and_kill(start_trainer, tmp_path):
    def start_workers(run_path):
        cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
        configs = ({"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1))
        return [
            start_trainer(run_path, {"TF_CONFIG": json.dumps(config)}, checkpoint_every=4)
            for config in configs
        ]

    for worker in start_workers(tmp_path / "uninterrupted"):
        wait_for_exit(worker)
    assert len(list((tmp_path / "uninterrupted").glob("events.*"))) == 1  # only the chief writes

    run_path = tmp_path / "interrupted"
    chief, peer = start_workers(run_path)
    wait_until(lambda: get_checkpoint_step(run_path) >= 4, chief)
    peer.terminate()
    for worker in (chief, peer):
        wait_for_exit(worker, 128 + signal.SIGTERM)

    initial_step = get_checkpoint_step(run_path)
    chief, peer = start_workers(run_path)
    wait_until(lambda: get_checkpoint_step(run_path) > initial_step, chief)
    peer.kill()
    assert "connection to another worker failed" in wait_for_exit(chief, 1)
    assert get_checkpoint_step(run_path) < STEP_COUNT

    for worker in start_workers(run_path):
        wait_for_exit(worker)
    assert_equal_checkpoints(tmp_path / "uninterrupted", run_path)
