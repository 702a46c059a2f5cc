"""Flag parsing, flagfiles and error rendering."""

import os
import subprocess
import sys

import pytest
from absl import flags

from inpaint_core.errors import UserError
from inpaint_tf.commands import runner
from tests.helpers import ROOT


@pytest.fixture
def flag_values():
    flag_values = flags.FlagValues()
    flags.DEFINE_string("box", "", "", flag_values)
    flags.DEFINE_integer("steps", 0, "", flag_values=flag_values)
    flags.DEFINE_bool("overwrite", False, "", flag_values)
    return flag_values


def test_run_command_renders_parameters_as_flags(flag_values, monkeypatch):
    def raise_error(_):
        raise UserError("Set `steps`, `boxes=1,2`, `overwrite=True` or the `heic` extra.")

    monkeypatch.setattr(sys, "argv", ["command"])
    with pytest.raises(SystemExit) as exit_info:
        runner.run_command("", flag_values, raise_error, {"boxes": "box"})
    assert exit_info.value.code == "error: Set --steps, --box=1,2, --overwrite or the `heic` extra."


def test_flagfile_saved_on_windows_resolves_nested_file_from_parent(flag_values, tmp_path):
    (tmp_path / "base.flags").write_text("--steps=1\n--box=a b\n")
    text = "\ufeff# comment\r\n--flagfile=base.flags\r\n\r\n  --steps=2 \r\n"
    (tmp_path / "run.flags").write_bytes(text.encode())
    runner.parse_flags(flag_values, ["--flagfile", str(tmp_path / "run.flags"), "--overwrite"])
    assert flag_values.flag_values_dict() == {"box": "a b", "steps": 2, "overwrite": True}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"--flagfile=run.flags", "includes itself"),
        ("--steps=1".encode("utf-16"), "as UTF-8"),
        (b"steps=1", "is not a flag"),
    ],
)
def test_invalid_flagfile_raises(flag_values, tmp_path, content, message):
    (tmp_path / "run.flags").write_bytes(content)
    with pytest.raises(UserError, match=message):
        runner.parse_flags(flag_values, [f"--flagfile={tmp_path / 'run.flags'}"])


@pytest.mark.slow
def test_log_messages_render_parameters_as_flags(tmp_path):
    for directory in ("in", "out"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "a.png").touch()
    arguments = [sys.executable, ROOT / "inpaint.py", "--image=in", "--output=out"]
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert process.stderr.endswith("--overwrite replaces them.\n")


@pytest.mark.slow
def test_help_on_non_unicode_pipe_is_printed():
    process = subprocess.run(
        [sys.executable, ROOT / "train.py", "--help"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert b"--run_dir" in process.stdout
