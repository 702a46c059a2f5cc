"""A JPEG's gain map is kept and inpainted. libultrahdr is the independent reader and writer."""

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from inpaint_core.image_io import xmp
from inpaint_core.image_io.decoding import apply_orientation
from inpaint_core.image_io.jpeg.gain_inpainting import inpaint_gains
from inpaint_core.image_io.jpeg.gain_map import HDRGM
from tests.helpers import load_sample_images
from tests.image_io.hdr_samples import (
    BACKGROUND_GAIN,
    BASE,
    MASK,
    create_gains,
    create_heif_with_gain_map,
    create_ultra_hdr,
    split_ultra_hdr,
)
from tests.image_io.round_trip import (
    compute_mean_error,
    create_exif,
    decode_with_pillow,
    encode_image,
    open_bytes,
    read_file,
)


def format_xmp(attributes):
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{xmp.RDF}"><rdf:Description '
        f'xmlns:hdrgm="{HDRGM}" xmlns:xmp="http://ns.adobe.com/xap/1.0/" {attributes}/>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def create_mpo(secondary, secondary_xmp=b"", **options):
    image = Image.fromarray(secondary.squeeze())
    image.encoderinfo = {"xmp": secondary_xmp}
    return encode_image("MPO", BASE, append_images=[image], **options)


def inpaint_invisibly(source, mask=MASK):
    """The base image stays as it is, as when a highlight is clipped to white in it."""
    image_file = read_file(source)
    return image_file.replace_pixels(image_file.pixels, mask).encode("JPEG")


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_masked_highlight_is_removed_and_metadata_is_kept(scale, channel_count):
    source = create_ultra_hdr(create_gains(scale, channel_count))
    output = inpaint_invisibly(source)
    gains, metadata = split_ultra_hdr(output)
    assert gains.shape == create_gains(scale, channel_count).shape
    assert abs(gains.astype(int) - BACKGROUND_GAIN).max() <= 6
    assert metadata == split_ultra_hdr(source)[1]
    assert read_file(output).list_losses("JPEG") == []


def test_hdr_rendering_is_identical_away_from_mask():
    source = create_ultra_hdr(np.ascontiguousarray(BASE[::2, ::2, 1]))
    before, after = map(imagecodecs.ultrahdr_decode, (source, inpaint_invisibly(source)))
    np.testing.assert_array_equal(after[96:], before[96:])


def test_changed_pixels_are_inpainted_without_mask():
    image_file = read_file(create_ultra_hdr(create_gains()))
    output = image_file.replace_pixels(image_file.pixels ^ MASK[..., None]).encode("JPEG")
    assert split_ultra_hdr(output)[0].max() <= BACKGROUND_GAIN + 6


@pytest.mark.parametrize("orientation", [2, 6, 7])
def test_mask_follows_orientation(orientation):
    source = create_ultra_hdr(create_gains(), exif=create_exif(orientation))
    output = inpaint_invisibly(source, apply_orientation(MASK, orientation))
    assert split_ultra_hdr(output)[0].max() <= BACKGROUND_GAIN + 6


@pytest.mark.parametrize("orientation", [1, 6])
def test_padding_keeps_gain_map_aligned(orientation):
    source = read_file(create_ultra_hdr(create_gains(), exif=create_exif(orientation)))
    gains, _ = split_ultra_hdr(source.pad_image(16, 8, 0, 40).encode("JPEG"))
    displayed = apply_orientation(create_gains(), orientation)
    expected = np.pad(displayed, ((2, 10), (4, 0), (0, 0)), constant_values=BACKGROUND_GAIN)
    assert compute_mean_error(apply_orientation(gains, orientation), expected) < 3


def test_xmp_gain_map_keeps_range_and_gets_directory():
    range_attributes = 'hdrgm:Version="1.0" hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'
    source = create_mpo(
        create_gains(),
        format_xmp(f'{range_attributes} xmp:Thumbnails="SECRET"'),
        xmp=format_xmp('hdrgm:Version="1.0" xmp:Rating="4"'),
    )
    output = inpaint_invisibly(inpaint_invisibly(source))
    _, gain_map, metadata = imagecodecs.ultrahdr_decode_jpeg(output)
    assert metadata["boostmax"] == 4
    assert decode_with_pillow(gain_map).max() <= BACKGROUND_GAIN + 6
    packet = open_bytes(output).info["xmp"]
    assert f'Item:Length="{len(gain_map)}"'.encode() in packet
    assert packet.count(b"hdrgm:Version") == packet.count(b'xmp:Rating="4"') == 1
    assert b"SECRET" not in output


def test_mpf_index_locates_gain_map():
    output = inpaint_invisibly(create_ultra_hdr(create_gains()))
    image = open_bytes(output)
    assert sum(entry["Size"] for entry in image.mpinfo[0xB002]) == len(output)
    image.seek(1)
    np.testing.assert_array_equal(np.atleast_3d(image), split_ultra_hdr(output)[0])


@pytest.mark.parametrize("seed", range(4))
def test_inpaint_gains_follows_guide_and_ignores_masked_values(seed):
    rng = np.random.default_rng(seed)
    guide = load_sample_images(4, 256)[seed, ..., 1:2]
    expected = np.uint8(255 * (guide / 255) ** 2)
    mask = np.zeros(guide.shape[:2], bool)
    top, left = rng.integers(200, size=2)
    mask[top : top + 70, left : left + 70] = True
    first, second = (
        inpaint_gains(np.where(mask[..., None], np.uint8(value), expected), guide, mask)
        for value in (0, 255)
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first[~mask], expected[~mask])
    assert compute_mean_error(first[mask], expected[mask]) < 3


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (40, 40)])
def test_inpaint_gains_without_known_pixels_returns_zero(shape):
    gains = np.full((*shape, 1), 200, np.uint8)
    assert not inpaint_gains(gains, gains, np.ones(shape, bool)).any()


@pytest.mark.parametrize(
    ("source", "format", "expected"),
    [
        (encode_image("JPEG"), "PNG", []),
        (encode_image("AVIF"), "AVIF", []),
        (create_ultra_hdr(create_gains()), "JPEG", []),
        (create_ultra_hdr(create_gains()), "PNG", ["HDR gain map"]),
        (create_ultra_hdr(create_gains())[:-60], "JPEG", ["HDR gain map"]),
        (create_mpo(BASE[::4, ::4]), "JPEG", []),
        (create_mpo(BASE), "JPEG", ["other stereo or multi-angle views"]),
        (
            create_mpo(create_gains(), b"urn:com:apple:photo:2020:aux:hdrgainmap"),
            "JPEG",
            ["HDR gain map"],
        ),
        (create_heif_with_gain_map("AVIF"), "AVIF", ["HDR gain map"]),
        (create_heif_with_gain_map("HEIF"), "HEIF", ["HDR gain map"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_list_losses_names_dropped_content(source, format, expected):
    assert read_file(source).list_losses(format) == expected
