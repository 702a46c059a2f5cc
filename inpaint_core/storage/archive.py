"""The file format of weights and checkpoints: an `.npz` of arrays with a JSON header.

Reading executes no code from the file, and the ZIP checksums detect corruption.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.storage.atomic import write_atomically

FORMAT_VERSION = 1  # of archives, run directories and exports
HEADER_KEY = "header"
MAX_COMPRESSION_RATIO = 100  # weights barely compress; this rejects decompression bombs
ZIP_READ_ERRORS = OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.error, zlib.error

type Arrays = dict[str, np.ndarray]


class CorruptFileError(UserError):
    """A file that cannot be read completely."""


class Archive(NamedTuple):
    """The content of a weights file or a checkpoint."""

    header: dict[str, Any]
    groups: dict[str, Arrays]  # such as "generator" and "discriminator"
    file: Path | None = None  # the file that the arrays were read from


def dump_versioned_json(values: Mapping[str, Any]) -> str:
    """Returns `values` as a JSON object with a `format_version` key."""
    return json.dumps({"format_version": FORMAT_VERSION, **values}, indent=2)


def parse_versioned_json(text: str | bytes, source: Path) -> dict[str, Any]:
    """Inverts `dump_versioned_json`. Errors name `source`."""
    try:
        values = dict(json.loads(text))
        version = int(values.pop("format_version"))
    except (ValueError, KeyError, TypeError) as error:
        raise CorruptFileError(f"{source} is corrupt or has no format_version.") from error
    if version > FORMAT_VERSION:
        raise UserError(f"{source} has format version {version}: upgrade this library to read it.")
    return values


def write_archive(path: Path, archive: Archive) -> None:
    """Writes `archive` to `path` atomically."""
    arrays: dict[str, Any] = {
        f"{group_name}/{name}": array
        for group_name, group in archive.groups.items()
        for name, array in group.items()
    }
    arrays[HEADER_KEY] = np.array(dump_versioned_json(archive.header))
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: Path) -> Archive:
    """Returns the archive at `path`, or raises `CorruptFileError`."""
    groups: dict[str, Arrays] = {}
    try:
        validate_compression_ratio(path)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = str(arrays[HEADER_KEY])
            for key in arrays.files:
                if key != HEADER_KEY:
                    group_name, name = key.split("/")
                    groups.setdefault(group_name, {})[name] = arrays[key]
    except ZIP_READ_ERRORS as error:
        raise CorruptFileError(f"{path} is corrupt or is not a weights file ({error}).") from error
    return Archive(parse_versioned_json(header, path), groups, path)


def validate_compression_ratio(path: Path) -> None:
    """Raises `ValueError` if the ZIP file at `path` exceeds `MAX_COMPRESSION_RATIO`."""
    with zipfile.ZipFile(path) as zip_file:
        ratio = sum(entry.file_size for entry in zip_file.infolist()) / path.stat().st_size
    if ratio > MAX_COMPRESSION_RATIO:
        raise ValueError(f"compression ratio must be <= {MAX_COMPRESSION_RATIO}, got {ratio:.0f}")
