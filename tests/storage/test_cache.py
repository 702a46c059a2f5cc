import os
import subprocess
import sys

import pytest

from inpaint_core.storage.cache import CACHE_VARIABLE, enable_autotuning_cache

COMPILE_SCRIPT = "import tensorflow as tf; tf.function(tf.exp, jit_compile=True)(tf.ones(2))"


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=3")
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "my cache"))
    return tmp_path / "my cache"


@pytest.mark.slow
def test_xla_accepts_autotuning_flag_before_user_flags(cache_directory):
    enable_autotuning_cache()
    [directory] = cache_directory.iterdir()
    assert os.environ["XLA_FLAGS"].endswith(f'{directory.name}" --xla_gpu_autotune_level=3')
    subprocess.run([sys.executable, "-c", COMPILE_SCRIPT], check=True)  # a bad flag aborts


def test_unwritable_cache_leaves_xla_flags(cache_directory):
    cache_directory.write_text("a file")
    enable_autotuning_cache()
    assert os.environ["XLA_FLAGS"] == "--xla_gpu_autotune_level=3"
