"""IPTC-IIM datasets, and the Photoshop resource block that wraps them in JPEG and some PNGs."""

import contextlib
import struct
from typing import Any

from PIL import TiffTags

from inpaint_core.image_io.decoding import read_raw_profile
from inpaint_core.image_io.exif import METADATA_ERRORS, Tag

TAG_MARKER = 0x1C
EXTENDED_LENGTH = 0x8000  # only previews and object data are this long
FIRST_PREVIEW_KEY = (2, 200)  # every later key is a preview or object data too
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
IPTC_RESOURCE_ID = 0x0404

type Datasets = list[tuple[tuple[int, int], bytes]]  # ((record, dataset number), value)


def read_iptc(image: Any) -> Datasets:
    """Returns the datasets of a JPEG, TIFF or PNG that Pillow has opened, without previews."""
    datasets: Datasets = []
    with contextlib.suppress(*METADATA_ERRORS):  # keeps the datasets before a malformed one
        block, offset = _get_block(image), 0
        while offset < len(block):
            marker, record, number, length = struct.unpack_from(">BBBH", block, offset)
            if marker != TAG_MARKER:
                break
            offset += 5
            if length >= EXTENDED_LENGTH:  # the low bits are the size of the length field
                field = block[offset : offset + length - EXTENDED_LENGTH]
                length = len(field) + int.from_bytes(field)
            elif length and (record, number) < FIRST_PREVIEW_KEY:
                datasets.append(((record, number), block[offset : offset + length]))
            offset += length
    return datasets


def serialize_iptc(datasets: Datasets) -> bytes:
    """Returns the IIM block of `datasets`, which is empty if they are."""
    return b"".join(
        struct.pack(">BBBH", TAG_MARKER, *key, len(value)) + value for key, value in datasets
    )


def wrap_in_resource(block: bytes) -> bytes:
    """Returns the payload of a JPEG's APP13 segment for an IIM `block`."""
    header = struct.pack(">4sH2xI", b"8BIM", IPTC_RESOURCE_ID, len(block))
    return PHOTOSHOP_PREFIX + header + block + bytes(len(block) % 2)


def _get_block(image: Any) -> bytes:
    if image.format == "TIFF":
        image.tag_v2.tagtype[Tag.IPTCNAA] = TiffTags.UNDEFINED  # many programs declare it LONG
        return image.tag_v2.get(Tag.IPTCNAA, b"")
    if image.format == "PNG":
        return _unwrap_resource(read_raw_profile(image, "iptc").removeprefix(PHOTOSHOP_PREFIX))
    return image.info.get("photoshop", {}).get(IPTC_RESOURCE_ID, b"")


def _unwrap_resource(profile: bytes) -> bytes:
    """ImageMagick stores a bare IIM block, and ExifTool a list of Photoshop resources."""
    offset = 0
    while profile.startswith(b"8BIM", offset):
        resource_id, name_length = struct.unpack_from(">HB", profile, offset + 4)
        start = offset + 12 + name_length // 2 * 2
        length = int.from_bytes(profile[start - 4 : start])
        if resource_id == IPTC_RESOURCE_ID:
            return profile[start : start + length]
        offset = start + length + length % 2
    return profile[offset:]
