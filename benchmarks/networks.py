"""Both generators against plain graphs with the same weights, which must give the same output."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from benchmarks.large_images import export_signatures
from benchmarks.samples import IMAGE_SIZE, Sample, convert_to_batch, load_samples
from benchmarks.timing import BenchmarkResult, time_interleaved
from inpaint_core.hardware import KernelConfig
from inpaint_core.model import predict_uint8
from inpaint_core.storage.variables import get_named_variables, read_variables
from inpaint_tf import Inpainter
from inpaint_tf.model_loading import StoredModel
from inpaint_tf.serving.onnx_file import convert_to_onnx
from structure_tf.config import TwoStreamNetwork
from tests.references import runtimes
from tests.references.pepsi import run_reference_pepsi
from tests.references.runtimes import InferenceFunction
from tests.references.two_stream import build_reference_generator

PEPSI_SAMPLE_COUNT = 30
TWO_STREAM_SAMPLE_COUNT = 20
CONSECUTIVE_CALLS = 10  # a runtime's threads busy-wait after a call, which slows the next runtime
MAX_MEAN_ERROR = 0.5  # between implementations, in 8-bit levels inside the mask
STATIC_INPUT_SPECS = [
    tf.TensorSpec([1, IMAGE_SIZE, IMAGE_SIZE, 3], tf.uint8, "image"),
    tf.TensorSpec([1, IMAGE_SIZE, IMAGE_SIZE, 1], tf.uint8, "mask"),
]


def benchmark_pepsi_inference(data: str) -> Iterator[BenchmarkResult]:
    """Yields PEPSI's speedup over a plain graph in three runtimes, on images from `data`."""
    model = StoredModel.read("pepsi")
    weights = {name: array.astype(np.float32) for name, array in model.weights.items()}
    reference = functools.partial(run_reference_pepsi, weights)
    onnx_model = convert_to_onnx(reference, STATIC_INPUT_SPECS)
    baselines_by_precision = {
        "float32": {
            "Plain TensorFlow": _trace_reference(reference),
            "ONNX Runtime": runtimes.load_in_onnx_runtime(onnx_model),
            "OpenVINO, float32": runtimes.load_in_openvino(onnx_model, "f32"),
        }
    }
    if runtimes.has_cpu_bfloat16():
        baselines_by_precision["bfloat16"] = {
            "OpenVINO, bfloat16": runtimes.load_in_openvino(onnx_model, "bf16")
        }
    inpainters = {
        precision: Inpainter.load("pepsi", network_only=True, precision=precision)
        for precision in baselines_by_precision
    }
    for mask_type, inputs in _load_samples_by_mask_type(data).items():
        for precision, baselines in baselines_by_precision.items():
            milliseconds, *baseline_durations = _verify_and_time(
                [inpainters[precision], *baselines.values()], inputs
            )
            workload = f"PEPSI in {precision}, {IMAGE_SIZE} px, {mask_type}"
            for name, baseline_ms in zip(baselines, baseline_durations, strict=True):
                yield BenchmarkResult(workload, name, milliseconds, baseline_ms)


def benchmark_pepsi_exports(data: str) -> Iterator[BenchmarkResult]:
    """Yields each export's cost relative to `Inpainter`, on images from `data`."""
    model = StoredModel.read("pepsi")
    signature = export_signatures(model, network_only=True)["serving_default"]
    onnx_model = convert_to_onnx(model.build_generator(KernelConfig("cpu")))
    exports: dict[str, InferenceFunction] = {
        "SavedModel": lambda image, mask: signature(image=image, mask=mask)["output"].numpy(),
        "ONNX file in ONNX Runtime": runtimes.load_in_onnx_runtime(onnx_model),
    }
    inpainter = Inpainter.load("pepsi", network_only=True)
    inputs = load_samples(data, PEPSI_SAMPLE_COUNT)
    baseline_ms, *durations = _verify_and_time([inpainter, *exports.values()], inputs)
    for name, milliseconds in zip(exports, durations, strict=True):
        workload = f"PEPSI's {name}, {IMAGE_SIZE} px, strokes"
        yield BenchmarkResult(workload, "`Inpainter`", milliseconds, baseline_ms, is_cost=True)


def benchmark_two_stream_inference(data: str) -> Iterator[BenchmarkResult]:
    """Yields the two-stream generator's speedup over Keras's layers, on images from `data`."""
    kernels = KernelConfig.for_inference()
    generators = {
        "as bundled": StoredModel.read("structure").build_generator(kernels),
        "at width 64": TwoStreamNetwork().build_generator(kernels=kernels),
    }
    inputs = load_samples(data, TWO_STREAM_SAMPLE_COUNT)
    for name, generator in generators.items():
        weights = read_variables(get_named_variables(generator))
        model = build_reference_generator(weights, IMAGE_SIZE)
        reference = _trace_reference(lambda *tensors, model=model: model(list(tensors))[0][-1])
        inpainter = Inpainter(generator, IMAGE_SIZE, network_only=True)
        durations = _verify_and_time([inpainter, reference], inputs)
        yield BenchmarkResult(f"Two-stream {name}, {IMAGE_SIZE} px", "Plain TensorFlow", *durations)


def _trace_reference(generate: Callable[..., tf.Tensor]) -> InferenceFunction:
    predict = tf.function(functools.partial(predict_uint8, generate), autograph=False)
    return lambda image, mask: predict(image, mask).numpy()


def _load_samples_by_mask_type(data: str) -> dict[str, list[Sample]]:
    """Strokes span the image, while a compact hole lets the decoder skip most of it."""
    stroke_samples, square_samples = load_samples(data, PEPSI_SAMPLE_COUNT), []
    hole_size = IMAGE_SIZE // 3
    corners = np.random.default_rng(0).integers(
        IMAGE_SIZE - hole_size, size=(PEPSI_SAMPLE_COUNT, 2)
    )
    for (image, _), (top, left) in zip(stroke_samples, corners, strict=True):
        mask = np.zeros((IMAGE_SIZE, IMAGE_SIZE), bool)
        mask[top : top + hole_size, left : left + hole_size] = True
        square_samples.append((image, mask))
    return {"strokes": stroke_samples, f"one {hole_size} px hole": square_samples}


def _verify_and_time(functions: list[InferenceFunction], inputs: list[Sample]) -> list[float]:
    """Checks that `functions` agree on the first inputs, and returns their median milliseconds."""
    batches = [convert_to_batch(sample) for sample in inputs]
    for image, mask in batches[:3]:
        expected, *outputs = (f(image, mask)[mask[..., 0] > 0].astype(int) for f in functions)
        if (error := max(np.abs(output - expected).mean() for output in outputs)) > MAX_MEAN_ERROR:
            raise AssertionError(f"The mean error must be <= {MAX_MEAN_ERROR}, got {error:.2f}.")
    return time_interleaved(functions, batches, CONSECUTIVE_CALLS)
