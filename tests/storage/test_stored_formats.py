"""Every release must read format 1. Never regenerate these fixtures."""

import json
import shutil

import numpy as np
import pytest

from inpaint_core.storage.archive import read_archive
from inpaint_tf import Inpainter
from inpaint_tf.model_loading import StoredModel
from tests.helpers import FIXTURE_DIRECTORY, ROOT, run_command
from tests.training.trainers import create_trainer

pytestmark = pytest.mark.slow

FORMAT_1 = FIXTURE_DIRECTORY / "format_1"


@pytest.mark.parametrize("name", ["run", "weights.npz", "generator.keras"])
def test_format_1_model_gives_recorded_result(name):
    expected = np.load(FORMAT_1 / "expected.npz")
    result = Inpainter.load(FORMAT_1 / name, network_only=True)(
        expected["image"], expected["holes"]
    )
    np.testing.assert_allclose(result, expected["result"], atol=1)


def test_format_1_run_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    run_path = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert run_command("train", run_dir=run_path, steps=301) is None
    before, after = (read_archive(file) for file in sorted(run_path.glob("checkpoints/step-*")))
    assert (before.header["step"], after.header["step"]) == (300, 301)
    assert after.groups["generator_optimizer"].keys() == before.groups["generator_optimizer"].keys()


@pytest.mark.parametrize("architecture", ["pepsi", "structure"])
def test_format_1_discriminator_keeps_variable_names_and_shapes(architecture):
    expected = json.loads((FORMAT_1 / "discriminators.json").read_text())[architecture]
    variables = create_trainer(expected["flags"]).get_state()["discriminator"]
    assert {name: list(value.shape) for name, value in variables.items()} == expected["shapes"]


def test_export_weights_file_round_trips(tmp_path):
    assert run_command("export", model=FORMAT_1 / "run", weights_file=tmp_path / "copy.npz") is None
    original, copy = StoredModel.read(FORMAT_1 / "run"), StoredModel.read(tmp_path / "copy.npz")
    assert copy.config == original.config
    np.testing.assert_equal(copy.weights, original.weights)


def test_export_weights_file_equal_to_model_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(FORMAT_1 / "run/checkpoints/step-000000300.npz", tmp_path / "a.npz")
    assert "the model itself" in run_command("export", model="~/a.npz", weights_file="~/a.npz")
    assert "generator_optimizer" in read_archive(tmp_path / "a.npz").groups
