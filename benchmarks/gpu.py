"""PEPSI on a GPU: batches against the bare generator, and large images against the CPU."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from benchmarks import samples
from benchmarks.large_images import export_signatures
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_core.hardware import KernelConfig
from inpaint_tf import Inpainter
from inpaint_tf.evaluation.networks import BareNetwork
from inpaint_tf.model_loading import StoredModel

BATCH_SIZE = 32
CALL_COUNT = 6


def benchmark_gpu(data: str) -> Iterator[BenchmarkResult]:
    """Yields timings on the default device for images from `data`, including host transfers."""
    model = StoredModel.read("pepsi")
    generator = model.build_generator(KernelConfig("gpu", is_frozen=True))
    inpainter, network = Inpainter(generator, model.config.image_size), BareNetwork(generator)
    signature = export_signatures(model, target="gpu")["serving_default"]
    images, masks = samples.convert_to_batch(*samples.load_samples(data, BATCH_SIZE))
    calls: dict[str, Callable[[], object]] = {
        "`Inpainter`": functools.partial(inpainter, images, masks),
        "`serving_default`": lambda: signature(image=images, mask=masks)["output"].numpy(),
    }
    run_network = functools.partial(network, images, masks[..., 0] > 0)
    baseline_ms, *durations = time_interleaved([run_network, *calls.values()], [()] * CALL_COUNT)
    for name, milliseconds in zip(calls, durations, strict=True):
        workload = f"{name} on a GPU, {BATCH_SIZE} images of {samples.IMAGE_SIZE} px"
        yield BenchmarkResult(workload, "The generator", milliseconds, baseline_ms, is_cost=True)

    with tf.device("CPU"):
        cpu_generator = model.build_generator(KernelConfig("cpu", is_frozen=True))
        cpu_inpainter = Inpainter(cpu_generator, model.config.image_size)

    def inpaint_on_cpu(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        with tf.device("CPU"):
            return cpu_inpainter(image, mask)

    for size in (1, 12):
        sample = samples.generate_large_image(data, size), samples.generate_disk_mask(size)
        durations = time_interleaved([inpainter, inpaint_on_cpu], [sample] * CALL_COUNT)
        workload = f"`Inpainter` on a GPU, {size} MP with an object"
        yield BenchmarkResult(workload, "The host's CPU", *durations)
