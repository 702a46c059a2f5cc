"""The inpainting pipeline on large images, through `Inpainter` and the SavedModel."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import tensorflow as tf

from benchmarks import samples
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_tf import Inpainter
from inpaint_tf.model_loading import StoredModel
from inpaint_tf.serving.exporting import export_saved_model

CALL_COUNT = 3


def benchmark_scaling(data: str) -> Iterator[BenchmarkResult]:
    """Yields the cost of more pixels and of more holes, on an image from `data`."""
    images = {size: samples.generate_large_image(data, size) for size in (1, 12, 48)}
    inputs = [(images[size], samples.generate_disk_and_scratch_mask(size)) for size in images]
    inputs += [(images[12], samples.generate_spot_mask(12, count, 20, 20)) for count in (1, 100)]
    baseline_ms, *large_image_ms, one_hole_ms, many_holes_ms = _time_inpainter(inputs)
    for megapixels, milliseconds in zip((12, 48), large_image_ms, strict=True):
        workload = f"`Inpainter`, {megapixels} MP with an object and a scratch"
        yield BenchmarkResult(workload, "1 MP", milliseconds, baseline_ms, is_cost=True)
    workload = "`Inpainter`, 12 MP with 100 holes"
    yield BenchmarkResult(workload, "1 hole", many_holes_ms, one_hole_ms, is_cost=True)


def benchmark_many_holes(data: str) -> Iterator[BenchmarkResult]:
    """Yields the cost of dust and of tiled text relative to one object, on an image from `data`."""
    image = samples.generate_large_image(data, 12)
    masks = {
        "1,000 dust spots": samples.generate_spot_mask(12, 1000, 4, 12),
        "4,000 dust spots": samples.generate_spot_mask(12, 4000, 4, 12),
        "tiled text": samples.generate_text_mask(12),
    }
    inputs = [(image, mask) for mask in (samples.generate_disk_mask(12), *masks.values())]
    baseline_ms, *durations = _time_inpainter(inputs)
    for name, milliseconds in zip(masks, durations, strict=True):
        workload = f"`Inpainter`, 12 MP with {name}"
        yield BenchmarkResult(workload, "One object", milliseconds, baseline_ms, is_cost=True)


def benchmark_signatures(data: str) -> Iterator[BenchmarkResult]:
    """Yields each signature's cost relative to `Inpainter`, on an image from `data`."""
    inpainter, signatures = Inpainter.load("pepsi"), export_signatures(StoredModel.read("pepsi"))
    image, mask = samples.generate_large_image(data, 12), samples.generate_disk_and_scratch_mask(12)
    images, masks = samples.convert_to_batch((image, mask))
    image_bytes = tf.constant([cv2.imencode(".jpg", image)[1].tobytes()])
    mask_bytes = tf.constant([cv2.imencode(".png", masks[0])[1].tobytes()])
    signature_inputs: dict[str, dict[str, Any]] = {
        "serving_default": {"image": images, "mask": masks},
        "encoded": {"image_bytes": image_bytes, "mask_bytes": mask_bytes},
    }
    calls = [functools.partial(inpainter, image, mask)]
    calls += [functools.partial(signatures[name], **kw) for name, kw in signature_inputs.items()]
    baseline_ms, *durations = time_interleaved(calls, [()] * CALL_COUNT)
    for name, milliseconds in zip(signature_inputs, durations, strict=True):
        workload = f"`{name}`, 12 MP with an object and a scratch"
        yield BenchmarkResult(workload, "`Inpainter`", milliseconds, baseline_ms, is_cost=True)


def export_signatures(model: StoredModel, **export_options: Any) -> Any:
    """Exports `model` with `export_options`, and returns the loaded SavedModel's signatures."""
    with tempfile.TemporaryDirectory() as directory:
        export_path = export_saved_model(model, Path(directory), **export_options)
        return tf.saved_model.load(export_path).signatures


def _time_inpainter(inputs: list[samples.Sample]) -> list[float]:
    inpainter = Inpainter.load("pepsi")
    calls = [functools.partial(inpainter, image, mask) for image, mask in inputs]
    return time_interleaved(calls, [()] * CALL_COUNT)
