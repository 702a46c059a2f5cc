"""A training step of each paper's recipe, against a baseline that must give the same loss."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from benchmarks.samples import IMAGE_SIZE, convert_to_batch, load_samples
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_core.hardware import KernelConfig
from inpaint_core.training.trainer import Trainer
from inpaint_tf.run_config import build_run_config
from tests.references.two_stream import ReferenceTrainer

BATCH_SIZE = 2


def benchmark_pepsi_training(data: str) -> Iterator[BenchmarkResult]:
    """Times PEPSI's step on images of `data`, against the same step with standard kernels."""
    trainer, baseline = _create_trainer("pepsi"), _create_trainer("pepsi", KernelConfig())
    times = _time_steps(trainer, lambda *batch: baseline.train_step(*batch)["generator"], data)
    yield BenchmarkResult(f"PEPSI {_describe_step(trainer)}", "Standard kernels, float32", *times)


def benchmark_two_stream_training(data: str) -> Iterator[BenchmarkResult]:
    """Times the two-stream step on images of `data`, against Keras's built-in layers."""
    trainer = _create_trainer("structure")
    times = _time_steps(trainer, ReferenceTrainer(trainer.get_state(), IMAGE_SIZE).step, data)
    workload = f"Two-stream {_describe_step(trainer)}"
    yield BenchmarkResult(workload, "Built-in Keras layers, float32", *times)


def _create_trainer(architecture: str, kernels: KernelConfig | None = None) -> Trainer:
    values = {"architecture": architecture, "batch_size": BATCH_SIZE, "image_size": IMAGE_SIZE}
    return Trainer(build_run_config(values), tf.distribute.get_strategy(), kernels)


def _describe_step(trainer: Trainer) -> str:
    precision = trainer.inference_generator.kernels.precision
    return f"training step in {precision}, {IMAGE_SIZE} px, batch {BATCH_SIZE}"


def _time_steps(
    trainer: Trainer, baseline_step: Callable[..., tf.Tensor], data: str
) -> tuple[float, float]:
    images, masks = convert_to_batch(*load_samples(data, BATCH_SIZE))
    batch = images, masks > 0
    loss = trainer.train_step(*batch)["generator"]
    np.testing.assert_allclose(loss, baseline_step(*batch), rtol=0.02)
    step_time, baseline_time = time_interleaved([trainer.train_step, baseline_step], [batch] * 6)
    return step_time, baseline_time
