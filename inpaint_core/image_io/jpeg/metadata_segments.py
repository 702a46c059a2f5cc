"""Writes metadata as JPEG segments, each of which holds at most 64 KB."""

import dataclasses
import logging
import struct
from collections.abc import Sequence

import numpy as np
from PIL import TiffTags

from inpaint_core.image_io import iptc, xmp
from inpaint_core.image_io.exif import EXIF_PREFIX, IFD, Directory, Entry, Tag, serialize_exif
from inpaint_core.image_io.jpeg import segments
from inpaint_core.image_io.jpeg.segments import APP0, APP1, APP2, APP13, COM, Segment
from inpaint_core.image_io.metadata import Metadata, Resolution

XMP_PREFIX, ICC_PREFIX = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
MAX_BLOCK_SIZE = 64_000  # leaves room in a segment for a prefix and a gain map's description
MAX_ICC_PART_SIZE = segments.MAX_PAYLOAD_SIZE - len(ICC_PREFIX) - 2
MAX_ICC_SEGMENT_COUNT = 255

logger = logging.getLogger(__name__)


def build_segments(
    metadata: Metadata,
    shape: Sequence[int],
    orientation: int = 1,
    jfif_density: tuple[int, int, int] | None = None,
) -> list[Segment]:
    """Builds the JFIF, EXIF, XMP, ICC, IPTC and comment segments.

    An ICC profile or a comment spans as many segments as it needs. EXIF and IPTC cannot, so they
    lose their largest fields, with a warning.

    Args:
        metadata: The image's metadata, with the XMP from `shrink_xmp`.
        shape: The stored [height, width, channels].
        orientation: The EXIF orientation to store.
        jfif_density: A JPEG source's unit, x and y. Its EXIF resolution is then kept as it is too.

    Returns:
        The segments in file order.
    """
    x, y, is_dpi = metadata.resolution or Resolution(1, 1, False)
    density = jfif_density or (is_dpi, round(x), round(y))
    if jfif_density:
        metadata = dataclasses.replace(metadata, resolution=None)
    result = [Segment(APP0, struct.pack(">5sHBHH2x", b"JFIF", 0x101, *density))]

    exif = metadata.build_exif("JPEG", shape[0], shape[1])
    if orientation != 1:
        exif[Tag.Orientation] = Entry(TiffTags.SHORT, orientation)
    if exif:
        result.append(Segment(APP1, EXIF_PREFIX + serialize_exif(_shrink_exif(exif))))
    if metadata.xmp:
        result.append(Segment(APP1, XMP_PREFIX + metadata.xmp))
    result += _build_icc_segments(metadata.color_space.to_icc_profile(shape[2] == 1) or b"")
    sizes = [len(iptc.serialize_iptc([dataset])) for dataset in metadata.iptc]
    if datasets := _select_smallest("IPTC", metadata.iptc, sizes):
        result.append(Segment(APP13, iptc.wrap_in_resource(iptc.serialize_iptc(datasets))))
    comment = metadata.text.get("Comment", "").encode()
    return result + [
        Segment(COM, part) for part in _split_bytes(comment, segments.MAX_PAYLOAD_SIZE)
    ]


def insert_segments(
    stream: bytes, metadata_segments: Sequence[Segment]
) -> tuple[list[Segment], bytes]:
    """Like `split_stream`, with the result of `build_segments` at the start of the header."""
    header, scan_data = segments.split_stream(stream)
    if header[0].marker == APP0:
        return [*metadata_segments, *header[1:]], scan_data
    # The stream is RGB, and a JFIF segment would declare it YCbCr.
    return [*metadata_segments[1:], *header], scan_data


def shrink_xmp(packet: bytes | None) -> bytes | None:
    """Drops the largest properties of a sanitized `packet` until it fits a segment."""
    if not packet or len(packet) <= MAX_BLOCK_SIZE:
        return packet
    sizes = xmp.measure_properties(packet)
    indices = _select_smallest("XMP", range(len(sizes)), sizes, overhead=len(packet) - sum(sizes))
    return xmp.select_properties(packet, set(indices))


def _build_icc_segments(profile: bytes) -> list[Segment]:
    parts = _split_bytes(profile, MAX_ICC_PART_SIZE)
    if len(parts) > MAX_ICC_SEGMENT_COUNT:
        raise ValueError(f"the ICC profile's {len(profile):,} bytes do not fit; write PNG or TIFF")
    return [
        Segment(APP2, ICC_PREFIX + bytes([number, len(parts)]) + part)
        for number, part in enumerate(parts, 1)
    ]


def _shrink_exif(directory: Directory) -> Directory:
    if len(serialize_exif(directory)) <= MAX_BLOCK_SIZE:
        return directory
    if entry := directory.get(IFD.Exif):
        directory = directory | {IFD.Exif: entry._replace(value=_shrink_exif(entry.value))}
    sizes = [len(serialize_exif({tag: entry})) for tag, entry in directory.items()]
    return dict(_select_smallest("EXIF", list(directory.items()), sizes))


def _select_smallest[T](
    name: str, fields: Sequence[T], sizes: Sequence[int], overhead: int = 0
) -> list[T]:
    """Drops the largest `fields` of a block until the rest and `overhead` fit a segment."""
    order = np.argsort(sizes, kind="stable")
    indices = order[overhead + np.sort(sizes).cumsum() <= MAX_BLOCK_SIZE]
    if len(indices) < len(fields):
        logger.warning("The %s exceeds JPEG's 64 KB, so its largest fields are dropped.", name)
    return [fields[index] for index in sorted(indices)]


def _split_bytes(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
