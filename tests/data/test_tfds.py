"""The real TFDS library and its CelebA-HQ builder, on small generated datasets."""

import functools
import http.server
import io
import tarfile
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from inpaint_core.data import tfds_records
from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.tfds_records import parse_source
from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import read_rgb
from tests.helpers import ROOT, run_command

pytestmark = pytest.mark.slow


class GrayCards(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = tfds.features.FeaturesDict({"photo": tfds.features.Image(), "level": np.int64})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for level in range(12):
            yield level, {"photo": np.full((40, 50, 3), level, np.uint8), "level": level}


@pytest.fixture(autouse=True)
def _data_dir(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


def read_levels(source):
    dataset = open_dataset(source)
    return [int(dataset.read(index, read_rgb)[0, 0, 0]) for index in range(len(dataset))]


@pytest.fixture
def celeba_archive(tmp_path):
    """Six constant images in TFDS's manual download directory, as CelebA-HQ."""
    file = tmp_path / "tfds/downloads/manual/data256x256.tar"
    file.parent.mkdir(parents=True)
    with tarfile.open(file, "w") as archive:
        for level in range(6):
            Image.new("RGB", (256, 256), (level,) * 3).save(image_bytes := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"data256x256/{level:05d}.png")
            member.size = image_bytes.tell()
            archive.addfile(member, io.BytesIO(image_bytes.getvalue()))
    return file


def prepare_three_shards(file_format="tfrecord"):
    builder, config = GrayCards(), tfds.download.DownloadConfig(num_shards=3)
    builder.download_and_prepare(download_config=config, file_format=file_format)
    return builder


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_split_and_slices_are_read_in_tfds_order(file_format, tmp_path):
    if file_format == "array_record":
        pytest.importorskip("array_record")
    reference = GrayCards(data_dir=tmp_path / "reference")
    reference.download_and_prepare()
    expected = [int(example["level"]) for example in reference.as_dataset("train")]
    prepare_three_shards(file_format)
    assert read_levels("tfds:gray_cards:train") == expected
    assert read_levels("tfds:gray_cards:train[3:9]") == expected[3:9]
    assert read_levels("tfds:gray_cards:train[:2]+train[9:]") == expected[:2] + expected[9:]


def test_truncated_shard_loses_only_last_record(caplog):
    shard = sorted(prepare_three_shards().data_path.glob("*.tfrecord-*"))[1]
    shard.write_bytes(shard.read_bytes()[:-10])
    dataset = open_dataset("tfds:gray_cards:train")
    assert [index for index in range(12) if dataset.read(index, read_rgb) is None] == [7]
    assert f"{shard} is missing or corrupt" in caplog.text


def test_celeba_flagfile_trains_on_existing_prepared_dataset(celeba_archive, tmp_path, monkeypatch):
    tfds.load("celeb_a_hq/256")
    celeba_archive.unlink()
    flags = f"--flagfile={ROOT / 'celeba.flags'}", "--image_size=32", "--batch_size=1", "--steps=1"
    assert "train (6)" in run_command("train", *flags, run_dir=tmp_path / "run")  # too few images
    monkeypatch.setitem(tfds_records.CELEBA_HQ_SPLITS, "train", "train[:5]")
    assert run_command("train", *flags, run_dir=tmp_path / "run") is None
    assert (tmp_path / "run/checkpoints/step-000000001.npz").exists()


def test_prepared_dataset_is_readable_by_tfds_load(celeba_archive):
    actual = read_levels("tfds:celeb_a_hq/256:all")
    expected = tfds.load("celeb_a_hq/256", split="train", download=False)
    assert actual == [int(example["image"][0, 0, 0]) for example in expected]
    assert sorted(actual) == list(range(6))


def test_celeba_hq_source_maps_to_paper_split():
    assert parse_source("tfds:celeb_a_hq/256:train") == ("celeb_a_hq/256", "train[:27000]")
    assert parse_source("tfds:celeb_a_hq/256:test") == ("celeb_a_hq/256", "train[27000:]")
    assert parse_source("tfds:celeb_a:test") == ("celeb_a", "test")


@pytest.mark.parametrize("fault", ["missing", "misnamed", "truncated"])
def test_incomplete_manual_download_raises_one_line_error(celeba_archive, fault):
    data = celeba_archive.read_bytes()
    celeba_archive.unlink()
    if fault == "misnamed":
        celeba_archive.with_name("data2x2.tar").write_bytes(data)
    if fault == "truncated":
        celeba_archive.write_bytes(data[:2200])
    with pytest.raises(
        UserError, match=f"needs complete files in {celeba_archive.parent}"
    ) as error:
        open_dataset("tfds:celeb_a_hq/256:train")
    assert "\n" not in str(error.value)
    assert not tfds.builder("celeb_a_hq/256").is_prepared()


def test_wrong_checksum_raises_one_line_error(tmp_path, monkeypatch):
    (tmp_path / "cards.zip").write_text("Quota exceeded")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/cards.zip"
        expected = tfds.download.checksums.UrlInfo(tfds.core.utils.Size(9), "0" * 64, "cards.zip")
        monkeypatch.setattr(GrayCards, "url_infos", {url: expected})
        monkeypatch.setattr(
            GrayCards, "_split_generators", lambda _, dl_manager: dl_manager.download(url)
        )
        with pytest.raises(UserError, match=r"^Cannot open .*wrong checksum.*their directory\.$"):
            open_dataset("tfds:gray_cards:train")


@pytest.mark.parametrize("source", ["tfds:gray_cards", "tfds:gray_cards:nonsense"])
def test_invalid_source_is_named_in_error(source):
    with pytest.raises(UserError, match=source):
        open_dataset(source)
