"""The resolution of flags and flagfiles into a run's configuration."""

import json
import logging

import pytest

from inpaint_core.config import LoopConfig
from inpaint_core.storage.archive import read_archive, write_archive
from inpaint_tf.run_config import build_run_config
from tests.helpers import FIXTURE_DIRECTORY, ROOT, run_command

FLAGFILES = sorted([*ROOT.glob("*.flags"), *ROOT.glob("flags/**/*.flags")])


@pytest.fixture
def resolve_flags(capsys):
    def run_dry(*arguments, **values):
        assert run_command("train", "--dry_run", *arguments, **values) is None
        return json.loads(capsys.readouterr().out)

    return run_dry


@pytest.mark.parametrize(("steps", "interval"), [(300, 50), (2000, 200), (10**6, 5000)])
def test_loop_config_default_intervals_scale_with_steps(steps, interval):
    config, step_range = LoopConfig(steps=steps), range(1, 3 * interval + 1)
    expected = [interval, 2 * interval, 3 * interval]
    assert list(filter(config.should_checkpoint, step_range)) == expected
    assert list(filter(config.should_validate, step_range)) == [1, *expected]


def test_pepsi_defaults_and_celeba_flagfile_match_the_paper(resolve_flags):
    paper = {"steps": 10**6, "batch_size": 8, "generator_rate": 1e-4, "discriminator_rate": 4e-4}
    paper |= {"beta_1": 0.5, "beta_2": 0.9, "rate_decay": "step", "adversarial_weight": 0.1}
    paper |= {"inpainting_weight": 10, "coarse_weight": 5, "masks": "strokes", "image_size": 256}
    assert paper.items() <= resolve_flags(flagfile=ROOT / "celeba.flags").items()
    assert paper.items() <= resolve_flags().items()


def test_two_stream_defaults_match_places2_flagfile(resolve_flags):
    expected = resolve_flags(flagfile=ROOT / "flags/structure/places2.flags")
    assert resolve_flags(architecture="structure") == expected | {"train_data": "", "val_data": ""}


def test_flagfiles_resolve_to_distinct_configurations(resolve_flags):
    configs = [json.dumps(resolve_flags(flagfile=file)) for file in FLAGFILES]
    assert len(set(configs)) == len(FLAGFILES) > 10


def test_flagfile_with_bom_and_crlf_is_parsed(tmp_path, resolve_flags):
    (tmp_path / "base.flags").write_text("--seed=3\n--steps=4")
    text = "\ufeff--flagfile=base.flags\r\n\r\n# a comment\r\n  --steps=7 \r\n"
    (tmp_path / "run.flags").write_bytes(text.encode())
    config = resolve_flags("--flagfile", str(tmp_path / "run.flags"))
    assert (config["seed"], config["steps"]) == (3, 7)


@pytest.fixture
def write_model(tmp_path):
    """Writes a two-stream weights file with a given recipe."""

    def write_weights_file(recipe):
        archive = read_archive(FIXTURE_DIRECTORY / "format_1/weights.npz")
        header = archive.header | {"recipe": recipe}
        write_archive(tmp_path / "model.npz", archive._replace(header=header))
        return tmp_path / "model.npz"

    return write_weights_file


@pytest.fixture
def balanced_model(write_model, resolve_flags):
    values = resolve_flags(flagfile=ROOT / "flags/bundled/structure.flags", seed=5)
    return write_model(build_run_config(values).to_recipe_header())


def test_init_from_inherits_recipe_at_fine_tuning_rate(balanced_model, resolve_flags, caplog):
    with caplog.at_level(logging.INFO, "inpaint_tf"):
        config = resolve_flags(init_from=balanced_model, steps=7, clip_norm=3)
    inherited = {"objective": "balanced", "perceptual_ratio": 1.2, "masks": "diverse"}
    inherited |= {"optimizer": "muon", "crop": "augmented", "average_decay": 0.996}
    adapted = {"generator_rate": 5e-5, "ramp_steps": 0, "generator_warmup_steps": 400}
    not_inherited = {"batch_size": 8, "seed": 0, "schedule_steps": 7, "clip_norm": 3}
    assert (inherited | adapted | not_inherited).items() <= config.items()
    assert all(f"`{name}={value}`" in caplog.text for name, value in (inherited | adapted).items())
    assert "clip_norm" not in caplog.text


@pytest.mark.parametrize(
    "values", [{"objective": "paper"}, {"objective": "balanced"}, {"style_weight": 1}]
)
def test_init_from_explicit_objective_inherits_nothing(balanced_model, resolve_flags, values):
    expected = resolve_flags(architecture="structure", width=2, image_size=32, **values)
    actual = resolve_flags(init_from=balanced_model, **values)
    adapted = {"generator_rate": 5e-5, "generator_warmup_steps": 400}
    adapted |= {"ramp_steps": 0} if expected["objective"] == "balanced" else {}
    assert actual == expected | adapted | {"init_from": str(balanced_model)}


def test_init_from_recipe_with_paths_does_not_inherit_them(write_model, resolve_flags):
    paths = dict.fromkeys(["masks", "vgg_weights", "train_data", "val_data"], "private")
    config = resolve_flags(init_from=write_model(paths | {"lpips_weight": 14, "unknown": 1}))
    assert config["lpips_weight"] == 14
    assert "private" not in json.dumps(config)
