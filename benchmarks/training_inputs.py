"""The inputs of a training step: the `tf.data` pipeline and the RTV targets."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from benchmarks.samples import IMAGE_SIZE, load_samples
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_core.config import DataConfig
from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import TrainingExamples
from inpaint_core.data.pipeline import build_batches
from structure_tf.config import TwoStreamRecipe
from structure_tf.rtv import remove_texture
from tests.references.rtv import compute_reference_rtv

BATCH_SIZE = 8
BATCHES_PER_CALL = 60  # enough to make the prefetched batches negligible
PIPELINE_CALL_COUNT = 8
RTV_CALL_COUNT = 4


def benchmark_input_pipeline(data: str) -> Iterator[BenchmarkResult]:
    """Yields the cost of a training batch relative to plain decoding. `data` must hold JPEGs."""
    images = open_dataset(data)
    paths = tf.data.Dataset.from_tensor_slices([str(images.file(i)) for i in range(len(images))])

    def build_baseline(transform: Callable[[tf.Tensor], tf.Tensor]) -> tf.data.Dataset:
        def load_image(path: tf.Tensor) -> tf.Tensor:
            return transform(tf.io.decode_jpeg(tf.io.read_file(path), 3))

        return paths.repeat().map(load_image, tf.data.AUTOTUNE).batch(BATCH_SIZE).prefetch(2)

    resize_image = functools.partial(tf.image.resize, size=(IMAGE_SIZE, IMAGE_SIZE))
    baselines = {
        f"Decoding into {IMAGE_SIZE} px batches": build_baseline(resize_image),
        "Decoding and discarding": build_baseline(tf.shape),
    }
    config = DataConfig(image_size=IMAGE_SIZE, batch_size=BATCH_SIZE)
    datasets = build_batches(TrainingExamples(images, config), 0), *baselines.values()
    calls = [functools.partial(_read_batches, dataset) for dataset in datasets]
    milliseconds, *baseline_durations = (
        duration / BATCHES_PER_CALL
        for duration in time_interleaved(calls, [()] * PIPELINE_CALL_COUNT)
    )
    workload = f"Input pipeline, a batch of {BATCH_SIZE}"
    for name, baseline_ms in zip(baselines, baseline_durations, strict=True):
        yield BenchmarkResult(workload, name, milliseconds, baseline_ms, is_cost=True)


def benchmark_rtv(data: str) -> Iterator[BenchmarkResult]:
    """Yields the iterative RTV solver's speedup over a direct solver, on images from `data`."""
    images = np.stack([image for image, _ in load_samples(data, RTV_CALL_COUNT * BATCH_SIZE)]) / 255
    iteration_count = TwoStreamRecipe().rtv_iterations
    solvers = [
        lambda batch: remove_texture(tf.cast(batch, tf.float32), iteration_count).numpy(),
        lambda batch: [compute_reference_rtv(image) for image in batch],
    ]
    durations = time_interleaved(solvers, [(batch,) for batch in np.split(images, RTV_CALL_COUNT)])
    workload = f"RTV targets, a batch of {BATCH_SIZE}"
    yield BenchmarkResult(workload, "SciPy's direct solver", *durations)


def _read_batches(dataset: tf.data.Dataset) -> None:
    for _ in itertools.islice(dataset, BATCHES_PER_CALL):
        pass
