"""Directories, list files and the validation split."""

import pytest

from inpaint_core.data.datasets import open_dataset
from inpaint_core.errors import UserError
from tests.helpers import SAMPLE_DIRECTORY


def list_dataset_files(path):
    dataset = open_dataset(str(path))
    return [dataset.file(index) for index in range(len(dataset))]


def test_directory_without_images_raises(tmp_path):
    with pytest.raises(UserError, match="has no images"):
        open_dataset(str(tmp_path))


def test_directory_listing_skips_hidden_files_and_link_cycles(tmp_path):
    for name in ["b.JPG", "sub/a.Png", ".hidden.jpg", ".git/x.jpg", "notes.txt", "jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/root").symlink_to(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    assert open_dataset(str(tmp_path)).names == ["b.JPG", "sub/a.Png"]


def test_list_file_saved_on_windows_is_read(tmp_path):
    text = f'\ufeff"my photos\\é.jpg" \r\n\r\n# not.jpg\r\n{SAMPLE_DIRECTORY / "bee.jpg"}'
    (path := tmp_path / "list.txt").write_bytes(text.encode())
    assert list_dataset_files(path) == [tmp_path / "my photos/é.jpg", SAMPLE_DIRECTORY / "bee.jpg"]
    path.write_text(text, "utf-16")
    with pytest.raises(UserError, match="UTF-8"):
        open_dataset(str(path))


def test_list_file_ignores_class_indices_and_logs_other_lines(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "list.txt"
    path.write_text('file,class\n0.png\n1.png 7\n"2.png",1\n3.png,cat\n~/4.png\t-1\n"5.png";"2.0"')
    assert list_dataset_files(path) == [tmp_path / f"{stem}.png" for stem in "01245"]
    assert "line 1 ('file,class'), line 5 ('3.png,cat')." in caplog.text


def test_validation_split_with_duplicate_names_is_disjoint(gray_directory):
    path = gray_directory / "list.txt"
    path.write_text("".join(f"{index % 10}.png\n" for index in range(30)))
    dataset = open_dataset(str(path))
    splits = dataset.split_by_names(dataset.select_validation_names(0.02, use_min_count=True))
    training, validation = (set(map(split.get_name, range(len(split)))) for split in splits)
    assert (len(training), len(validation), len(training | validation)) == (8, 2, 10)
