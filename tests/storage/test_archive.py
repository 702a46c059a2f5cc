"""Archives that must be rejected."""

import json

import numpy as np
import pytest

from inpaint_core.errors import UserError
from inpaint_core.storage.archive import read_archive


def test_read_archive_decompression_bomb_is_rejected(tmp_path):
    arrays = {"header": json.dumps({"format_version": 1}), "generator/a": np.zeros(10**6)}
    np.savez_compressed(tmp_path / "bomb.npz", **arrays)
    with pytest.raises(UserError, match="compression ratio must be <= 100"):
        read_archive(tmp_path / "bomb.npz")


def test_read_archive_newer_format_asks_for_upgrade(tmp_path):
    np.savez(tmp_path / "new.npz", header=json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="format version 2: upgrade"):
        read_archive(tmp_path / "new.npz")


def test_read_archive_pickled_object_is_not_executed(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "executed"), "w")

    np.savez(tmp_path / "pickle.npz", header=np.array([Payload()]))
    with pytest.raises(UserError, match="not a weights file"):
        read_archive(tmp_path / "pickle.npz")
    assert not (tmp_path / "executed").exists()
