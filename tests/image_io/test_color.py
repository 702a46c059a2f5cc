"""An output describes the same color space as its source."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from inpaint_core.errors import UserError
from tests.image_io.round_trip import (
    MASK,
    PIXELS,
    edit_file,
    encode_image,
    encode_png,
    encode_tiff,
    open_bytes,
)

DISPLAY_P3, BT2100_HLG = (12, 13), (9, 18)


def encode_with_cicp(format, cicp):
    primaries, transfer = cicp
    if format == "PNG":
        return encode_png({b"cICP": bytes([*cicp, 0, 1])})
    if format == "HEIF":
        return encode_image(format, color_primaries=primaries, transfer_characteristics=transfer)
    return imagecodecs.avif_encode(PIXELS, 80, speed=10, primaries=primaries, transfer=transfer)


def read_cicp(data, format):
    if format == "PNG":
        return tuple(data.partition(b"cICP")[2][:2])
    return struct.unpack(">HH", data.partition(b"colrnclx")[2][:4])


def convert_to_srgb(data, color=None):
    """Applies the file's ICC profile to `color`, or by default to its pixels."""
    image = open_bytes(data)
    profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    image = Image.new("RGB", (1, 1), color) if color else image
    return np.asarray(ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB"), int)


@pytest.mark.parametrize("cicp", [DISPLAY_P3, BT2100_HLG])
@pytest.mark.parametrize("source_format", ["PNG", "HEIF", "AVIF"])
@pytest.mark.parametrize("format", ["PNG", "HEIF", "AVIF"])
def test_cicp_is_kept(source_format, format, cicp):
    assert read_cicp(edit_file(encode_with_cicp(source_format, cicp), format), format) == cicp


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP"])
def test_display_p3_becomes_icc_profile(format):
    actual = convert_to_srgb(edit_file(encode_with_cicp("PNG", DISPLAY_P3), format), (200, 100, 50))
    np.testing.assert_allclose(actual[0, 0], (215, 93, 31), atol=1)  # from CSS's matrices


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP", "BMP"])
def test_hdr_in_format_without_cicp_raises(format):
    with pytest.raises(UserError, match="HDR color space"):
        edit_file(encode_with_cicp("PNG", BT2100_HLG), format)


def test_png_gamma_is_kept():
    source = encode_png({b"gAMA": struct.pack(">I", 100_000)})
    assert open_bytes(edit_file(source)).info == {"gamma": 1}
    np.testing.assert_allclose(convert_to_srgb(edit_file(source, "TIFF"), (55,) * 3), 128, atol=1)


@pytest.mark.parametrize(("format", "space"), [("PNG", b"GRAY"), ("WEBP", b"RGB ")])
def test_grayscale_profile_matches_output_channels(format, space):
    source = encode_tiff(PIXELS[..., 1], iccprofile=imagecodecs.cms_profile("gray", gamma=1.5))
    output = edit_file(source, format)
    assert open_bytes(output).info["icc_profile"][16:20] == space
    actual, expected = convert_to_srgb(output), convert_to_srgb(source)
    np.testing.assert_allclose(actual[~MASK], expected[~MASK], atol=1)
