"""Validation, masks and codecs in the signatures, around a fake pipeline that inverts the hole."""

import struct

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageCms

from inpaint_core.masks.preprocessing import finalize_mask
from inpaint_tf.serving.graph_masks import MAX_DILATE, dilate_mask
from inpaint_tf.serving.request_schema import SIGNATURE_INPUTS, RequestLimits
from inpaint_tf.serving.signatures import SignatureBuilder
from tests.image_io import orientation_cases
from tests.image_io.round_trip import (
    MASK,
    PIXELS,
    compute_mean_error,
    create_exif,
    decode_with_pillow,
    encode_image,
    encode_png,
    open_bytes,
    serialize_chunk,
)
from tests.masks import mask_cases
from tests.serving.sessions import (
    build_encoded_request,
    build_options_request,
    build_pixel_request,
    serve_export,
)

pytestmark = pytest.mark.slow

LIMITS = RequestLimits(max_request_images=4, max_request_megapixels=1)
PNG, JPEG, MASK_PNG = encode_image("PNG"), encode_image("JPEG"), encode_image("PNG", MASK)
RGBA = np.dstack([PIXELS, np.broadcast_to(np.linspace(0, 255, 96, dtype=np.uint8), MASK.shape)])
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def invert_hole(pixels, mask, *_):
    is_color = np.arange(pixels.shape[-1]) < 3
    return tf.where(mask[..., None] & is_color, 255 - pixels, pixels)


def create_blank_png(height, width):
    return encode_image("PNG", np.zeros((height, width), np.uint8))


def declare_size(height, width):
    """Returns a PNG that cannot be decoded, so that only its header can cause a clear refusal."""
    return PNG[:16] + struct.pack(">II", width, height) + PNG[24:]


def decode_output(response):
    [data] = response["output_bytes"]
    return decode_with_pillow(data)


@pytest.fixture(scope="module")
def send_requests(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    signatures = SignatureBuilder(invert_hole, LIMITS, allow_large_mask=False).build_signatures(
        SIGNATURE_INPUTS
    )
    tf.saved_model.save(tf.Module(), str(directory), signatures)
    with serve_export(directory) as send:
        yield send


@pytest.mark.parametrize("name", orientation_cases.CASES)
def test_encoded_applies_orientation_table(send_requests, name):
    expected = orientation_cases.get_displayed_pixels(name)
    image, mask = orientation_cases.CASES[name][0], create_blank_png(*expected.shape[:2])
    [response] = send_requests(build_encoded_request([image], [mask]))
    np.testing.assert_array_equal(decode_output(response), expected)


def test_encoded_applies_mask_orientation(send_requests):
    mask = encode_image("PNG", np.rot90(MASK), exif=create_exif(6))
    [response] = send_requests(build_encoded_request([PNG], [mask]))
    np.testing.assert_array_equal(decode_output(response), invert_hole(PIXELS, MASK))


@pytest.mark.parametrize("name", mask_cases.MASKS)
def test_signatures_follow_mask_table(send_requests, name):
    requests = [build_encoded_request([PNG], [mask_cases.MASKS[name]])]
    if (array := mask_cases.to_array(name)).ndim == 2:
        requests.append(build_pixel_request([PIXELS], array[None, ..., None]))
    for response in send_requests(*requests):
        if name in mask_cases.EXPECTED_ERRORS:
            assert mask_cases.EXPECTED_ERRORS[name] in response
        else:
            actual = response["output"][0] if "output" in response else decode_output(response)
            np.testing.assert_array_equal(
                actual, invert_hole(PIXELS, mask_cases.WHITE_ON_BLACK > 0)
            )


@pytest.mark.parametrize("radius", [0, 1, 2, 3, 7, 16, 41, MAX_DILATE])
def test_dilate_mask_matches_numpy(radius):
    rng = np.random.default_rng(radius)
    mask = np.zeros(rng.integers(1, 4 * radius + 9, 2), bool)
    mask.flat[rng.integers(mask.size, size=3)] = True
    expected = finalize_mask(mask, radius, allow_large_mask=True)
    np.testing.assert_array_equal(dilate_mask(tf.constant(mask), tf.constant(radius)), expected)


def test_dilation_signatures_dilate_each_mask(send_requests):
    masks = np.uint8([MASK] * 2)[..., None]
    inputs = {
        "image": [PIXELS] * 2,
        "mask": masks,
        "avoid": masks,
        "seed": [0, 0],
        "dilate": [0, 5],
    }
    pixel_response, encoded_response = send_requests(
        ("with_dilation", inputs), build_options_request(PNG, MASK_PNG, dilate=5)
    )
    expected = [invert_hole(PIXELS, finalize_mask(MASK, radius, False)) for radius in (0, 5)]
    np.testing.assert_array_equal(pixel_response["output"], expected)
    np.testing.assert_array_equal(decode_output(encoded_response), expected[1])


@pytest.mark.parametrize("padding_size", [0, 1, 140_000])  # the last spans three segments or blocks
@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_encoded_keeps_icc_profile(send_requests, format, padding_size):
    profile = SRGB_PROFILE + np.random.default_rng(0).bytes(padding_size)
    image = encode_image(format, icc_profile=profile)
    responses = send_requests(
        *(build_options_request(image, MASK_PNG, jpeg_quality=quality) for quality in (0, 95))
    )
    outputs = [open_bytes(response["output_bytes"][0]) for response in responses]
    assert [output.format for output in outputs] == ["PNG", "JPEG"]
    assert all(output.info["icc_profile"] == profile for output in outputs)
    assert compute_mean_error(*map(np.asarray, outputs)) < 6


def test_encoded_keeps_png_gamma_and_drops_grayscale_profile(send_requests):
    profile = SRGB_PROFILE[:16] + b"GRAY" + SRGB_PROFILE[20:]
    chunks = {b"gAMA": struct.pack(">I", 55_000)}
    image = encode_png(chunks, image=PIXELS[..., 0], icc_profile=profile)
    [response] = send_requests(build_encoded_request([image], [MASK_PNG]))
    assert open_bytes(response["output_bytes"][0]).info == {"gamma": 0.55}


@pytest.mark.parametrize(
    ("image", "is_dpi", "density"),
    [
        (PNG, False, (1, 1)),
        (JPEG, False, (1, 1)),
        (encode_image("PNG", dpi=(72, 144)), True, (72, 144)),
        (encode_image("JPEG", np.rot90(PIXELS), dpi=(96, 48), exif=create_exif(6)), True, (48, 96)),
        (
            PNG[:33] + serialize_chunk(b"pHYs", struct.pack(">IIB", 2, 1, 0)) + PNG[33:],
            False,
            (2, 1),
        ),
    ],
    ids=["plain PNG", "plain JPEG", "PNG with DPI", "rotated JPEG", "aspect ratio"],
)
def test_encoded_keeps_resolution_and_adds_none(send_requests, image, is_dpi, density):
    responses = send_requests(
        *(build_options_request(image, MASK_PNG, jpeg_quality=quality) for quality in (0, 90))
    )
    png_info, jpeg_info = (open_bytes(response["output_bytes"][0]).info for response in responses)
    assert (jpeg_info["jfif_unit"], jpeg_info["jfif_density"]) == (is_dpi, density)
    assert png_info.get("dpi" if is_dpi else "aspect", (1, 1)) == pytest.approx(density, abs=0.02)
    assert ("dpi" in png_info) == is_dpi


def test_encoded_keeps_transparency_and_adds_none(send_requests):
    palette = Image.fromarray(PIXELS).quantize(4)
    images = [
        encode_image("PNG", RGBA),
        encode_image("PNG", palette),
        encode_image("PNG", palette, transparency=1),
    ]
    [response] = send_requests(build_encoded_request(images, [create_blank_png(64, 96)] * 3))
    outputs = response["output_bytes"]
    for image, mode, output in zip(images, ("RGBA", "RGB", "RGBA"), outputs, strict=True):
        np.testing.assert_array_equal(decode_with_pillow(output), open_bytes(image).convert(mode))


def test_requests_at_the_limits_succeed(send_requests):
    square, row = create_blank_png(500, 500), create_blank_png(1, 65_500)
    full, empty, longest = send_requests(
        build_encoded_request([square] * 4, [square] * 4),
        build_encoded_request([], []),
        build_options_request(row, row, jpeg_quality=90),
    )
    assert (len(full["output_bytes"]), len(empty["output_bytes"])) == (4, 0)
    assert decode_output(longest).shape == (1, 65_500, 3)


def create_bad_requests():
    """Returns each request by a part of its error message."""

    def replace_image(data):
        return build_encoded_request([PNG, PNG, data], [MASK_PNG] * 3)

    def replace_mask(data):
        return build_encoded_request([PNG] * 2, [MASK_PNG, data])

    images, masks = np.stack([PIXELS] * 2), np.uint8([MASK, ~MASK])[..., None]
    large_images = np.zeros((2, 1000, 501, 3), np.uint8)
    short_mask = encode_image("PNG", MASK[:9])
    return [
        ("image_bytes[2]: it is not a PNG or a JPEG", replace_image(b"hello")),
        ("image_bytes[2]: the file is incomplete", replace_image(PNG[:200])),
        ("image_bytes[2]: the file is incomplete", replace_image(JPEG[:100])),
        ("image_bytes[2]: the file is incomplete", replace_image(JPEG[:-20])),
        (
            "image_bytes[2]: an image must have from 1 to 1,000,000 pixels",
            replace_image(declare_size(70_000, 70_000)),
        ),
        ("mask_bytes[1]: it is not a PNG or a JPEG", replace_mask(b"")),
        ("mask_bytes[1]: The mask looks like a photo", replace_mask(PNG)),
        ("mask_bytes[1]: an image must have", replace_mask(declare_size(2000, 2000))),
        (
            "mask_bytes[1]: the height and width must be the image's [64 96], got [9 96]",
            replace_mask(short_mask),
        ),
        ("mask[1]: The mask covers over 75%", build_pixel_request(images, masks)),
        ("mask[0]: the height and width", build_pixel_request(images, masks[:, :1])),
        ("image: an image must have from 1", build_pixel_request(images[:, :0], masks[:, :0])),
        (
            "mask_bytes must have one element for each of the 2 images, got 1",
            build_encoded_request([PNG] * 2, [MASK_PNG]),
        ),
        ("<= 4 images (max_request_images), got 5", build_encoded_request([b""] * 5, [b""] * 5)),
        (
            "<= 1,000,000 pixels in total (max_request_megapixels), got 1002000",
            build_encoded_request([declare_size(1000, 501)] * 2, [b""] * 2),
        ),
        ("pixels in total", build_pixel_request(large_images, masks)),
        ("avoid_bytes[0]: the height and width", build_options_request(PNG, MASK_PNG, short_mask)),
        ("avoid_bytes[0]: it is not", build_options_request(PNG, MASK_PNG, b"hello")),
        (
            "jpeg_quality[0] must be from 0 to 100, got 101",
            build_options_request(PNG, MASK_PNG, jpeg_quality=101),
        ),
        (
            "dilate[0] must be from 0 to 255, got -3",
            build_options_request(PNG, MASK_PNG, dilate=-3),
        ),
        ("mask_bytes[0]: The mask covers over", build_options_request(PNG, MASK_PNG, dilate=200)),
        (
            "image_bytes[0]: a JPEG has no transparency",
            build_options_request(encode_image("PNG", RGBA), MASK_PNG, jpeg_quality=90),
        ),
        (
            "image_bytes[0]: a JPEG's height and width must be <= 65500, got [1 65501]",
            build_options_request(declare_size(1, 65_501), MASK_PNG, jpeg_quality=90),
        ),
    ]


@pytest.mark.parametrize(
    ("message", "bad_request"), create_bad_requests(), ids=lambda v: v if isinstance(v, str) else ""
)
def test_bad_request_is_invalid_argument_with_cause(send_requests, message, bad_request):
    [response] = send_requests(bad_request)
    # Assert escapes quotes.
    assert message in response.replace("\\'", "'")
