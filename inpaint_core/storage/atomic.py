"""Atomic writes of files and directories, and the cleanup after a killed writer."""

import contextlib
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from inpaint_core.errors import UserError

_STAGING_PATTERN = re.compile(r"(?P<directory>\.partial-\w{8})(\.lock)?")


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and renames it to `path` if the block succeeds.

    Writers of the same `path` run one at a time, and each removes what a killed one left.

    Args:
        path: The file or directory to create or replace. A symbolic link is kept, and its target
            is written.

    Raises:
        UserError: If `path` cannot be written.
    """
    target = Path(os.path.realpath(path))
    staging_directory = target.parent / f".partial-{zlib.crc32(os.fsencode(target.name)):08x}"
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError("it is a device or a pipe")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _lock_staging_directory(staging_directory, blocking=True):
            staging_directory.mkdir(0o700)
            temporary_path = staging_directory / path.name
            yield temporary_path
            if temporary_path.is_file():
                with temporary_path.open("r+b") as file:
                    os.fsync(file.fileno())  # or a power failure could leave an empty file
                if target.is_file():
                    shutil.copymode(target, temporary_path)  # a private file stays private
            temporary_path.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove_partial_files(directory: Path) -> None:
    """Removes what killed writers left in `directory`, and nothing that a live writer is using."""
    for path in directory.glob(".partial-*"):
        if match := _STAGING_PATTERN.fullmatch(path.name):
            with (
                contextlib.suppress(filelock.Timeout, PermissionError),
                _lock_staging_directory(directory / match["directory"], blocking=False),
            ):
                pass


def validate_output_path(path: Path, overwrite: bool) -> None:
    """Raises `UserError` if `path` exists, even as a dangling link, and `overwrite` is false."""
    if os.path.lexists(path) and not overwrite:
        raise UserError(f"{path} exists: choose another name, or pass `overwrite=True`.")


@contextlib.contextmanager
def _lock_staging_directory(directory: Path, blocking: bool) -> Iterator[None]:
    """Holds the lock of `directory`, which is removed both before and after the block.

    A writer's directory exists only while it holds the lock, and the system releases the lock of
    a killed process. A directory that exists when the lock is acquired is therefore stale.
    """
    lock_path = directory.with_name(f"{directory.name}.lock")
    with filelock.FileLock(lock_path, blocking=blocking):
        try:
            shutil.rmtree(directory, ignore_errors=True)
            yield
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            with contextlib.suppress(OSError):  # on Windows, filelock removes it on release
                lock_path.unlink()
