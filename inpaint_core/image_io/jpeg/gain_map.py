"""The HDR gain map of an Ultra HDR or ISO 21496-1 JPEG: a second JPEG that follows the first."""

import dataclasses
import io
import struct
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import TiffTags

from inpaint_core.image_io import decoding, xmp
from inpaint_core.image_io.exif import Entry, serialize_exif
from inpaint_core.image_io.jpeg import segments
from inpaint_core.image_io.jpeg.gain_inpainting import inpaint_gains
from inpaint_core.image_io.jpeg.metadata_segments import ICC_PREFIX, XMP_PREFIX
from inpaint_core.image_io.jpeg.segments import APP1, APP2, Segment

ISO_PREFIX = b"urn:iso:std:iso:ts:21496:-1\0"
HDRGM = "http://ns.adobe.com/hdr-gain-map/1.0/"
APPLE_GAIN_MAP = "http://ns.apple.com/HDRGainMap/1.0/"
XMP_NAMESPACES = {HDRGM, APPLE_GAIN_MAP, "http://ns.apple.com/pixeldatainfo/1.0/"}
CONTAINER = "http://ns.google.com/photos/1.0/container/"
DESCRIPTION_TEMPLATE = (
    f'<rdf:Description xmlns:rdf="{xmp.RDF}" xmlns:hdrgm="{HDRGM}" xmlns:Container="{CONTAINER}" '
    f'xmlns:Item="{CONTAINER}item/" hdrgm:Version="1.0"><Container:Directory><rdf:Seq>'
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" '
    'Item:Mime="image/jpeg"/></rdf:li>'
    '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" '
    'Item:Mime="image/jpeg" Item:Length="{}"/></rdf:li>'
    "</rdf:Seq></Container:Directory></rdf:Description>"
)
MPF_PREFIX = b"MPF\0"  # the Multi-Picture Format (CIPA DC-007) indexes the two images
MPF_VERSION, MPF_IMAGE_COUNT, MPF_ENTRIES = 0xB000, 0xB001, 0xB002
MPF_PRIMARY_TYPE = 0x030000
MASK_MARGIN = 2  # in gain map pixels: downsampling has blurred the object into its surroundings


@dataclasses.dataclass(frozen=True)
class GainMap:
    data: bytes | None  # its JPEG, as long as its blocks align with `pixels`
    pixels: np.ndarray  # uint8 [height, width, 1 or 3], in the base image's stored orientation
    metadata_segments: list[Segment]  # the gain range and the color space, exactly as they were
    base_segments: list[Segment]  # the base image's ISO 21496-1 declaration
    is_declared_in_xmp: bool  # of the base image

    @classmethod
    def from_bytes(cls, data: bytes, base_image: Any) -> GainMap | None:
        """Decodes a secondary image.

        Args:
            data: The secondary image's JPEG.
            base_image: The primary image, as Pillow opened it.

        Returns:
            None unless the image declares its own gain range. Older iPhones store the range in
            the base image's maker note, which is dropped.
        """
        with decoding.open_image(io.BytesIO(data)) as image:
            packet = xmp.sanitize_xmp(image.info.get("xmp", b""), XMP_NAMESPACES)
            iso_segments = _select_segments(image, ISO_PREFIX)
            has_xmp_range = packet and (
                xmp.read_properties(packet, HDRGM)
                or "HDRGainMapHeadroom" in xmp.read_properties(packet, APPLE_GAIN_MAP)
            )
            if not (iso_segments or has_xmp_range) or image.mode == "CMYK":
                return None
            xmp_segments = [Segment(APP1, XMP_PREFIX + packet)] if packet else []
            return cls(
                data,
                np.atleast_3d(np.asarray(image)),
                [*xmp_segments, *iso_segments, *_select_segments(image, ICC_PREFIX)],
                _select_segments(base_image, ISO_PREFIX),
                HDRGM.encode() in base_image.info.get("xmp", b""),
            )

    def pad_image(self, base_shape: Sequence[int], padding: np.ndarray) -> GainMap:
        """Pads the gain map in proportion to its base image.

        Args:
            base_shape: The base image's stored height and width, before padding.
            padding: The base image's ((top, bottom), (left, right)), in its stored orientation.
        """
        shape, (before, after) = np.array(self.pixels.shape[:2]), np.transpose(padding)
        padded_base_shape = before + base_shape + after
        padded_shape = np.round(shape * padded_base_shape / base_shape).astype(int)
        # The margins are rarely whole gain map pixels, so this resamples, aligning pixel centers.
        scale = padded_base_shape / padded_shape * shape / base_shape
        offset = (scale - 1) / 2 - before * shape / base_shape
        pixels = cv2.warpAffine(
            self.pixels,
            np.array([[scale[1], 0, offset[1]], [0, scale[0], offset[0]]]),
            padded_shape[::-1].tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return dataclasses.replace(self, data=None, pixels=np.atleast_3d(pixels))

    def inpaint_mask(
        self, base: np.ndarray, base_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Inpaints the gain map under the base image's mask.

        Args:
            base: The inpainted base image, uint8 [height, width, 1 or 3], as stored.
            base_mask: bool [height, width].

        Returns:
            The new `pixels`, and the bool mask of those that were inpainted.
        """
        height, width, channel_count = self.pixels.shape
        levels = cv2.resize(np.float32(base_mask), (width, height), interpolation=cv2.INTER_AREA)
        kernel = np.ones((2 * MASK_MARGIN + 1,) * 2, np.uint8)
        mask = cv2.dilate((levels > 0).view(np.uint8), kernel).view(bool)
        if not mask.any():
            return self.pixels, mask
        guide = cv2.resize(
            decoding.convert_to_rgb8(base), (width, height), None, 0, 0, cv2.INTER_AREA
        )
        if channel_count == 1:
            guide = cv2.cvtColor(guide, cv2.COLOR_RGB2GRAY)[..., None]
        return inpaint_gains(self.pixels, guide, mask), mask

    def describe_in_xmp(self, base_packet: bytes | None, size: int) -> bytes | None:
        """Adds the Ultra HDR directory for a gain map of `size` bytes, if the source had one."""
        if not self.is_declared_in_xmp:
            return base_packet
        return xmp.prepend_description(base_packet, DESCRIPTION_TEMPLATE.format(size))


def append_gain_map(header: Sequence[Segment], scan_data: bytes, gain_map_data: bytes) -> bytes:
    """Joins the parts of the base image as `join_stream` does, with an index and the gain map."""
    position = next(i for i, segment in enumerate(header) if not segments.is_metadata(segment))
    before, after = header[:position], header[position:]

    def build_index(base_size: int, gain_map_offset: int) -> Segment:
        entries = struct.pack("<II8x", MPF_PRIMARY_TYPE, base_size)
        entries += struct.pack("<4xII4x", len(gain_map_data), gain_map_offset)
        directory = {
            MPF_VERSION: Entry(TiffTags.UNDEFINED, b"0100"),
            MPF_IMAGE_COUNT: Entry(TiffTags.LONG, 2),
            MPF_ENTRIES: Entry(TiffTags.UNDEFINED, entries),
        }
        return Segment(APP2, MPF_PREFIX + serialize_exif(directory))

    base_size = len(segments.join_stream([*header, build_index(0, 0)], b"")) + len(scan_data)
    # The offset counts from the TIFF header inside the index.
    prefix = segments.SOI + segments.serialize_segments([*before, Segment(APP2, MPF_PREFIX)])
    index = build_index(base_size, base_size - len(prefix))
    return segments.join_stream([*before, index, *after], scan_data) + gain_map_data


def _select_segments(image: Any, prefix: bytes) -> list[Segment]:
    return [
        Segment(APP2, payload)
        for name, payload in image.applist
        if name == "APP2" and payload.startswith(prefix)
    ]
