"""Recursive directory listing that continues past unreadable subdirectories and link cycles."""

import os
from pathlib import Path
from typing import NamedTuple


class DirectoryListing(NamedTuple):
    names: list[str]  # the files' sorted relative paths, with "/" as the separator
    errors: dict[str, str]  # why each unreadable subdirectory, by relative path, was skipped


def list_directory(root: Path) -> DirectoryListing:
    """Lists the files under `root`, following symbolic links and skipping hidden entries.

    A dangling or self-referential link is listed as a file.

    Raises:
        OSError: If `root` itself cannot be read.
    """
    listing = DirectoryListing([], {})

    def scan_directory(directory: Path, prefix: str, ancestors: frozenset[Path]) -> None:
        if (real_path := directory.resolve()) in ancestors:
            return
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                name = prefix + entry.name
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                    listing.names.append(name)
                    continue
                try:
                    scan_directory(Path(entry.path), f"{name}/", ancestors | {real_path})
                except OSError as error:
                    listing.errors[name] = error.strerror or str(error)

    scan_directory(root, "", frozenset())
    listing.names.sort()
    return listing
