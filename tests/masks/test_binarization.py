"""The table of masks through each Python interface. tests/serving covers the SavedModel."""

import io
import random

import cv2
import numpy as np
import pytest
from PIL import Image

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.masks.generators import create_mask_generator, generate_free_form_mask
from inpaint_core.masks.mask_files import read_mask
from inpaint_core.masks.preprocessing import prepare_mask, resize_mask
from tests.files.samples import fake_inpaint
from tests.helpers import SAMPLE_DIRECTORY, run_command
from tests.masks import mask_cases
from tests.masks.mask_cases import EXPECTED_ERRORS, EXPECTED_MASK, IMAGE, MASKS, encode_mask

SIZE = EXPECTED_MASK.shape


@pytest.fixture
def mask_path(name, tmp_path):
    (tmp_path / "masks").mkdir()
    (path := tmp_path / "masks/mask.png").write_bytes(MASKS[name])
    return path


def assert_case_result(name, compute_actual, expected):
    if name in EXPECTED_ERRORS:
        with pytest.raises(UserError, match=EXPECTED_ERRORS[name]):
            compute_actual()
    else:
        np.testing.assert_array_equal(compute_actual(), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", MASKS)
def test_inpainter_matches_mask_table(name, inpainter):
    expected = inpainter(IMAGE, EXPECTED_MASK)
    assert_case_result(name, lambda: inpainter(IMAGE, mask_cases.to_array(name)), expected)


@pytest.mark.parametrize("name", MASKS)
def test_command_matches_mask_table(name, mask_path, tmp_path, monkeypatch):
    monkeypatch.setattr("inpaint_tf.commands.runner.load_inpainter", lambda *_: fake_inpaint)
    image_path, output_path = tmp_path / "image.png", tmp_path / "output.png"
    Image.fromarray(IMAGE).save(image_path)

    def run_inpaint():
        if error := run_command("inpaint", image=image_path, mask=mask_path, output=output_path):
            raise UserError(error)
        return read_rgb(output_path)

    assert_case_result(name, run_inpaint, fake_inpaint(IMAGE, EXPECTED_MASK))


@pytest.mark.parametrize("name", [name for name in MASKS if name not in mask_cases.AMBIGUOUS_ALPHA])
def test_mask_directory_matches_mask_table(name, mask_path, caplog):
    def generate_mask():
        try:
            return create_mask_generator(str(mask_path.parent))(random.Random(0), 96)
        except UserError as error:
            raise UserError(f"{caplog.text} {error}") from error  # a skipped file is logged

    assert_case_result(name, generate_mask, resize_mask(EXPECTED_MASK, 96, 96))


@pytest.mark.parametrize("value", [True, 7, -1, 0.001, 1.0, 70000, np.int8(-128), np.float16(3)])
def test_array_with_any_foreground_value_is_binarized(value):
    gray = EXPECTED_MASK * value
    for mask in (gray, np.dstack([gray] * 3), np.dstack([gray] * 4)):
        np.testing.assert_array_equal(prepare_mask(mask, *SIZE), EXPECTED_MASK)
        assert not prepare_mask(np.zeros_like(mask), *SIZE).any()
        assert prepare_mask(np.full_like(mask, value), *SIZE, allow_large_mask=True).all()


def test_array_with_nan_raises():
    with pytest.raises(UserError, match="NaN"):
        prepare_mask(np.where(EXPECTED_MASK, np.nan, 0), *SIZE)


@pytest.mark.parametrize("seed", range(8))
def test_blur_scaling_and_compression_change_only_edges(seed):
    rng = random.Random(seed)
    size = rng.choice([200, 300, 1300])
    levels = cv2.resize(generate_free_form_mask(rng, 256) * np.uint8(255), (size, size))
    blurred = cv2.GaussianBlur(levels, (0, 0), rng.uniform(0.3, size / 100))
    quality = rng.randint(30, 95)
    layer = np.dstack([np.full((size, size, 3), list(rng.randbytes(3)), np.uint8), blurred])
    for data in (
        encode_mask(blurred, "JPEG", quality=quality),
        encode_mask(layer, "WEBP", quality=quality, method=0),
    ):
        assert np.mean(read_mask(io.BytesIO(data)) != (levels > 127)) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("erased_fraction", [0, 0.3, 0.6, 0.8])
def test_sample_photo_as_mask_raises(erased_fraction):
    for path in SAMPLE_DIRECTORY.glob("*.jpg"):
        photo = read_rgb(path)
        height, width = photo.shape[:2]
        mask = mask_cases.erase_region(photo, np.s_[:, : round(erased_fraction * width)])
        with pytest.raises(UserError, match=r"looks like a photo|probably inverted"):
            prepare_mask(mask, height, width)
