"""Atomic writes beside live and killed writers."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from inpaint_core.storage.atomic import remove_partial_files, write_atomically
from tests.helpers import ROOT

WRITER_SCRIPT = """
import pathlib, sys
from inpaint_core.storage.atomic import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as temporary_path:
    temporary_path.write_text("writer")
    print(flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def start_writer(path):
    """Yields a process that stays inside `write_atomically` until its stdin is closed."""
    arguments = [sys.executable, "-c", WRITER_SCRIPT, path]
    with subprocess.Popen(
        arguments, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline()
        yield process


@pytest.mark.slow
def test_remove_partial_files_removes_only_killed_writers_files(tmp_path):
    (tmp_path / ".partial-notes").mkdir()
    with start_writer(tmp_path / "killed.txt") as process:
        process.kill()
    assert len(os.listdir(tmp_path)) > 1
    with start_writer(tmp_path / "live.txt"):
        remove_partial_files(tmp_path)
    assert sorted(os.listdir(tmp_path)) == [".partial-notes", "live.txt"]
    assert (tmp_path / "live.txt").read_text() == "writer"


@pytest.mark.slow
def test_write_after_killed_writer_removes_its_files(tmp_path):
    with start_writer(tmp_path / "a.txt") as process:
        process.kill()
    with write_atomically(tmp_path / "a.txt") as temporary_path:
        assert not temporary_path.exists()
        temporary_path.write_text("retry")
    assert os.listdir(tmp_path) == ["a.txt"]


def test_concurrent_writers_and_cleaners_leave_one_complete_file(tmp_path):
    def write_repeatedly(text):
        for _ in range(25):
            with write_atomically(tmp_path / "a.txt") as temporary_path:
                temporary_path.write_text(text)
                remove_partial_files(tmp_path)
                assert temporary_path.read_text() == text
            remove_partial_files(tmp_path)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(write_repeatedly, "abcd"))
    assert os.listdir(tmp_path) == ["a.txt"]


def test_failed_write_keeps_previous_file(tmp_path):
    (tmp_path / "a.txt").write_text("previous")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "a.txt") as temporary_path:
        temporary_path.write_text("incomplete")
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["a.txt"]
    assert (tmp_path / "a.txt").read_text() == "previous"
