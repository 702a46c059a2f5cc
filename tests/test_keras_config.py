"""The user's Keras configuration must not affect the library or the commands."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from inpaint_tf import load_generator
from inpaint_tf.architectures import ARCHITECTURES
from inpaint_tf.model_loading import StoredModel
from tests.helpers import ROOT, TINY_RUN_FLAGS, format_flags

pytestmark = pytest.mark.slow


def run_python(script, keras_home, **environment):
    environment |= {"KERAS_HOME": str(keras_home), "CUDA_VISIBLE_DEVICES": "-1"}
    inherited = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"}
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )


def test_keras_config_with_other_settings_does_not_affect_results(tmp_path):
    settings = {"backend": "jax", "image_data_format": "channels_first", "floatx": "float16"}
    (tmp_path / "keras.json").write_text(json.dumps(settings))
    images = np.random.default_rng(0).uniform(-1, 1, (1, 40, 56, 3)).astype(np.float32)
    masks = (images[..., :1] > 0.5).astype(np.float32)
    np.savez(tmp_path / "inputs.npz", images, masks)
    flags = format_flags(**TINY_RUN_FLAGS, steps=1, run_dir=tmp_path / "run")
    script = f"""
import sys
import numpy as np
from pepsi_tf.generator import PepsiGenerator
from inpaint_tf import load_generator
from inpaint_tf.commands.train import main

inputs = list(np.load({str(tmp_path / "inputs.npz")!r}).values())
results = [load_generator(name)(inputs) for name in {list(ARCHITECTURES)}]
np.save({str(tmp_path / "results.npy")!r}, results)
sys.argv[1:] = {flags}
main()
"""
    process = run_python(script, tmp_path, KERAS_BACKEND="torch")
    assert process.returncode == 0, process.stderr
    expected = [load_generator(name)([images, masks]) for name in ARCHITECTURES]
    np.testing.assert_allclose(np.load(tmp_path / "results.npy"), expected, atol=1e-4)
    groups = StoredModel.read(tmp_path / "run").archive.groups.values()
    dtypes = {array.dtype.name for arrays in groups for array in arrays.values()}
    assert dtypes == {"float32", "int64"}


def test_keras_already_imported_with_other_backend_raises_user_error(tmp_path):
    """No other backend is installed, so Keras's report of its backend is replaced."""
    script = (
        "import keras; keras.config.backend = lambda: 'jax'; "
        "import inpaint_tf; inpaint_tf.load_generator()"
    )
    assert (
        run_python(script, tmp_path)
        .stderr.splitlines()[-1]
        .startswith(
            "inpaint_core.errors.UserError: The Keras backend must be 'tensorflow', got 'jax'"
        )
    )
