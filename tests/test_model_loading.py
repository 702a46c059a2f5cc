"""The provenance of a weights file, and the Hugging Face Hub through a mock."""

from unittest import mock

import numpy as np
import pytest

from inpaint_core.storage.archive import read_archive, write_archive
from inpaint_tf import UserError, load_generator
from inpaint_tf.model_loading import BUNDLED_DIRECTORY, StoredModel
from tests.helpers import FIXTURE_DIRECTORY

WEIGHTS_FILE = FIXTURE_DIRECTORY / "format_1/weights.npz"


@pytest.fixture
def download():
    with mock.patch("huggingface_hub.hf_hub_download", autospec=True) as download:
        download.return_value = str(WEIGHTS_FILE)
        yield download


def test_stored_model_write_keeps_provenance_and_drops_metrics(tmp_path):
    archive, provenance = read_archive(WEIGHTS_FILE), {"step": 7, "run": "a", "recipe": {"seed": 2}}
    assert not provenance.keys() & StoredModel.read(WEIGHTS_FILE).header.keys()
    header = archive.header | provenance
    write_archive(tmp_path / "best.npz", archive._replace(header=header | {"psnr": 20}))
    StoredModel.read(tmp_path / "best.npz").write(tmp_path / "copy.npz")
    assert read_archive(tmp_path / "copy.npz").header == header


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"architecture": "lama"}, "must be one of pepsi, structure, got 'lama'"),
        ({"image_size": 0}, "a positive image_size, got 'structure' and 0"),
        ({"width": "4"}, "`width` must be of type int, got '4'"),
        ({"width": 3}, "do not match the model"),
    ],
)
def test_load_generator_invalid_header_raises_user_error(tmp_path, values, message):
    archive = read_archive(WEIGHTS_FILE)
    write_archive(tmp_path / "invalid.npz", archive._replace(header=archive.header | values))
    with pytest.raises(UserError, match=message):
        load_generator(tmp_path / "invalid.npz")


@pytest.mark.parametrize(
    ("model", "file_name", "revision"),
    [("hf:ada/faces", "weights.npz", None), ("hf:ada/faces/small/a.npz@v1", "small/a.npz", "v1")],
)
def test_stored_model_hub_name_downloads_that_file(download, model, file_name, revision):
    np.testing.assert_equal(StoredModel.read(model).weights, StoredModel.read(WEIGHTS_FILE).weights)
    download.assert_called_once_with("ada/faces", file_name, revision=revision)


def test_stored_model_hub_failure_raises_one_line_error(download):
    with pytest.raises(UserError, match="must be hf:OWNER/REPO"):
        StoredModel.read("hf:faces")
    download.side_effect = ConnectionError("several\nlines")
    with pytest.raises(UserError, match=r"^Cannot download weights.npz from ada/faces .*private.$"):
        StoredModel.read("hf:ada/faces")


def test_bundled_weights_are_under_15_mb():
    assert [file.stat().st_size < 15e6 for file in BUNDLED_DIRECTORY.glob("*.npz")] == [True, True]
