"""The final mask of `inpaint`: mask files, boxes, margins and transparent regions."""

from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from inpaint_tf import UserError, inpaint_file
from tests.files.samples import (
    MASK,
    PIXELS,
    fake_inpaint,
    find_changed_pixels,
    read_pixels,
    run_inpaint,
    save_image,
)


def save_with_alpha(path, alpha):
    save_image(path, np.dstack([PIXELS, alpha.astype(np.uint8)]))


@pytest.mark.parametrize("size", [(48, 32), (193, 129)])
def test_mask_with_same_aspect_ratio_is_resized(size):
    Image.fromarray(MASK).resize(size).save("mask.png")
    assert run_inpaint() is None
    assert find_changed_pixels()[MASK].mean() > 0.95
    assert find_changed_pixels()[~MASK].mean() < 0.01


def test_mask_with_other_aspect_ratio_is_rejected():
    Image.new("L", (64, 64)).save("mask.png")
    assert "mask is 64x64 and the image is 96x64" in run_inpaint()


def test_inverted_mask_requires_polarity_flag():
    save_image("inverted.png", ~MASK)
    assert "pass --invert_mask to invert it" in run_inpaint(mask="inverted.png")
    assert "omit --invert_mask" in run_inpaint(invert_mask=True)
    assert run_inpaint(mask="inverted.png", invert_mask=True) is None
    np.testing.assert_array_equal(find_changed_pixels(), MASK)
    assert run_inpaint(mask="inverted.png", output="large.png", allow_large_mask=True) is None
    np.testing.assert_array_equal(find_changed_pixels("large.png"), ~MASK)


@pytest.mark.parametrize("erased_width", [10, 29, 58, 86])
def test_erased_copy_as_mask_requires_polarity_flag(erased_width):
    is_erased = np.tile(np.arange(96) < erased_width, (64, 1))
    save_with_alpha("erased.png", np.where(is_erased, 0, 255))
    assert "--invert_mask" in run_inpaint(output="image.png", mask="erased.png", overwrite=True)
    assert not find_changed_pixels("image.png").any()
    assert run_inpaint(mask="erased.png", invert_mask=True, allow_large_mask=True) is None
    np.testing.assert_array_equal(find_changed_pixels(), is_erased)
    assert run_inpaint(mask="erased.png", output="opaque.png", allow_large_mask=True) is None
    np.testing.assert_array_equal(find_changed_pixels("opaque.png"), ~is_erased)


def test_empty_mask_copies_file_and_warns(caplog):
    save_image("in.jpg")
    save_image("mask.png", np.zeros_like(MASK))
    assert run_inpaint("in.jpg", "out.jpeg") is None
    assert Path("out.jpeg").read_bytes() == Path("in.jpg").read_bytes()
    assert "is empty" in caplog.text


def test_dilate_expands_mask_by_radius():
    assert run_inpaint(dilate=5) is None
    assert np.flatnonzero(find_changed_pixels().any(1))[[0, -1]].tolist() == [11, 36]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mask=mask.png", "--dilate=1000"],
        ["--mask=mask.png", "--dilate=1e300"],
        ["--mask=mask.png", "--box=26,0,0,0"],
        ["--box=0,0,50%,0", "--box=50%,0,0,0"],
        ["--box=0,0,80%,0", "--extend=100,0,0,0"],
    ],
    ids=" ".join,
)
def test_large_final_mask_requires_allow_large_mask(arguments):
    assert "the limit is 75%" in run_inpaint("image.png", "out.png", *arguments, mask=None)
    assert not Path("out.png").exists()
    assert run_inpaint("image.png", "out.png", *arguments, "--allow_large_mask", mask=None) is None


def test_transparent_region_with_soft_edge_becomes_opaque():
    alpha = cv2.blur(np.uint8(255) * ~MASK, (5, 5))
    expected_mask = alpha < 255
    alpha[50:, 70:] = 200  # translucent content, which is not connected to the hole
    save_with_alpha("erased.png", alpha)
    assert run_inpaint("erased.png", mask=None) is None
    np.testing.assert_array_equal(find_changed_pixels(), expected_mask)
    expected_alpha = np.where(expected_mask, 255, alpha)
    np.testing.assert_array_equal(read_pixels("out.png")[..., 3], expected_alpha)


def test_transparent_region_excludes_alpha_254():
    save_with_alpha("erased.png", np.where(MASK, 0, 254))
    assert run_inpaint("erased.png", mask=None) is None
    np.testing.assert_array_equal(find_changed_pixels(), MASK)
    save_with_alpha("opaque.png", np.where(MASK, 254, 255))
    for name in ("opaque.png", "image.png"):
        assert "no transparent region" in run_inpaint(name, "other.png", mask=None)


def test_cutout_image_requires_allow_large_mask():
    save_with_alpha("cutout.png", np.where(MASK, 255, 0))
    assert "92% of the image is transparent" in run_inpaint("cutout.png", mask=None)
    assert run_inpaint("cutout.png", mask=None, allow_large_mask=True) is None
    np.testing.assert_array_equal(find_changed_pixels(), ~MASK)


@pytest.mark.parametrize(
    ("box", "region"),
    [
        ("8,16,40,32", np.s_[16:32, 8:40]),
        ("-30,-10,0,0", np.s_[54:, 66:]),
        ("-30,-10,-2,-1", np.s_[54:63, 66:94]),
        ("25%, 12.5%, -25%, 100%", np.s_[8:, 24:72]),
        ("90,-500,500,10", np.s_[:10, 90:]),
    ],
)
def test_box_selects_region(box, region):
    expected = np.zeros_like(MASK)
    expected[region] = True
    assert run_inpaint(mask=None, box=box) is None
    np.testing.assert_array_equal(find_changed_pixels(), expected)


def test_boxes_and_mask_are_combined():
    assert run_inpaint("image.png", "out.png", "--box=0,0,4,4", "--box=-4,-4,0,0") is None
    assert find_changed_pixels().sum() == MASK.sum() + 32


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("box", "1,2,3", "--box must be LEFT,TOP,RIGHT,BOTTOM"),
        ("box", "50,40,20,10", "--box=50,40,20,10 covers none of this 96x64"),
        ("box", "0,0,500,500", "covers all"),
        ("extend", "-1,0,0,0", "--extend must be >= 0"),
        ("extend", "0,0,20000,20000", "limit"),
        ("seed", 2**31, "--seed must be an integer from 0"),
        ("dilate", "nan", "--dilate must be finite and >= 0, got nan"),
        ("invert_mask", True, "--invert_mask requires --mask"),
    ],
)
def test_invalid_flag_is_named_before_model_is_called(set_inpainter, flag, value, message):
    set_inpainter(inpaint := mock.Mock())
    assert message in run_inpaint(mask=None, **{flag: value})
    inpaint.assert_not_called()


def test_extend_pads_image_and_masks_alike(set_inpainter):
    """The margins cover 76% of the padded image, and do not count as a large mask."""
    set_inpainter(inpaint := mock.Mock(side_effect=fake_inpaint))
    save_image("avoid.png", MASK[::-1])
    assert run_inpaint(extend="220,25%,0,3", avoid="avoid.png", seed=7) is None
    margins = (16, 3), (220, 0)
    (_, mask), options = inpaint.call_args
    np.testing.assert_array_equal(mask, np.pad(MASK, margins, constant_values=True))
    np.testing.assert_array_equal(options["avoid"], np.pad(MASK[::-1], margins))
    assert options["seed"] == 7
    np.testing.assert_array_equal(read_pixels("out.png")[16:-3, 220:][~MASK], PIXELS[~MASK])


def test_model_flags_are_passed_to_loader(monkeypatch):
    load_inpainter = mock.Mock(return_value=fake_inpaint)
    monkeypatch.setattr("inpaint_tf.commands.runner.load_inpainter", load_inpainter)
    assert run_inpaint(model="structure", network_only=True) is None
    load_inpainter.assert_called_once_with("structure", True, True)


@pytest.mark.slow
def test_transparent_region_under_mask_becomes_opaque(inpainter, set_inpainter):
    set_inpainter(inpainter)
    save_with_alpha("erased.png", np.where(MASK, 0, 255))
    assert run_inpaint("erased.png", "opaque.png") is None
    assert read_pixels("opaque.png")[..., 3].min() == 255


@pytest.mark.slow
def test_inpaint_file_matches_command(inpainter, set_inpainter):
    set_inpainter(inpainter)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save_image("in.jpg", np.rot90(PIXELS), exif=exif)
    flag_values = {"box": "-8,-8,0,0", "extend": "0,0,25%,0", "dilate": 1}
    assert run_inpaint("in.jpg", "command.jpg", **flag_values) is None
    options = {"boxes": [(-8, -8, 0, 0)], "extend": (0, 0, "25%", 0), "dilate": 1}
    inpaint_file("in.jpg", mask=Path("mask.png"), output="python.jpg", model=inpainter, **options)
    assert Path("python.jpg").read_bytes() == Path("command.jpg").read_bytes()
    assert read_pixels("python.jpg").shape == (64, 120, 3)
    with pytest.raises(UserError, match=r"exists.*`overwrite=True`"):
        inpaint_file("in.jpg", output="python.jpg", model=inpainter, **options)
