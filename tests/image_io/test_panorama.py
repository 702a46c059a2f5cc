"""GPano geometry, through `ImageFile.is_full_panorama` and `ImageFile.pad_image`."""

import numpy as np
import pytest

from inpaint_core.errors import UserError
from inpaint_core.image_io import xmp
from inpaint_core.image_io.panorama import GEOMETRY_PROPERTIES
from tests.image_io.round_trip import encode_image, open_bytes, read_file

HEIGHT, WIDTH = 20, 40


def create_panorama(geometry, projection="equirectangular", use_elements=False):
    """`geometry` has the values of `GEOMETRY_PROPERTIES`. The image is always 40x20."""
    properties = dict(zip(GEOMETRY_PROPERTIES, geometry, strict=False), ProjectionType=projection)
    template = "<G:{0}>{1}</G:{0}>" if use_elements else ' G:{}="{}"'
    text = "".join(template.format(*item) for item in properties.items())
    packet = (
        f'<rdf:RDF xmlns:rdf="{xmp.RDF}"><rdf:Description xmlns:G="{xmp.GPANO}" '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"'
        f"{'>' + text if use_elements else text + '>'}</rdf:Description></rdf:RDF>"
    )
    pixels = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    return read_file(encode_image("JPEG", pixels, xmp=packet.encode()))


def read_written_geometry(image_file):
    packet = open_bytes(image_file.encode("JPEG")).info["xmp"]
    assert b'xmp:Rating="4"' in packet
    properties = xmp.read_properties(packet, xmp.GPANO)
    return tuple(int(properties[name]) for name in GEOMETRY_PROPERTIES) if properties else None


@pytest.mark.parametrize(
    ("geometry", "projection", "expected"),
    [
        ((0, 0, 40, 20, 40, 20), "equirectangular", True),
        ((0, 0, 4000, 2000, 4000, 2000), "equirectangular", True),  # resized
        ((), "equirectangular", True),
        ((0, 0, 40, 20, 80, 40), "equirectangular", False),
        ((0, 0, 60, 20, 60, 30), "equirectangular", False),  # cropped without updating the XMP
        ((0, 0, 40, 20, 40, 20), "cylindrical", False),
        ((0, 0, 0, 20, "nan", "text"), "equirectangular", False),
    ],
)
def test_is_full_panorama_requires_equirectangular_360_degrees(geometry, projection, expected):
    assert create_panorama(geometry, projection).is_full_panorama is expected


@pytest.mark.parametrize("use_elements", [False, True])
@pytest.mark.parametrize("scale", [1, 3])
def test_pad_image_within_panorama_updates_geometry(scale, use_elements):
    geometry = scale * np.array([10, 5, 40, 20, 100, 50])
    source = create_panorama(geometry, use_elements=use_elements)
    padded = source.pad_image(1, 2, 3, 4)
    assert read_written_geometry(padded) == (9, 3, 44, 26, 100, 50)
    np.testing.assert_array_equal(padded.pixels[2:-4, 1:-3], source.pixels)
    np.testing.assert_array_equal(padded.pixels[0, 1:-3], source.pixels[0])


@pytest.mark.parametrize("margins", [(11, 0, 0, 0), (0, 6, 0, 0), (0, 0, 51, 0), (0, 0, 0, 26)])
def test_pad_image_beyond_panorama_drops_geometry(margins):
    padded = create_panorama((10, 5, 40, 20, 100, 50)).pad_image(*margins)
    assert read_written_geometry(padded) is None


@pytest.mark.parametrize(("margin", "message"), [(-1, "must be >= 0"), (10**8, "150 megapixels")])
def test_pad_image_invalid_margin_raises(margin, message):
    with pytest.raises(UserError, match=message):
        create_panorama(()).pad_image(margin, 0, 0, 0)
