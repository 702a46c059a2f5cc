"""The docs' commands and snippets work, and their links lead somewhere."""

import importlib
import re
import shlex
import subprocess
import sys

import pytest

from inpaint_tf.commands import runner
from tests.helpers import ROOT, run_command

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"(?:\.venv/bin/)?(?:inpaint-(\w+)|(inpaint)|python (\w+)\.py)(?: |$)(.*)")


def check_command(name, arguments):
    """Runs it if it is quick and needs only the samples. Otherwise, checks its flags."""
    needs_more = re.search(r"=(\w*tfds:|datasets/|runs/|[A-Z]+\b)", " ".join(arguments))
    if name == "train":
        assert run_command(name, *arguments, "--dry_run") is None
    elif name == "web" or needs_more:
        runner.parse_flags(
            importlib.import_module(f"inpaint_tf.commands.{name}").define_flags(), arguments
        )
    else:
        assert run_command(name, *arguments) is None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data", "flags", "celeba.flags", "demo.flags"):
        (tmp_path / name).symlink_to(ROOT / name)
    text = page.read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {})
        else:
            for match in filter(None, map(COMMAND.match, block.splitlines())):
                check_command(match[1] or match[2] or match[3], shlex.split(match[4], True))
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("inpaint", "--dilate"),
        ("train", "--coarse_weight"),
        ("evaluate", "--sheet"),
        ("export", "--xla_sizes"),
        ("web", "--port"),
    ],
)
def test_help_shows_the_commands_own_flags_without_tensorflow(name, flag):
    script = f"from inpaint_tf.commands.{name} import main; main()"
    arguments = [sys.executable, "-X", "importtime", "-c", script, "--help"]
    process = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    assert flag in process.stdout
    assert ("--dilate" in process.stdout) == (name == "inpaint")
    assert "tensorflow" not in process.stderr
