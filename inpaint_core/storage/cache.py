"""The user's cache directory, which holds only what can be computed again."""

import contextlib
import importlib.metadata
import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "INPAINT_TF_CACHE_DIR"


def get_cache_directory() -> Path:
    """Returns the directory, which may not exist yet."""
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("inpaint-tf"))


def enable_autotuning_cache() -> None:
    """Makes XLA keep its choice of GPU kernels between processes. Call it before TensorFlow loads.

    A flag in the user's own XLA_FLAGS comes later, and so takes precedence.
    """
    # XLA does not invalidate the entries of another version.
    directory = get_cache_directory() / f"xla-{importlib.metadata.version('tensorflow')}"
    with contextlib.suppress(OSError):  # XLA would fail on a directory that it cannot write
        directory.mkdir(parents=True, exist_ok=True)
        directory.touch()
        flag = f'--xla_gpu_per_fusion_autotune_cache_dir="{directory.absolute().as_posix()}"'
        os.environ["XLA_FLAGS"] = f"{flag} {os.environ.get('XLA_FLAGS', '')}"
