"""Directory jobs: listing, mask pairing, resuming and failures."""

import os
import unicodedata
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from inpaint_core.masks.mask_files import read_mask
from tests.files.samples import (
    MASK,
    PIXELS,
    fake_inpaint,
    find_changed_pixels,
    read_pixels,
    run_inpaint,
    save_image,
)


def test_existing_outputs_are_skipped_unless_overwrite(caplog):
    for name in ("lib/a.png", "lib/b.png", "lib/trip/a.png"):
        save_image(name)
    assert run_inpaint("lib", "lib/trip") is None
    assert "Skipping 1 of 2 images" in caplog.text
    assert not find_changed_pixels("lib/trip/a.png").any()
    assert find_changed_pixels("lib/trip/b.png").any()
    assert "is an input" in run_inpaint("lib", "lib")
    assert run_inpaint("lib", "lib/trip", overwrite=True) is None
    assert find_changed_pixels("lib/trip/a.png").any()


@pytest.mark.parametrize(
    ("mask", "modified_path"),
    [
        ("masks", "in/a.png"),
        ("masks", "masks/a.png"),
        ("masks", "avoid.png"),
        ("mask.png", "mask.png"),
    ],
)
def test_output_older_than_input_fails_until_overwrite(caplog, mask, modified_path):
    save_image("in/a.png")
    for name in ("masks/a.png", "masks/b.png", "avoid.png"):
        save_image(name, MASK)
    flag_values = {"mask": mask, "avoid": "avoid.png"}
    assert run_inpaint("in", "out", **flag_values) is None
    for path in Path().rglob("*.png"):
        os.utime(path, (1000, 1000))
    os.utime(modified_path, (1001, 1001))
    save_image("in/b.png")

    assert "1 of 2 images were not inpainted: in/a.png" in run_inpaint("in", "out", **flag_values)

    assert f"out/a.png is older than {modified_path}" in caplog.text
    assert Path("out/a.png").stat().st_mtime == 1000
    np.testing.assert_array_equal(find_changed_pixels("out/b.png"), MASK)
    assert run_inpaint("in", "out", overwrite=True, **flag_values) is None
    assert run_inpaint("in", "out", **flag_values) is None


def test_dangling_output_link_is_not_counted_as_done(caplog):
    save_image("in/a.png")
    Path("out").mkdir()
    Path("out/a.png").symlink_to("missing.png")
    assert "1 of 1 images" in run_inpaint("in", "out")
    assert "out/a.png is not a regular file" in caplog.text


@pytest.mark.parametrize(
    ("image_name", "mask_name"),
    [
        ("a.png", "a_mask.bmp"),
        ("sub/B.PNG", "SUB/b.png"),
        ("yard.png", "yard_mask001.png"),
        (unicodedata.normalize("NFD", "été/café.png"), "été/café.png"),
        ("café.png", unicodedata.normalize("NFD", "CAFÉ_mask.png")),
    ],
)
def test_mask_pairs_with_image_by_name(image_name, mask_name):
    save_image(f"in/{image_name}")
    save_image(f"masks/{mask_name}", MASK)
    assert run_inpaint("in", "out", mask="masks") is None
    np.testing.assert_array_equal(find_changed_pixels(f"out/{image_name}"), MASK)


def test_failed_images_are_named_and_others_are_written(caplog):
    for name in ("a.png", "two_masks.png", "unpaired.png"):
        save_image(f"in/{name}")
    Path("in/bad.png").write_text("not an image")
    for name in ("a.png", "bad.png", "two_masks_mask001.png", "two_masks_mask002.png"):
        save_image(f"in/masks/{name}", MASK)

    for _ in range(2):  # the first run's outputs are not inputs of the second
        assert run_inpaint("in", "in/out", mask="in/masks") == (
            "error: 3 of 4 images were not inpainted: in/bad.png, in/two_masks.png, "
            "in/unpaired.png."
        )

    assert "Cannot read in/bad.png" in caplog.text
    assert "in/two_masks.png: Several masks" in caplog.text
    assert "in/unpaired.png: No mask" in caplog.text
    np.testing.assert_array_equal(find_changed_pixels("in/out/a.png"), MASK)


def test_image_named_like_mask_is_inpainted_in_place():
    for name in ("in/face.png", "in/face_mask.png"):
        save_image(name)
    assert run_inpaint("in", "in", mask=None, box="8,16,40,32", overwrite=True) is None
    for name in ("in/face.png", "in/face_mask.png"):
        np.testing.assert_array_equal(find_changed_pixels(name), MASK)


def test_masks_beside_images_are_inputs_only_if_unpaired():
    for name in ("in/yard.png", "in/face_mask.png"):
        save_image(name)
    save_image("in/yard_mask001.png", MASK)
    assert "1 of 2 images were not inpainted: in/face_mask" in run_inpaint("in", "out", mask="in")
    assert os.listdir("out") == ["yard.png"]


@pytest.mark.parametrize("name", ["a.jpe", "a.MPO"])
def test_uncommon_jpeg_extension_is_inpainted(name):
    save_image(f"in/{name}", format="JPEG")
    assert run_inpaint("in", "out") is None
    assert np.abs(read_pixels(f"out/{name}") - PIXELS.astype(int))[MASK].mean() > 64


def test_unsupported_files_are_named(caplog):
    save_image("in/a.png")
    image_names = ["b.gif", "c.jxl", "d.CR2", "sub/e.nef"]
    Path("in/sub").mkdir()
    for name in [*image_names, *(f"{index}.xmp" for index in range(30)), ".DS_Store"]:
        Path("in", name).touch()
    assert run_inpaint("in", "out") is None
    assert all(name in caplog.text for name in image_names)
    assert "and 20 more" in caplog.text
    assert ".DS_Store" not in caplog.text


def test_symlink_loops_do_not_stop_other_images(caplog):
    save_image("in/a.png")
    save_image("masks/a.png", MASK)
    for name in ("in/loop", "in/loop.png", "masks/loop"):
        Path(name).symlink_to(Path(name).name)
    Path("in/parent").symlink_to(".")
    assert "1 of 2 images were not inpainted: in/loop.png" in run_inpaint("in", "out", mask="masks")
    assert "format: loop." in caplog.text
    assert os.listdir("out") == ["a.png"]


def test_unreadable_subdirectory_fails_run_after_other_images(monkeypatch):
    for name in ("in/a.png", "in/private/b.png"):
        save_image(name)
    scandir = os.scandir

    def fake_scandir(path):  # file modes do not restrict root
        if path == Path("in/private"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", fake_scandir)
    assert "in/private: Cannot list this directory: Permission denied" in run_inpaint("in", "out")
    assert os.listdir("out") == ["a.png"]


def test_resume_removes_partial_files_of_skipped_outputs():
    save_image("in/sub/a.png")
    assert run_inpaint("in", "out") is None
    save_image("out/sub/.partial-k3x_09ab/a.png")
    assert run_inpaint("in", "out") is None
    assert os.listdir("out/sub") == ["a.png"]


def test_memory_error_fails_only_its_image(set_inpainter, caplog):
    def inpaint_small_image(pixels, mask, **_):
        if pixels.size > PIXELS.size:
            raise MemoryError
        return fake_inpaint(pixels, mask)

    set_inpainter(inpaint_small_image)
    save_image("in/a.png", np.tile(PIXELS, (2, 2, 1)))
    save_image("in/b.png")
    assert "1 of 2 images were not inpainted" in run_inpaint("in", "out")
    assert "in/a.png: MemoryError" in caplog.text
    assert os.listdir("out") == ["b.png"]
    assert "not enough memory" in run_inpaint("in/a.png")


def test_shared_mask_is_decoded_once():
    for name in "abc":
        save_image(f"in/{name}.png")
    with mock.patch("inpaint_tf.files.mask_input.read_mask", side_effect=read_mask) as reader:
        assert run_inpaint("in", "out") is None
    assert reader.call_count == 1
    np.testing.assert_array_equal(find_changed_pixels("out/c.png"), MASK)


def test_negative_box_selects_corner_of_each_image_size():
    images = {"wide.png": PIXELS, "tall.png": PIXELS[:, :40]}
    for name, pixels in images.items():
        save_image(f"in/{name}", pixels)
    assert run_inpaint("in", "out", mask=None, box="-20,-10,0,0") is None
    for name, pixels in images.items():
        is_changed = (read_pixels(f"out/{name}") != pixels).any(-1)
        assert is_changed[-10:, -20:].sum() == is_changed.sum() == 200
