"""The marker segments of a JPEG stream (ITU-T T.81, annex B)."""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
DHT, SOS, DRI, COM = 0xC4, 0xDA, 0xDD, 0xFE
SEQUENTIAL_SOFS = 0xC0, 0xC1
APP0, APP1, APP2, APP13 = 0xE0, 0xE1, 0xE2, 0xED
MAX_PAYLOAD_SIZE = 65_533
RESTART_MARKERS = [bytes([0xFF, 0xD0 + index]) for index in range(8)]
# Appended to a stream, these two decode to the same image only if the last scan is complete.
# A decoder that expects any restart marker resynchronizes on at least one of them.
SCAN_PROBES = [
    (filler * 32).join([b"", *RESTART_MARKERS[first:], *RESTART_MARKERS[:first], EOI])
    for filler, first in ((b"\x5a", 0), (b"\xa6", 4))
]


class Segment(NamedTuple):
    marker: int  # the byte after 0xFF
    payload: bytes


def is_metadata(segment: Segment) -> bool:
    """Whether `segment` is an application segment or a comment."""
    return segment.marker >= APP0


def encode_stream(pixels: np.ndarray, **options: Any) -> bytes:
    """Encodes uint8 [height, width, 1 or 3] with Pillow's JPEG `options`."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.save(stream := io.BytesIO(), "JPEG", **options)
    return stream.getvalue()


def split_stream(stream: bytes) -> tuple[list[Segment], bytes]:
    """Splits a stream that libjpeg wrote.

    Returns:
        The segments up to and including the first SOS, and all that follows them except EOI.
    """
    segments: list[Segment] = []
    offset = len(SOI)
    while not segments or segments[-1].marker != SOS:
        end = offset + 2 + int.from_bytes(stream[offset + 2 : offset + 4])
        segments.append(Segment(stream[offset + 1], bytes(stream[offset + 4 : end])))
        offset = end
    return segments, bytes(memoryview(stream)[offset : -len(EOI)])


def join_stream(segments: Iterable[Segment], scan_data: bytes) -> bytes:
    """The inverse of `split_stream`."""
    return b"".join([SOI, serialize_segments(segments), scan_data, EOI])


def serialize_segments(segments: Iterable[Segment]) -> bytes:
    """Returns `segments` with their markers and length fields."""
    return b"".join(
        bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload
        for marker, payload in segments
    )


def has_complete_scan(stream: bytes) -> bool:
    """Whether a stream that lacks its EOI marker lacks nothing else.

    libjpeg only warns when a scan ends early, so this tests whether it consumes appended data.
    """
    first, second = (imagecodecs.jpeg_transcode(stream + probe) for probe in SCAN_PROBES)
    return first == second
