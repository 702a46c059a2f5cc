"""Resolves the `xla` and `precision` options for this machine, and logs the result."""

import contextlib
import logging
import os
import subprocess
from pathlib import Path
from typing import Any

import tensorflow as tf

from inpaint_core import hardware
from inpaint_core.config import RunConfig
from inpaint_core.errors import UserError

logger = logging.getLogger(__name__)


def should_use_xla(xla: str) -> bool:
    """Resolves `LoopConfig.xla`."""
    return bool(hardware.list_gpus()) if xla == "auto" else xla == "on"


def resolve_precision(config: RunConfig) -> str:
    """Resolves `LoopConfig.precision` to "float32" or "bfloat16"."""
    precision = config.loop.precision
    if capabilities := [gpu.get("compute_capability", (0, 0)) for gpu in _get_gpu_details()]:
        is_bfloat16_faster = min(capabilities) >= (8, 0)
    else:
        is_bfloat16_faster = has_cpu_bfloat16()
        # At 32 px a discriminator's features shrink to 1×1, for which oneDNN's bfloat16
        # convolution returns a wrong kernel gradient.
        if config.data.image_size == 32 and not should_use_xla(config.loop.xla):
            if precision == "bfloat16":
                raise UserError("On a CPU, `precision=bfloat16` needs `image_size` > 32, got 32.")
            return "float32"
    if precision == "auto":
        return "bfloat16" if is_bfloat16_faster else "float32"
    return precision


def has_cpu_bfloat16() -> bool:
    """Returns whether Linux reports AVX-512 BF16 instructions."""
    with contextlib.suppress(OSError):
        return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return False


def log_devices(config: RunConfig, replica_count: int) -> None:
    """Logs the devices, precision and XLA mode, and warns if an installed GPU did not load."""
    names = sorted({gpu.get("device_name", "GPU") for gpu in _get_gpu_details()})
    devices = f"{replica_count} x {' or '.join(names) or 'CPU'}"
    use_xla = should_use_xla(config.loop.xla)
    precision = resolve_precision(config)
    logger.info(
        "Training on %s in %s, %s XLA.", devices, precision, "with" if use_xla else "without"
    )
    if precision == "bfloat16" and not (names or use_xla or has_cpu_bfloat16()):
        logger.warning(
            "No bfloat16 instructions were found on this CPU. TensorFlow's emulation gives "
            "inaccurate gradients: use `precision=float32`."
        )
    if not names and _has_nvidia_gpu():
        logger.warning(
            "This machine has an NVIDIA GPU, but TensorFlow could not load it. Install the `gpu` "
            "extra (Linux or WSL2), or set TF_CPP_MIN_LOG_LEVEL=0 to see TensorFlow's reason."
        )


def _get_gpu_details() -> list[dict[str, Any]]:
    return [tf.config.experimental.get_device_details(gpu) for gpu in hardware.list_gpus()]


def _has_nvidia_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # disabled by the user
        return False
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return b"GPU 0" in subprocess.check_output(["nvidia-smi", "-L"], timeout=10)
    return False
