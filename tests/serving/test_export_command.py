"""The flags of `inpaint-export`, and its ONNX file."""

import shutil
from unittest import mock

import numpy as np
import pytest

from inpaint_core.hardware import KernelConfig
from inpaint_tf import Inpainter
from inpaint_tf.model_loading import StoredModel
from inpaint_tf.serving.request_schema import RequestLimits
from tests.helpers import FIXTURE_DIRECTORY, load_sample_images, run_command
from tests.references.runtimes import load_in_onnx_runtime

RUN_DIRECTORY = FIXTURE_DIRECTORY / "format_1/run"


@pytest.mark.slow
@pytest.mark.parametrize(("model", "target"), [("pepsi", "cpu"), (RUN_DIRECTORY, "gpu")])
def test_onnx_file_matches_network_only_inpainter(tmp_path, model, target):
    path = tmp_path / "model.onnx"
    assert run_command("export", model=model, target=target, onnx_file=path) is None
    run_onnx = load_in_onnx_runtime(path.read_bytes())
    inpainter = Inpainter.load(model, network_only=True)
    rng, size = np.random.default_rng(0), inpainter.training_size
    for height, width in [(size, size), (3, 7), *rng.integers(9, size, (3, 2))]:
        images = load_sample_images(2, size)[:, :height, :width]
        masks = np.zeros((2, height, width, 1), np.uint8)
        corners = rng.integers([height, width], size=(2, 2))
        for mask, (top, left) in zip(masks, corners, strict=True):
            mask[top : top + height // 3, left : left + width // 3] = 255
        outputs = run_onnx(images, masks)
        np.testing.assert_allclose(outputs, inpainter(images, masks), atol=1)
        np.testing.assert_array_equal(np.where(masks, images, outputs), images)
        np.testing.assert_array_equal(run_onnx(images | masks, masks // 255), outputs)
    np.testing.assert_array_equal(run_onnx(images, 0 * masks), images)


@pytest.mark.parametrize("flag", ["weights_file", "onnx_file"])
def test_export_never_replaces_its_checkpoint(tmp_path, flag):
    run_directory = shutil.copytree(RUN_DIRECTORY, tmp_path / "run")
    [checkpoint] = run_directory.glob("checkpoints/*.npz")
    expected = checkpoint.read_bytes()
    assert "--overwrite" in run_command("export", model=run_directory, **{flag: checkpoint})
    assert "itself" in run_command("export", "--overwrite", model=checkpoint, **{flag: checkpoint})
    assert checkpoint.read_bytes() == expected


@pytest.mark.slow
def test_overwrite_replaces_existing_file(tmp_path):
    path = tmp_path / "weights.npz"
    path.write_text("old")
    assert run_command("export", "--overwrite", model=RUN_DIRECTORY, weights_file=path) is None
    assert StoredModel.read(path).config == StoredModel.read(RUN_DIRECTORY).config


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Pass --export_dir"),
        ("--weights_file=a --onnx_file=./a", "paths must differ"),
        ("--weights_file=a --precision=bfloat16", "float32 or float16, got bfloat16"),
        ("--export_dir=a --onnx_file=b --precision=float16", "--onnx_file requires"),
        ("--onnx_file=a --network_only", "applies only to a SavedModel"),
        ("--onnx_file=a --max_request_images=2", "applies only to a SavedModel"),
        ("--export_dir=a --signatures=encode", "--signatures must be any of"),
        ("--export_dir=a --xla_sizes=0", "positive integers, got 0"),
        ("--export_dir=a --max_request_images=0", "--max_request_images must be from 1"),
        ("--export_dir=a --max_request_megapixels=nan", "--max_request_megapixels must be from 1"),
    ],
)
def test_invalid_flags_write_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in run_command("export", *arguments.split())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "target", "precision"),
    [
        ("", "cpu", "float32"),
        ("--target=gpu", "gpu", "float32"),
        ("--precision=float16", "gpu", "float16"),
        ("--precision=bfloat16", "cpu", "bfloat16"),
        ("--target=cpu --xla_sizes=32", "gpu", "float32"),
    ],
)
def test_kernels_depend_on_flags_and_not_on_local_gpu(tmp_path, arguments, target, precision):
    with (
        mock.patch("tensorflow.config.get_visible_devices", return_value=["GPU:0"]),
        mock.patch.object(StoredModel, "build_generator", side_effect=SystemExit) as build,
    ):
        run_command("export", *arguments.split(), model=RUN_DIRECTORY, export_dir=tmp_path)
    build.assert_called_once_with(KernelConfig(target, precision))


@pytest.mark.slow
def test_limit_flags_reach_signatures(tmp_path):
    flags = {"max_request_images": 2, "max_request_megapixels": 12.5}
    target = "inpaint_tf.serving.exporting.SignatureBuilder"
    with mock.patch(target, side_effect=SystemExit) as builder:
        run_command("export", model=RUN_DIRECTORY, export_dir=tmp_path, **flags)
    builder.assert_called_once_with(mock.ANY, RequestLimits(2, 12.5), False)
