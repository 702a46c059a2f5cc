"""`Inpainter`'s contract, over seeded random sizes, dtypes and masks."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from inpaint_core.hardware import KernelConfig
from inpaint_core.tensor_ops import to_float, to_uint8
from inpaint_tf import Inpainter, UserError
from inpaint_tf.model_loading import StoredModel
from tests.helpers import generate_line_mask, load_sample_images

pytestmark = pytest.mark.slow

SIZES = [(1, 1), (1, 300), (2, 2), (7, 900), (256, 256), (257, 31), (300, 420), (700, 650)]


def create_mask(height, width, region):
    mask = np.zeros((height, width), bool)
    mask[region] = True
    return mask


@pytest.mark.parametrize("seed", range(16))
def test_output_changes_only_masked_pixels_and_ignores_their_values(inpainter, seed):
    rng = np.random.default_rng(seed)
    size, dtype = SIZES[seed % len(SIZES)], rng.choice([np.uint8, np.uint16])
    shape = size + [(), (1,), (2,), (3,), (4,)][seed % 5]
    image, noise = rng.integers(np.iinfo(dtype).max, size=(2, *shape), dtype=dtype)
    mask, original = generate_line_mask(rng, *size), image.copy()

    output = inpainter(image, mask, allow_large_mask=True)

    assert (output.shape, output.dtype) == (image.shape, image.dtype)
    np.testing.assert_array_equal(image, original)
    np.testing.assert_array_equal(output[~mask], image[~mask])
    image[mask] = noise[mask]
    np.testing.assert_array_equal(inpainter(image, mask, allow_large_mask=True), output)


@pytest.mark.parametrize("size", [(40, 40), (3, 5000), (600, 500)])
def test_empty_mask_keeps_image_and_full_mask_ignores_it(inpainter, size):
    image = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    np.testing.assert_array_equal(inpainter(image, np.zeros(size)), image)
    full_mask = np.ones(size, bool)
    outputs = [inpainter(pixels, full_mask, allow_large_mask=True) for pixels in (image, ~image)]
    np.testing.assert_array_equal(*outputs)


def test_network_only_at_training_size_matches_generator():
    images, masks = load_sample_images(2, 256), np.zeros((2, 256, 256), bool)
    masks[0, 5:30, 200:230], masks[1, 100:220, 20:120] = True, True
    generator = StoredModel.read("pepsi").build_generator(KernelConfig())
    expected = to_uint8(generator(to_float(images), np.float32(masks[..., None]))).numpy()
    actual = Inpainter.load("pepsi", network_only=True)(images, masks)
    np.testing.assert_allclose(actual[masks], expected[masks], atol=1)


def test_equivalent_masks_give_same_output(inpainter):
    image, mask = load_sample_images(1, 64)[0], create_mask(64, 64, np.s_[16:32, 24:48])
    expected = inpainter(image, mask)
    for equivalent_mask in (
        mask.astype(int),
        mask * 0.5,
        mask[..., None],
        mask[..., None] * np.uint8([255, 0, 0]),
        mask[..., None] * np.uint8([0, 0, 0, 255]),
        mask.repeat(2, 0).repeat(2, 1),
        mask.tolist(),
    ):
        np.testing.assert_array_equal(inpainter(image, equivalent_mask), expected)
    np.testing.assert_array_equal(inpainter(image, ~mask, invert_mask=True), expected)


@pytest.mark.parametrize("size", [(24, 32), (3, 24), (24, 3)])
@pytest.mark.parametrize("batch_shape", [(), (1,), (3,)])
def test_single_mask_in_any_layout_is_broadcast(inpainter, batch_shape, size):
    images = np.random.default_rng(0).integers(256, size=(*batch_shape, *size, 3), dtype=np.uint8)
    mask = create_mask(*size, np.s_[1:2, :2]).astype(np.float32)
    expected = inpainter(images, mask)
    rgb_mask = np.dstack([mask] * 3)
    for layout in (mask[None], mask[None, None], mask[None, ..., None], rgb_mask, rgb_mask[None]):
        np.testing.assert_array_equal(inpainter(images, layout), expected, str(layout.shape))


def test_batch_with_one_mask_per_image_matches_single_calls(inpainter):
    images, mask = load_sample_images(2, 64), create_mask(64, 64, np.s_[20:40, 5:25])
    masks = np.stack([mask, mask.T])
    expected = list(map(inpainter, images, masks, strict=True))
    for layout in (masks, masks[:, None], masks[..., None]):
        np.testing.assert_array_equal(inpainter(images, layout), expected)


def test_dilate_expands_mask_by_radius(inpainter):
    images = load_sample_images(2, 64)
    outputs = inpainter(images, create_mask(64, 64, np.s_[20:40, 20:40]), dilate=3)
    changed_rows = np.flatnonzero((outputs != images).any((0, 2, 3)))
    assert (changed_rows[0], changed_rows[-1]) == (17, 42)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (np.zeros((8, 8, 3)), np.zeros((8, 8)), "uint8 or uint16, got float64"),
        (np.zeros((3, 8, 8), np.uint8), np.zeros((8, 8)), "1 to 4 channels"),
        (np.zeros((0, 8, 3), np.uint8), np.zeros((0, 8)), "`image` must have shape"),
        (np.zeros((20, 30), np.uint8), np.zeros((30, 20)), "mask is 20x30 and the image is 30x20"),
        (np.zeros((2, 8, 8, 3), np.uint8), np.zeros((3, 8, 8)), "one for each of the 2 images"),
        (np.broadcast_to(np.uint8(0), (13000, 13000)), np.zeros((1, 1)), "150 megapixels"),
    ],
)
def test_invalid_array_raises(inpainter, image, mask, message):
    with pytest.raises(UserError, match=message):
        inpainter(image, mask)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 2**31}, "`seed` must be an integer"),
        ({"dilate": np.nan}, "`dilate` must be finite"),
        ({"dilate": -3}, "`dilate` must be finite and >= 0, got -3"),
        ({"dilate": 1000}, "covers 100.0% of the image with `dilate=1000`"),
    ],
)
def test_invalid_option_raises(inpainter, options, message):
    with pytest.raises(UserError, match=message):
        inpainter(np.zeros((8, 8), np.uint8), np.eye(8), **options)


def test_pil_image_returns_oriented_pil_image_with_profile(inpainter, tmp_path):
    pixels, mask = load_sample_images(1, 64)[0][:48], create_mask(48, 64, np.s_[5:20, 40:60])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "a.png", exif=exif, icc_profile=b"profile")
    output = inpainter(Image.open(tmp_path / "a.png"), Image.fromarray(mask).convert("P"))
    np.testing.assert_array_equal(output, inpainter(pixels, mask))
    assert output.info["icc_profile"] == b"profile"
