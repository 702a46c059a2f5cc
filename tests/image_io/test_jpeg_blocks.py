"""From JPEG to JPEG, only the MCUs that the mask touches are re-encoded."""

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from inpaint_core.image_io.decoding import apply_orientation
from inpaint_core.image_io.jpeg import segments
from tests.helpers import load_sample_images
from tests.image_io.round_trip import (
    compute_mean_error,
    create_exif,
    edit_file,
    encode_image,
    open_bytes,
    read_file,
)

IMAGE = load_sample_images(1, 128)[0, :75, :109]  # the last MCUs are partial in any subsampling
MCU_SIZES = {"444": (8, 8), "422": (8, 16), "420": (16, 16), "440": (16, 8), "411": (8, 32)}


def declare_gray_sampling(data):
    """Some encoders give a grayscale image 2x2 sampling, which does not change its scan."""
    return data.replace(b"\x01\x01\x11\x00\xff", b"\x01\x01\x22\x00\xff", 1)


def encode_420(**options):
    return encode_image("JPEG", IMAGE, quality=90, **options)


SOURCES = {  # each file and its MCU's height and width
    **{
        name: (imagecodecs.jpeg_encode(IMAGE, 90, subsampling=name), size)
        for name, size in MCU_SIZES.items()
    },
    "progressive": (encode_420(progressive=True), (16, 16)),
    "optimized": (encode_420(optimize=True), (16, 16)),
    "restart markers": (encode_420(restart_marker_blocks=3), (16, 16)),
    "no end marker": (encode_420()[:-2], (16, 16)),
    "RGB": (encode_420(keep_rgb=True), (8, 8)),
    "grayscale": (encode_image("JPEG", IMAGE[..., 1], quality=90), (8, 8)),
    "grayscale 2x2": (declare_gray_sampling(encode_image("JPEG", IMAGE[..., 1])), (16, 16)),
}


def extract_blocks(data, top, left, size):
    """Returns a canonical encoding of a region's DCT coefficients. A size of 0 is all the rest."""
    return imagecodecs.jpeg_transcode(data, crop=(top, left, *size), copy="none")


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("seed", range(2))
def test_edit_changes_exactly_the_touched_mcus(name, seed):
    source, (mcu_height, mcu_width) = SOURCES[name]
    mask = np.random.default_rng(seed).random(IMAGE.shape[:2]) < 0.002
    mask[-1, -1] = seed
    mask = cv2.dilate(np.uint8(mask), np.ones((3, 3))).view(bool)
    output = edit_file(source, mask=mask)
    for top in range(0, mask.shape[0], mcu_height):
        for left in range(0, mask.shape[1], mcu_width):
            tile = mask[top : top + mcu_height, left : left + mcu_width]
            before, after = (
                extract_blocks(data, top, left, tile.shape) for data in (source, output)
            )
            assert (before != after) == tile.any(), (top, left)


@pytest.mark.parametrize("name", SOURCES)
def test_replaced_mcus_decode_to_new_pixels(name):
    image_file = read_file(SOURCES[name][0])
    pixels = image_file.pixels[::-1, ::-1]
    output = read_file(image_file.replace_pixels(pixels).encode("JPEG"))
    assert compute_mean_error(output.pixels, pixels) < 4


@pytest.mark.parametrize("name", SOURCES)
def test_unedited_image_decodes_identically(name):
    image_file = read_file(SOURCES[name][0])
    output = image_file.replace_pixels(image_file.pixels.copy()).encode("JPEG")
    np.testing.assert_array_equal(read_file(output).pixels, image_file.pixels)


@pytest.mark.parametrize("subsampling", MCU_SIZES)
def test_touched_mcus_are_independent_of_removed_object(subsampling):
    """The two sources differ only in MCUs that the mask touches, including at the image's edge."""
    with_object, mask = IMAGE.copy(), np.zeros(IMAGE.shape[:2], bool)
    mask[35:, 70:] = True
    with_object[mask] = 255, 0, 0
    sources = [
        read_file(imagecodecs.jpeg_encode(pixels, 90, subsampling=subsampling))
        for pixels in (IMAGE, with_object)
    ]
    outputs = (source.replace_pixels(sources[0].pixels, mask).encode("JPEG") for source in sources)
    first, second = (extract_blocks(output, 32, 64, (0, 0)) for output in outputs)
    assert first == second


@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotated_source_keeps_pixels_away_from_mask(orientation):
    source = encode_420(exif=create_exif(orientation))
    stored_mask, is_far = np.zeros((2, *IMAGE.shape[:2]), bool)
    stored_mask[4:12, 4:28] = is_far[17:] = is_far[:, 33:] = True
    mask, is_far = (apply_orientation(array, orientation) for array in (stored_mask, is_far))
    before, after = read_file(source).pixels, read_file(edit_file(source, mask=mask)).pixels
    np.testing.assert_array_equal(after[is_far], before[is_far])
    assert compute_mean_error(after[mask], before[mask]) > 100


def test_successive_edits_accumulate():
    image_file = read_file(SOURCES["444"][0])
    for region in np.s_[:8, :8], np.s_[40:48, 40:48]:
        pixels = image_file.pixels.copy()
        pixels[region] = 255
        image_file = image_file.replace_pixels(pixels)
    np.testing.assert_array_equal(read_file(image_file.encode("JPEG")).pixels, pixels)


def test_progressive_source_stays_progressive():
    output = edit_file(SOURCES["progressive"][0], mask=np.s_[:8, :8])
    assert open_bytes(output).info["progressive"]


def test_16_bit_quantization_tables_are_applied():
    (jfif, _, *header), scan_data = segments.split_stream(SOURCES["grayscale"][0])
    table = segments.Segment(0xDB, b"\x10" + np.full(64, 400, ">u2").tobytes())
    image_file = read_file(segments.join_stream([jfif, table, *header], scan_data))
    pixels = np.full_like(image_file.pixels, 228)  # a DC coefficient of two steps
    output = read_file(image_file.replace_pixels(pixels).encode("JPEG"))
    np.testing.assert_allclose(output.pixels, pixels, atol=20)


@pytest.mark.parametrize(
    "source",
    [
        encode_image("JPEG", Image.fromarray(IMAGE).convert("CMYK"), quality=95),
        imagecodecs.jpeg_encode(np.zeros((16, 33_000, 3), np.uint8), subsampling="440"),
    ],
    ids=["CMYK", "row too long to transcode"],
)
def test_source_whose_blocks_cannot_be_copied_is_encoded_whole(source):
    expected = read_file(source).pixels.copy()
    expected[:8, :8] ^= 128
    assert compute_mean_error(read_file(edit_file(source, mask=np.s_[:8, :8])).pixels, expected) < 3
