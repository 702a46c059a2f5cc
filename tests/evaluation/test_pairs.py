"""`inpaint-evaluate --pair_masks`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from inpaint_core.metrics.pixel_metrics import compute_psnr
from tests.helpers import FIXTURE_DIRECTORY, load_sample_images, run_command

IMAGE = load_sample_images(1, 96)[0]
# Each image's mask, height and width. The sizes differ, except for two that can share a batch.
PAIRS = {
    "a.png": ("a_mask.png", 64, 96),
    "b.png": ("B.bmp", 64, 96),
    "trip/a.png": ("trip/a_mask001.png", 80, 48),
}
HOLE_SIZES = (8, 12, 16)
FLAGS = {"model": "telea", "data": "images", "masks": "masks", "report": "report.json"}
PAIRED_FLAGS = FLAGS | {"pair_masks": True, "whole_fill": True}


def write_image(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def create_mask(height, width, hole_size=8, left=24):
    mask = np.zeros((height, width), bool)
    mask[24 : 24 + hole_size, left : left + hole_size] = True
    return mask


def run_evaluation(*arguments, **flag_values):
    assert run_command("evaluate", *arguments, **flag_values, overwrite=True) is None
    return json.loads(Path("report.json").read_text())


def get_sample_values(report, key, method_index=0):
    return [sample[key] for sample in report["methods"][method_index]["images"]]


@pytest.fixture(autouse=True)
def write_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for (name, (mask_name, height, width)), size in zip(PAIRS.items(), HOLE_SIZES, strict=True):
        write_image(f"images/{name}", IMAGE[:height, :width])
        write_image(f"masks/{mask_name}", create_mask(height, width, size))


@pytest.mark.parametrize("mask_directory", ["masks", "images/masks"])
def test_pair_masks_with_whole_fill_scores_each_pair_at_full_size(mask_directory):
    Path("masks").rename(mask_directory)
    report = run_evaluation(**PAIRED_FLAGS | {"masks": mask_directory}, batch_size=3)
    expected = [100 * 8**2 / (64 * 96), 100 * 12**2 / (64 * 96), 100 * 16**2 / (80 * 48)]
    assert get_sample_values(report, "hole_percent") == pytest.approx(expected)
    assert list(report["methods"][0]["results"]) == ["paired"]
    assert report["protocol"]["image_size"] is None
    assert report["protocol"]["pairs"] == [
        {"position": index, "image": name, "mask": f"{mask_directory}/{mask_name}"}
        for index, (name, (mask_name, *_)) in enumerate(PAIRS.items())
    ]


def test_pair_masks_in_image_directory_does_not_score_masks():
    write_image("both/a.png", IMAGE)
    write_image("both/a_mask.png", create_mask(96, 96))
    report = run_evaluation(**PAIRED_FLAGS | {"data": "both", "masks": "both"})
    assert [pair["image"] for pair in report["protocol"]["pairs"]] == ["a.png"]


def test_pair_masks_applies_exif_orientation_and_resizes_mask():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    write_image("images/a.png", IMAGE[:, :64], exif=exif)
    write_image("masks/a_mask.png", create_mask(128, 192, 16))
    run_evaluation(**PAIRED_FLAGS, max_images=1, save_inputs="inputs")
    [mask_path] = Path("inputs/masks").iterdir()
    mask = Image.open(mask_path)
    assert (mask.size, mask.getbbox()) == ((96, 64), (12, 12, 20, 20))


def test_pair_masks_with_image_size_crops_image_and_mask_alike(caplog):
    write_image("images/a.png", np.where(create_mask(64, 96)[..., None], IMAGE[:64], 0))
    write_image("masks/B.bmp", create_mask(64, 96, left=0))
    report = run_evaluation(**PAIRED_FLAGS, image_size=32, save_inputs="inputs")
    image = np.asarray(Image.open(min(Path("inputs/images").iterdir())))
    expected = np.zeros((32, 32, 3))
    expected[12:16, 4:8] = 255  # the mask covers every pixel that is not black
    np.testing.assert_array_equal(image, expected)
    assert get_sample_values(report, "position") == [0, 2]
    assert "Skipping b.png: its mask has no white pixel in the center crop" in caplog.text


@pytest.mark.parametrize("flag_values", [{"pair_masks": True}, {"whole_fill": True}])
def test_image_size_without_both_flags_defaults_to_256(flag_values):
    report = run_evaluation(**FLAGS, **flag_values, fid=False, max_images=1)
    assert report["protocol"]["image_size"] == 256


def test_pair_masks_with_missing_mask_requires_skip_unpaired():
    Path("masks/a_mask.png").unlink()
    error = run_command("evaluate", **PAIRED_FLAGS)
    assert "1 of 3 images" in error and "(a.png)" in error and "--skip_unpaired" in error
    protocol = run_evaluation(**PAIRED_FLAGS, skip_unpaired=True, max_images=1)["protocol"]
    assert [pair["image"] for pair in protocol["pairs"]] == ["b.png"]
    assert protocol["unpaired_images"] == 1


def test_pair_masks_with_unreadable_image_skips_and_counts_it():
    Path("images/a.png").write_text("text")
    report = run_evaluation(**PAIRED_FLAGS)
    assert get_sample_values(report, "position") == [1, 2]
    assert report["protocol"]["unreadable_images"] == 1


@pytest.mark.parametrize(
    ("flag_name", "expected"), [("invert_mask", 100 / 96), ("allow_large_mask", 100 - 100 / 96)]
)
def test_pair_masks_with_inverted_mask_requires_polarity_flag(flag_name, expected):
    write_image("masks/a_mask.png", ~create_mask(64, 96))
    assert f"--{flag_name}" in run_command("evaluate", **PAIRED_FLAGS)
    report = run_evaluation(**PAIRED_FLAGS, **{flag_name: True}, max_images=1)
    assert get_sample_values(report, "hole_percent") == pytest.approx([expected])


@pytest.mark.parametrize(
    ("files", "flag_values", "message"),
    [
        ({"masks/b_mask.png": (64, 96)}, {}, "Several masks in --masks match b.png"),
        ({"masks/B.bmp": (64, 64)}, {}, "masks/B.bmp for b.png. The mask is 64x64"),
        ({"images/b.png": (16, 24)}, {}, "b.png must be >= 32 pixels, got 24x16"),
        ({"other/c.png": (64, 96)}, {"masks": "other", "skip_unpaired": True}, "3 of 3 images"),
        ({}, {"masks": "square"}, "--masks must be a directory with --pair_masks, got 'square'"),
        ({}, {"data": "list.txt"}, "--data must be a directory with --pair_masks, got 'list.txt'"),
        ({}, {"pair_masks": False, "invert_mask": True}, "--invert_mask requires --pair_masks"),
    ],
)
def test_pair_masks_with_invalid_input_fails_before_inpainting(files, flag_values, message):
    for path, shape in files.items():
        write_image(path, create_mask(*shape))
    assert message in run_command("evaluate", **PAIRED_FLAGS | flag_values, save_inputs="inputs")
    assert not Path("inputs").exists()


def test_matching_names_without_pair_masks_are_drawn_at_random_with_warning(caplog):
    flag_values = FLAGS | {"image_size": 64, "fid": False}
    expected = get_sample_values(run_evaluation("--nopair_masks", **flag_values), "name")
    assert not caplog.text
    assert get_sample_values(run_evaluation(**flag_values), "name") == expected
    assert "3 of 3 images have a mask of the same name" in caplog.text

    caplog.clear()
    for index, (mask_name, *_) in enumerate(sorted(PAIRS.values())):
        Path("masks", mask_name).rename(f"masks/{index}{Path(mask_name).suffix}")
    assert get_sample_values(run_evaluation(**flag_values), "name") == expected
    assert not caplog.text


def test_saved_results_at_full_size_must_match_their_inputs():
    run_evaluation(**PAIRED_FLAGS, save_inputs="inputs")
    report = run_evaluation(**PAIRED_FLAGS, results="inputs/images")
    assert get_sample_values(report, "name", 1) == get_sample_values(report, "name")
    write_image(min(Path("inputs/images").iterdir()), IMAGE)
    error = run_command("evaluate", **PAIRED_FLAGS, results="inputs/images", overwrite=True)
    assert "must be 96x64 pixels like its input, got 96x96" in error


@pytest.mark.slow
def test_pair_masks_with_whole_fill_scores_output_of_inpaint():
    model = FIXTURE_DIRECTORY / "format_1/weights.npz"
    assert run_command("inpaint", model=model, image="images", mask="masks", output="out") is None
    expected = [
        compute_psnr(*(np.asarray(Image.open(Path(root, name))) for root in ("out", "images")))
        for name in PAIRS
    ]
    report = run_evaluation(**PAIRED_FLAGS | {"model": model})
    assert get_sample_values(report, "psnr") == pytest.approx(expected, abs=0.01)
