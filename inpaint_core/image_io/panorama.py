"""Photo Sphere (GPano) geometry: the position of an image within its full panorama."""

import math
from typing import NamedTuple

from inpaint_core.image_io import xmp

ASPECT_RATIO_TOLERANCE = 0.01  # a resized image has rounded sides
GEOMETRY_PROPERTIES = (
    "CroppedAreaLeftPixels",
    "CroppedAreaTopPixels",
    "CroppedAreaImageWidthPixels",
    "CroppedAreaImageHeightPixels",
    "FullPanoWidthPixels",
    "FullPanoHeightPixels",
)


class Geometry(NamedTuple):
    """The values of `GEOMETRY_PROPERTIES`, in pixels of the image."""

    left: int
    top: int
    width: int
    height: int
    full_width: int
    full_height: int


def read_geometry(packet: bytes | None, height: int, width: int) -> Geometry | None:
    """Reads the geometry of an equirectangular image, scaled to its actual size.

    Args:
        packet: The image's XMP.
        height: The image's height in pixels.
        width: The image's width in pixels.

    Returns:
        None for any other projection, or if the image was cropped after the XMP was written.
    """
    properties = xmp.read_properties(packet, xmp.GPANO) if packet else {}
    if properties.get("ProjectionType") != "equirectangular":
        return None
    try:
        full_width = float(properties.get("FullPanoWidthPixels", width))
        defaults = 0, 0, full_width, full_width / 2, full_width, full_width / 2  # a whole sphere
        values = list(map(float, map(properties.get, GEOMETRY_PROPERTIES, defaults, strict=True)))
        scale = width / values[2]
        geometry = Geometry(*(round(value * scale) for value in values))
    except ValueError, ArithmeticError:
        return None
    if not math.isclose(geometry.height, height, rel_tol=ASPECT_RATIO_TOLERANCE, abs_tol=1):
        return None
    return geometry._replace(height=height)


def pad_geometry(
    packet: bytes, height: int, width: int, margins: tuple[int, int, int, int]
) -> bytes | None:
    """Updates the GPano properties for a padded image.

    Args:
        packet: The image's XMP.
        height: The image's height before padding.
        width: The image's width before padding.
        margins: The left, top, right and bottom padding in pixels.

    Returns:
        The XMP, without any GPano property if the padded image exceeds the full panorama.
    """
    left, top, right, bottom = margins
    if (old := read_geometry(packet, height, width)) and (
        left <= old.left
        and top <= old.top
        and old.left + width + right <= old.full_width
        and old.top + height + bottom <= old.full_height
    ):
        new = old._replace(
            left=old.left - left,
            top=old.top - top,
            width=left + width + right,
            height=top + height + bottom,
        )
        properties = xmp.read_properties(packet, xmp.GPANO)
        properties.update(zip(GEOMETRY_PROPERTIES, map(str, new), strict=True))
        return xmp.replace_properties(packet, xmp.GPANO, "GPano", properties)
    return xmp.replace_properties(packet, xmp.GPANO, "GPano", {})
