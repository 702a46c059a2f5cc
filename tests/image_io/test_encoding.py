"""Writing: outside the mask, an output looks like its source in every format."""

import io

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import convert_to_rgb8, read_rgb
from inpaint_core.image_io.formats import MAX_SIDE_LENGTHS, READABLE_FORMATS
from inpaint_core.image_io.image_file import ImageFile
from tests.helpers import load_sample_images
from tests.image_io.round_trip import (
    MASK,
    PIXELS,
    compute_mean_error,
    create_exif,
    decode_with_pillow,
    edit_file,
    encode_image,
    open_bytes,
    read_file,
)

NOISE = np.random.default_rng(0).integers(256, size=PIXELS.shape, dtype=np.uint8)
COLOR_STRIPES = np.tile(np.uint8([[[255, 0, 0], [0, 0, 255]]]), (64, 48, 1))


def replace_pixels(pixels):
    return read_file(encode_image("PNG")).replace_pixels(pixels)


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, mode) for format in ("PNG", "TIFF") for mode in ("L", "LA", "RGB", "RGBA")]
    + [("WEBP", "RGB"), ("WEBP", "RGBA"), ("BMP", "L"), ("BMP", "RGB")],
)
def test_lossless_format_keeps_mode_and_pixels(format, mode):
    image = Image.fromarray(np.dstack([PIXELS, NOISE[..., 0]])).convert(mode)
    actual = decode_with_pillow(edit_file(encode_image(format, image, lossless=True, exact=True)))
    expected = np.array(image)
    expected[MASK] ^= 128
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("format", ["JPEG", "AVIF", "HEIF"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_lossy_format_changes_little_outside_mask(format, mode):
    source = encode_image(format, Image.fromarray(PIXELS).convert(mode), quality=90)
    before, after = decode_with_pillow(source), decode_with_pillow(edit_file(source))
    assert compute_mean_error(after[~MASK], before[~MASK]) < 3
    assert compute_mean_error(after[MASK], before[MASK]) > 100


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_16_bit_image_keeps_16_bits(format, channel_count):
    pixels = np.random.default_rng(0).integers(2**16, size=(64, 96, channel_count), dtype=np.uint16)
    output = edit_file(replace_pixels(pixels).encode(format))
    is_tiff = format == "TIFF"
    actual = tifffile.imread(io.BytesIO(output)) if is_tiff else imagecodecs.png_decode(output)
    np.testing.assert_array_equal(np.atleast_3d(actual)[~MASK], pixels[~MASK], strict=True)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_10_bit_heic_keeps_10_bits(mode):
    pixels = np.dstack([PIXELS, PIXELS[..., 0]])[..., : len(mode)] * np.uint16(257)
    pillow_heif.encode(f"{mode};16", (96, 64), pixels.tobytes(), source := io.BytesIO(), quality=95)
    output = edit_file(source.getvalue())
    assert open_bytes(output).info["bit_depth"] == 10
    assert compute_mean_error(read_file(output).pixels[~MASK], pixels[~MASK]) < 4 * 257


@pytest.mark.parametrize("format", ["AVIF", "HEIF"])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_avif_and_heic_keep_chroma_subsampling(format, subsampling):
    pixels = COLOR_STRIPES if subsampling == "4:4:4" else PIXELS
    source = encode_image(format, pixels, quality=95, subsampling=subsampling)
    output = edit_file(source)
    if format == "AVIF":
        actual = imagecodecs.avif_info(output)["pixelformat"].name.removeprefix("YUV")
    else:
        actual = str(open_bytes(output).info["chroma"])
    assert actual == subsampling.replace(":", "")
    assert compute_mean_error(decode_with_pillow(output)[40:], decode_with_pillow(source)[40:]) < 4


@pytest.mark.parametrize("format", ["JPEG", "AVIF", "HEIF"])
def test_lossy_output_of_png_has_full_chroma_resolution(format):
    output = replace_pixels(COLOR_STRIPES).encode(format)
    assert compute_mean_error(decode_with_pillow(output), COLOR_STRIPES) < 4


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_tiff_is_compressed_if_source_is(compression):
    pixels = np.full((700, 600, 3), 240, np.uint8)  # more than one strip
    pixels[-64:, :96] = PIXELS
    source = encode_image("TIFF", pixels, compression=compression)
    output = read_file(source).encode("TIFF")
    assert len(output) < 1.2 * len(source)
    assert (len(output) > pixels.nbytes) == (compression == "raw")
    np.testing.assert_array_equal(tifffile.imread(io.BytesIO(output)), pixels)
    np.testing.assert_array_equal(decode_with_pillow(output), pixels)


@pytest.mark.parametrize(
    ("mode", "format"), [("P", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("1", "BMP")]
)
def test_converted_mode_keeps_colors(mode, format):
    source = encode_image(format, Image.fromarray(PIXELS).convert(mode), icc_profile=b"invalid")
    before, after = (
        np.asarray(open_bytes(data).convert("RGB")) for data in (source, edit_file(source, "PNG"))
    )
    np.testing.assert_array_equal(after[~MASK], before[~MASK])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "format",
    [
        *("JPEG", "PNG", "TIFF", "WEBP"),
        *(pytest.param(format, marks=pytest.mark.slow) for format in ("AVIF", "HEIF")),
    ],
)
def test_edit_applies_in_display_orientation(format, orientation):
    options = {"quality": 98, "subsampling": 0} if format == "JPEG" else {"lossless": True}
    source = encode_image(format, exif=create_exif(orientation), **options)
    displayed = decode_with_pillow(source)
    mask = np.zeros(displayed.shape[:2], bool)
    mask[:32, :16] = True
    errors = np.abs(decode_with_pillow(edit_file(source, mask=mask)).astype(int) - displayed)
    assert errors[~mask].mean() < 2
    assert errors[mask].mean() > 100
    np.testing.assert_array_equal(read_rgb(io.BytesIO(source)), displayed)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("options", [{"subsampling": 1}, {"subsampling": 2}, {"keep_rgb": True}])
def test_padded_jpeg_keeps_tables_sampling_and_scan_mode(options, progressive):
    source = encode_image("JPEG", quality=61, progressive=progressive, **options)
    output = read_file(source).pad_image(0, 0, 16, 0).encode("JPEG")
    before, after = open_bytes(source), open_bytes(output)
    assert after.info.get("progressive", False) == progressive
    for old_layer, new_layer in zip(before.layer, after.layer, strict=True):
        assert new_layer[:3] == old_layer[:3]
        assert after.quantization[new_layer[3]] == before.quantization[old_layer[3]]
    assert compute_mean_error(np.asarray(after)[:, :96], np.asarray(before)) < 2


@pytest.mark.parametrize("sampling", ["444", "440", "411"])
def test_padded_jpeg_loses_no_chroma(sampling):
    source = imagecodecs.jpeg_encode(cv2.blur(NOISE, (2, 2)), subsampling=sampling)
    output = decode_with_pillow(read_file(source).pad_image(0, 0, 0, 16).encode("JPEG"))
    assert compute_mean_error(output[:64], decode_with_pillow(source)) < 1


def test_progressive_jpeg_over_two_bytes_per_pixel_is_written():
    baseline = encode_image("JPEG", np.tile(NOISE, (4, 4, 1)), quality=100, subsampling=0)
    image_file = read_file(imagecodecs.jpeg_transcode(baseline, progressive=True))
    output = image_file.pad_image(0, 0, 8, 0).encode("JPEG")
    assert len(output) > 2 * 256 * 392
    assert compute_mean_error(decode_with_pillow(output)[:, :384], image_file.pixels) < 1


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_lossy_webp_keeps_approximate_size(quality):
    source = encode_image("WEBP", load_sample_images(1, 384)[0, :256], quality=quality)
    output = edit_file(source, mask=np.kron(MASK, np.ones((4, 4), bool)))
    assert 0.9 < len(output) / len(source) < 1.3
    assert compute_mean_error(*(decode_with_pillow(data)[144:] for data in (output, source))) < 3


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_transparency_in_opaque_format_raises(format):
    with pytest.raises(UserError, match="no transparency"):
        replace_pixels(np.dstack([PIXELS, np.uint8(255) * MASK])).encode(format)


@pytest.mark.parametrize("format", READABLE_FORMATS)
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("size", [(96, 64), (1, 3)])
def test_every_mode_encodes_in_every_format(format, mode, size):
    source = read_file(encode_image("PNG", Image.fromarray(PIXELS).resize(size).convert(mode)))
    output = read_file(source.encode(format))
    assert output.format == format
    assert compute_mean_error(convert_to_rgb8(output.pixels), convert_to_rgb8(source.pixels)) < 8


@pytest.mark.slow
@pytest.mark.parametrize("format", MAX_SIDE_LENGTHS)
@pytest.mark.parametrize("axis", [0, 1])
def test_longest_side_is_readable_and_longer_raises(format, axis):
    pixels = np.zeros((MAX_SIDE_LENGTHS[format] + 1, 3 if format == "PNG" else 64, 3), np.uint8)
    with pytest.raises(UserError, match=f"each side must be <= {len(pixels) - 1:,} pixels"):
        replace_pixels(pixels.swapaxes(0, axis)).validate_format(format)
    longest = pixels[1:].swapaxes(0, axis)
    assert read_file(replace_pixels(longest).encode(format)).pixels.shape == longest.shape


def test_write_selects_format_by_suffix(tmp_path):
    replace_pixels(PIXELS).write(tmp_path / "output.TIF")
    assert ImageFile.read(tmp_path / "output.TIF").format == "TIFF"
    with pytest.raises(UserError, match="must end in"):
        replace_pixels(PIXELS).write(tmp_path / "output.gif")
    assert [path.name for path in tmp_path.iterdir()] == ["output.TIF"]
