"""Runs an ONNX model in ONNX Runtime or OpenVINO, with their telemetry disabled."""

import os
import sys
from collections.abc import Callable

import numpy as np

# Both runtimes send telemetry on import, so it must be disabled first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime  # noqa: E402
import openvino  # noqa: E402

onnxruntime.set_default_logger_severity(3)  # errors only

# Maps uint8 [batch, height, width, 3] images and [batch, height, width, 1] masks to images.
InferenceFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def load_in_onnx_runtime(model: bytes) -> InferenceFunction:
    """Returns a function that runs the serialized `model` on ONNX Runtime's CPU provider."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return lambda image, mask: session.run(None, {"image": image, "mask": mask})[0]


def load_in_openvino(model: bytes, precision: str) -> InferenceFunction:
    """Returns a function that runs `model` on the CPU, in the `precision` "f32" or "bf16"."""
    core = openvino.Core()
    compiled_model = core.compile_model(
        core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": precision}
    )
    return lambda image, mask: compiled_model([image, mask])[0]


def has_cpu_bfloat16() -> bool:
    """Returns whether the CPU supports bfloat16, which is then OpenVINO's default precision."""
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
