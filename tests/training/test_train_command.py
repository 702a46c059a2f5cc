"""The train command, in this process: the files that a run writes, and its errors."""

import errno
import json
import shutil
from unittest import mock

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from inpaint_core.storage.archive import read_archive, write_archive
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_core.training import train_loop
from inpaint_tf.model_loading import StoredModel
from tests.helpers import FIXTURE_DIRECTORY, ROOT, SAMPLE_DIRECTORY, TINY_RUN_FLAGS, run_command

pytestmark = pytest.mark.slow


def read_summaries(run_path):
    """Returns {tag: {step: value}}."""
    events = EventAccumulator(str(run_path), {"tensors": 0}).Reload()
    return {
        tag: {event.step: make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}
        for tag in events.Tags()["tensors"]
    }


def list_checkpoints(run_path):
    return sorted(file.stem.lstrip("step-0") for file in (run_path / "checkpoints").iterdir())


@pytest.fixture(scope="module")
def finished_run_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished")
    values = {"log_every": 2, "val_every": 3, "checkpoint_every": 1, "keep_checkpoints": 2}
    values |= {"run_dir": path, "steps": 5, "rate_decay": "linear"}
    assert run_command("train", **TINY_RUN_FLAGS, **values) is None
    return path


@pytest.fixture
def run_path(finished_run_path, tmp_path):
    return shutil.copytree(finished_run_path, tmp_path / "run")


def test_train_two_stream_writes_summaries_and_checkpoints(finished_run_path):
    summaries = read_summaries(finished_run_path)
    losses = ["generator", "discriminator", "adversarial", "main_pyramid", "structure_pyramid"]
    tags = [*(f"loss/{name}" for name in losses), "learning_rate/discriminator", "learned/alpha_4"]
    for tag in tags:
        assert list(summaries[tag]) == [1, 2, 3, 4, 5], tag
    assert list(summaries["speed/images_per_second"]) == [2, 3, 4, 5]  # step 1 compiles
    for tag in ["validation/psnr", "validation/ssim", "gates", "main pyramid"]:
        assert list(summaries[tag]) == [1, 3, 5], tag
    assert "structure pyramid, target" in summaries
    assert b'"width": 2' in summaries["configuration"][1].item()
    assert list_checkpoints(finished_run_path) == ["4", "5", "best"]
    best_header = RunDirectory(finished_run_path).read_best_header()
    assert best_header["psnr"] == pytest.approx(max(summaries["validation/psnr"].values()))


def test_train_checkpoints_record_provenance_without_paths(finished_run_path):
    recipe = {"rate_decay": "linear", "masks": "by_ratio", "schedule_steps": 5, "batch_size": 2}
    for file in (finished_run_path / "checkpoints").iterdir():
        header = read_archive(file).header
        assert header["run"] == finished_run_path.name
        assert recipe.items() <= header["recipe"].items()
        assert "/" not in json.dumps(header)


def test_train_split_survives_chdir_new_images_and_moves(tmp_path, monkeypatch, caplog):
    def list_training_images(**values):
        with mock.patch.object(
            train_loop, "TrainingExamples", wraps=train_loop.TrainingExamples
        ) as examples_class:
            assert run_command("train", run_dir="~/run", **values) is None
        dataset = examples_class.call_args.args[0]
        return set(map(dataset.get_name, range(len(dataset))))

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    image_directory = shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "images")
    shutil.copytree(ROOT / "data/masks", tmp_path / "masks")
    values = TINY_RUN_FLAGS | {"train_data": "images", "masks": "~/masks"}
    values |= {"structure_stream": False, "adversarial_weight": 0, "generator_rate": 1}
    initial_names = list_training_images(**values, steps=1)
    assert len(initial_names) == 19
    assert "a mean-color fill gives" in caplog.text  # that learning rate diverges, but not to NaN

    monkeypatch.chdir(image_directory)
    new_names = {f"new_{index}.jpg" for index in range(200)}
    for name in new_names:
        (image_directory / name).symlink_to("barn.jpg")
    assert list_training_images(steps=1) == initial_names | new_names
    assert "other values" in run_command("train", run_dir="~/run", train_data=SAMPLE_DIRECTORY)
    image_directory.rename(tmp_path / "moved")
    assert list_training_images(train_data="~/moved") == initial_names | new_names


def test_train_unrecorded_validation_split_is_reproduced(run_path):
    (run_path / "held_out.json").unlink()
    assert run_command("train", run_dir=run_path, steps=6) is None
    assert RunDirectory(run_path).read_validation_names() == {"mushrooms.jpg"}


def test_train_init_from_bundled_pepsi_starts_at_its_weights(tmp_path):
    values = {"train_data": SAMPLE_DIRECTORY, "image_size": 32, "batch_size": 1, "steps": 2}
    values |= {"objective": "paper", "generator_warmup_steps": 0}
    assert run_command("train", **values, init_from="pepsi", run_dir=tmp_path) is None
    summaries = read_summaries(tmp_path)
    assert list(summaries["masked, coarse, result, truth, attention"]) == [1, 2]
    assert {"loss/coarse_l1", "loss/inpainting_l1"} < summaries.keys()
    assert list(summaries["validation/detail"]) == [0, 1, 2]
    assert "validation/lpips" not in summaries  # it would need a download
    initial, final = (
        StoredModel.read(model).weights["merge.kernel"] for model in ("pepsi", tmp_path)
    )
    assert 0 < np.abs(final - initial).max() < 1e-3


def test_train_degrading_fine_tuning_warns_and_best_follows_lpips(tmp_path, caplog):
    values = {"init_from": FIXTURE_DIRECTORY / "format_1/weights.npz", "generator_rate": 0.3}
    values |= {"generator_warmup_steps": 0}
    values |= {"lpips_weight": 1, "adversarial_weight": 0, "val_every": 1, "steps": 3}
    assert run_command("train", **TINY_RUN_FLAGS, **values, run_dir=tmp_path) is None
    distances = read_summaries(tmp_path)["validation/lpips"]
    assert distances[3] > 1.01 * distances.pop(0)
    assert "Fine-tuning made the model worse" in caplog.text
    assert RunDirectory(tmp_path).read_best_header()["step"] == min(distances, key=distances.get)


def test_train_corrupt_checkpoint_resumes_previous_and_keeps_schedule(run_path, caplog):
    latest_file = run_path / "checkpoints/step-000000005.npz"
    data = bytearray(latest_file.read_bytes())
    data[len(data) // 2] ^= 1
    latest_file.write_bytes(data)
    assert run_command("train", run_dir=run_path, steps=7) is None
    assert "step-000000005.npz is corrupt" in caplog.text
    assert list_checkpoints(run_path) == ["6", "7", "best"]
    learning_rates = read_summaries(run_path)["learning_rate/generator"]
    assert learning_rates[1] == pytest.approx(1e-4)
    assert learning_rates[6] == learning_rates[7] == pytest.approx(2e-6, 1e-4)


@pytest.mark.parametrize(("best_psnr", "suggests_best"), [(8.0, False), (35.0, True)])
def test_train_non_finite_loss_stops_without_checkpoint(run_path, best_psnr, suggests_best):
    latest_file = run_path / "checkpoints/step-000000005.npz"
    checkpoint = read_archive(latest_file)
    checkpoint.groups["generator"]["main.encoder.0.conv.kernel"][:] = 3e38
    write_archive(latest_file, checkpoint)
    best = read_archive(best_file := RunDirectory(run_path).best_file)
    write_archive(best_file, best._replace(header=best.header | {"psnr": best_psnr}))
    error = run_command("train", run_dir=run_path, steps=8)
    assert "loss is not finite at step 6" in error
    assert (f"--init_from={best_file}" in error) == suggests_best
    assert ("No validation exceeded" in error) != suggests_best
    assert list_checkpoints(run_path) == ["4", "5", "best"]


def test_train_full_disk_keeps_previous_checkpoint(run_path, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"a partial checkpoint")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", raise_disk_full)
    assert "No space left" in run_command("train", run_dir=run_path, steps=6)
    assert list_checkpoints(run_path) == ["4", "5", "best"]
    assert RunDirectory(run_path).read_latest_checkpoint().header["step"] == 5


def test_train_conflicting_flags_are_named(run_path):
    values = {"batch_size": 4, "seed": 1, "steps": 9, "train_data": f"{SAMPLE_DIRECTORY}/"}
    error = run_command("train", run_dir=run_path, **values)
    assert "--batch_size=4 (the run has 2), --seed=1 (the run has 0)." in error
    assert "--train_data" not in error


def test_train_locked_run_directory_is_rejected(run_path):
    with RunDirectory(run_path).acquire_lock():
        assert "Another trainer" in run_command("train", run_dir=run_path, steps=6)


def test_train_missing_or_mismatched_checkpoint_is_an_error(run_path):
    config_file = run_path / "config.json"
    config = json.loads(config_file.read_text())
    config_file.write_text(json.dumps(config | {"width": 4}))
    assert "do not match the model" in run_command("train", run_dir=run_path, steps=6)
    config_file.unlink()
    assert "config.json is missing" in run_command("train", **TINY_RUN_FLAGS, run_dir=run_path)
    config_file.write_text(json.dumps(config))
    shutil.rmtree(run_path / "checkpoints")
    assert "no readable checkpoint" in run_command("train", run_dir=run_path, steps=6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"width": 8}, "--architecture=pepsi has no --width"),
        ({"batch_size": 0}, "--batch_size must be finite and >= 1, got 0"),
        ({"style_weight": "inf"}, "--style_weight must be finite and >= 0, got inf"),
        ({"generator_rate": 1e3}, "--generator_rate must be in [0, 1], got 1000.0"),
        ({"image_size": 100}, "--image_size must be a multiple of 16, got 100"),
        ({"similarity": "dot"}, "one of squared, euclidean, cosine"),
        ({"ramp_steps": 5}, "--ramp_steps=5 requires --objective=balanced"),
        ({"objective": "balanced", "coarse_weight": 1}, "requires --objective=paper"),
        ({"stpes": 1}, "Did you mean: steps"),
        ({"train_data": "missing"}, "No such file or directory"),
        ({"init_from": "missing"}, "no model at"),
        ({"init_from": "pepsi", "architecture": "structure"}, "is a pepsi model"),
        ({"perceptual_weight": 1, "vgg_weights": "missing"}, "pass --vgg_weights"),
    ],
)
def test_train_invalid_flag_gives_one_line_and_starts_no_run(tmp_path, values, message):
    error = run_command("train", **{"train_data": SAMPLE_DIRECTORY, "run_dir": tmp_path} | values)
    assert message in error
    assert "\n" not in error
    assert RunDirectory(tmp_path).read_config() is None
