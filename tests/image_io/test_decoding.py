"""Reading: orientation, sample formats, and the reason given for an unreadable file."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import NamedBytes, convert_to_array, is_image_name, read_rgb
from inpaint_core.image_io.formats import READABLE_FORMATS
from inpaint_core.image_io.image_file import ImageFile
from tests.image_io import orientation_cases
from tests.image_io.round_trip import (
    PIXELS,
    compute_mean_error,
    create_exif,
    decode_with_pillow,
    encode_image,
    encode_tiff,
    open_bytes,
    read_file,
    serialize_chunk,
)

PIXELS_16 = PIXELS * np.uint16(257)
ALPHA_16 = np.full(PIXELS.shape[:2], 65535 // 5, np.uint16)
TIFF_LAYOUTS = {  # the stored samples, tifffile's options and the expected pixels
    "lzw": (PIXELS_16, {"compression": "lzw"}, PIXELS_16),
    "big-endian": (PIXELS_16, {"byteorder": ">"}, PIXELS_16),
    "big-endian gray": (PIXELS_16[..., 0], {"byteorder": ">"}, PIXELS_16[..., :1]),
    "BigTIFF": (PIXELS_16, {"bigtiff": True}, PIXELS_16),
    "planar": (np.moveaxis(PIXELS_16, -1, 0), {"planarconfig": "separate"}, PIXELS_16),
    "white is zero": (~PIXELS_16[..., 0], {"photometric": "miniswhite"}, PIXELS_16[..., :1]),
    "extra sample": (
        np.dstack([PIXELS_16, ALPHA_16]),
        {"extrasamples": ["unspecified"]},
        PIXELS_16,
    ),
    "premultiplied": (
        np.dstack([PIXELS_16 // 5, ALPHA_16]),
        {"extrasamples": ["assocalpha"]},
        np.dstack([PIXELS_16 // 5 * 5, ALPHA_16]),
    ),
}
JPEG_VARIANTS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", orientation_cases.CASES)
def test_read_applies_orientation_table(name):
    data, _ = orientation_cases.CASES[name]
    expected = orientation_cases.get_displayed_pixels(name)
    np.testing.assert_array_equal(read_file(data).pixels, expected)
    np.testing.assert_array_equal(read_rgb(io.BytesIO(data)), expected)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_read_ignores_xmp_orientation(format):
    packet = orientation_cases.XMP
    options = {"tiffinfo": {ExifTags.Base.XMLPacket: packet}, "xmp": packet, "lossless": True}
    np.testing.assert_array_equal(read_file(encode_image(format, **options)).pixels, PIXELS)


@pytest.mark.parametrize("name", TIFF_LAYOUTS)
def test_read_16_bit_tiff_normalizes_layout(name):
    stored, options, expected = TIFF_LAYOUTS[name]
    data = encode_tiff(stored, **({"photometric": "rgb"} if stored.ndim == 3 else {}), **options)
    np.testing.assert_array_equal(read_file(data).pixels, expected, strict=True)


@pytest.mark.parametrize("bit_depth", [2, 4, 8, 16])
def test_read_png_converts_color_key_to_alpha(bit_depth):
    row = b"\0" + b"\xff" * (3 * bit_depth) + b"\x55" * (9 * bit_depth)
    pixels = read_file(
        b"\x89PNG\r\n\x1a\n"
        + serialize_chunk(b"IHDR", struct.pack(">IIB4x", 96, 64, bit_depth))
        + serialize_chunk(b"tRNS", struct.pack(">H", 2**bit_depth - 1))
        + serialize_chunk(b"IDAT", zlib.compress(row * 64))
        + serialize_chunk(b"IEND", b"")
    ).pixels
    maximum = np.iinfo(pixels.dtype).max
    assert pixels[0].tolist() == [[maximum, 0]] * 24 + [[maximum // 3, maximum]] * 72


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "I;16"])
def test_convert_to_array_matches_reading_the_file(mode):
    image = Image.fromarray(PIXELS_16[..., 0] if mode == "I;16" else PIXELS).convert(mode)
    color_key = {} if mode == "LA" else {"transparency": image.getpixel((0, 0))}
    data = encode_image("PNG", image, exif=create_exif(6), **color_key)
    pixels = convert_to_array(open_bytes(data))
    assert pixels.shape == (96, 64, 4 if mode in ("P", "RGB") else 2)
    np.testing.assert_array_equal(pixels, read_file(data).pixels, strict=True)


@pytest.mark.parametrize("options", JPEG_VARIANTS)
def test_read_jpeg_without_end_marker_succeeds(options):
    data = encode_image("JPEG", **options)
    np.testing.assert_array_equal(read_file(data[:-2]).pixels, decode_with_pillow(data))
    assert read_rgb(io.BytesIO(data[:-2]), shortest_side=16).shape == (16, 24, 3)


@pytest.mark.parametrize("options", JPEG_VARIANTS)
def test_read_jpeg_truncated_in_last_scan_raises(options):
    data = encode_image("JPEG", **options)
    for missing_count in range(3, 200):
        with pytest.raises(UserError, match="the file is incomplete"):
            read_file(data[:-missing_count])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", [*READABLE_FORMATS, "16-bit PNG", "16-bit TIFF", "LZW TIFF"])
def test_read_truncated_file_reports_incomplete(format):
    data = {
        "16-bit PNG": imagecodecs.png_encode(PIXELS_16),
        "16-bit TIFF": encode_tiff(PIXELS_16, compression="zlib"),
        "LZW TIFF": encode_image("TIFF", compression="tiff_lzw"),
    }.get(format) or encode_image(format)
    for size in (20, 40, 100, len(data) // 2, len(data) - 200):
        with pytest.raises(UserError, match=r"^Cannot read input: the file is incomplete"):
            read_file(data[:size])


@pytest.mark.parametrize("format", ["TIFF", "AVIF", "HEIF", "PNG", "WEBP"])
def test_read_multiple_frames_raises(format):
    data = encode_image(format, save_all=True, append_images=[Image.fromarray(~PIXELS)])
    with pytest.raises(UserError, match="several frames or pages"):
        read_file(data)


@pytest.mark.parametrize("bit_depth", [10, 12])
def test_read_high_bit_depth_avif_scales_to_16_bits(bit_depth):
    data = imagecodecs.avif_encode(PIXELS_16 >> (16 - bit_depth), 100, bitspersample=bit_depth)
    np.testing.assert_allclose(read_file(data).pixels, PIXELS_16, atol=2 ** (16 - bit_depth))


@pytest.mark.slow
def test_read_48_megapixel_avif_succeeds():
    data = encode_image("AVIF", np.zeros((6000, 8000), np.uint8), speed=10)
    assert read_file(data).pixels.shape == (6000, 8000, 1)


def test_read_mpo_returns_primary_image():
    image_file = read_file(encode_image("MPO", append_images=[Image.fromarray(~PIXELS)]))
    assert image_file.format == "JPEG"
    assert compute_mean_error(image_file.pixels, PIXELS) < 8
    assert is_image_name("a.MPO") and is_image_name("a.jpe")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side_length", [12_500, 60_000])
def test_read_oversized_header_raises(side_length):
    data = encode_image("PNG")
    header = serialize_chunk(b"IHDR", struct.pack(">II", side_length, side_length) + data[24:29])
    with pytest.raises(UserError, match="over the limit of 150 megapixels"):
        read_file(data[:8] + header + data[33:])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "it is empty"),
        (b"hello", "it is not a JPEG"),
        (encode_image("GIF"), "GIF is not supported"),
        (encode_tiff(PIXELS, subfiletype=1), "camera raw file"),
        (encode_image("TIFF", Image.new("F", (96, 64))), "8 or 16 unsigned bits"),
        (encode_tiff(PIXELS[..., 0].astype(np.int16)), "8 or 16 unsigned bits"),
        (encode_tiff(np.float32(PIXELS), photometric="rgb"), "3 channels of 32-bit floating point"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_unsupported_file_names_reason(data, reason):
    with pytest.raises(UserError, match=f"^Cannot read upload.png: .*{reason}"):
        ImageFile.read(NamedBytes(data, "upload.png"))


def test_read_missing_file_names_path(tmp_path):
    with pytest.raises(UserError, match=r"missing\.jpg: No such file"):
        ImageFile.read(tmp_path / "missing.jpg")
