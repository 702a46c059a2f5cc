"""Writes a JPEG. From a JPEG source, it copies the unchanged blocks and inpaints the gain map."""

import contextlib
import dataclasses
import struct
from typing import Any

import imagecodecs
import numpy as np

from inpaint_core.image_io.decoding import convert_to_uint8, undo_orientation
from inpaint_core.image_io.jpeg import segments
from inpaint_core.image_io.jpeg.blocks import replace_masked_mcus
from inpaint_core.image_io.jpeg.gain_map import GainMap, append_gain_map
from inpaint_core.image_io.jpeg.metadata_segments import build_segments, insert_segments, shrink_xmp
from inpaint_core.image_io.jpeg.source import JpegSource
from inpaint_core.image_io.metadata import Metadata

DEFAULT_OPTIONS = {"quality": 95, "subsampling": "4:4:4"}


def encode_jpeg(pixels: np.ndarray, metadata: Metadata, source: JpegSource | None) -> bytes:
    """Encodes an image with its metadata.

    Args:
        pixels: uint8 or uint16 [height, width, 1 or 3], as displayed.
        metadata: The image's metadata.
        source: The source file, if it is a JPEG. It is ignored if its size differs.

    Returns:
        The file's bytes.
    """
    pixels = convert_to_uint8(pixels)
    metadata = dataclasses.replace(metadata, xmp=shrink_xmp(metadata.xmp))
    if source is None or pixels.shape[:2] != source.mask.shape:
        stream = segments.encode_stream(pixels, **DEFAULT_OPTIONS)
        return segments.join_stream(
            *insert_segments(stream, build_segments(metadata, pixels.shape))
        )

    mask = source.find_replaced_region(pixels)
    data = source.data if pixels.shape == source.pixels.shape else None
    pixels, mask = (undo_orientation(array, source.orientation) for array in (pixels, mask))
    stream = _encode_blocks(data, pixels, mask, source.pillow_options)
    if source.is_progressive:  # Pillow's own buffer for this overflows at high bit rates
        stream = bytes(imagecodecs.jpeg_transcode(stream, progressive=True, copy="none"))
    layout = pixels.shape, source.orientation, source.jfif_density
    if (gain_map := source.gain_map) is None:
        return segments.join_stream(*insert_segments(stream, build_segments(metadata, *layout)))

    gain_map_data = _encode_gain_map(gain_map, pixels, mask)
    packet = gain_map.describe_in_xmp(metadata.xmp, len(gain_map_data))
    metadata_segments = build_segments(dataclasses.replace(metadata, xmp=packet), *layout)
    header, scan_data = insert_segments(stream, metadata_segments + gain_map.base_segments)
    return append_gain_map(header, scan_data, gain_map_data)


def _encode_gain_map(gain_map: GainMap, base: np.ndarray, base_mask: np.ndarray) -> bytes:
    stream = _encode_blocks(gain_map.data, *gain_map.inpaint_mask(base, base_mask))
    (jfif_or_adobe, *header), scan_data = segments.split_stream(stream)
    return segments.join_stream([jfif_or_adobe, *gain_map.metadata_segments, *header], scan_data)


def _encode_blocks(
    source: bytes | None,
    pixels: np.ndarray,
    mask: np.ndarray,
    options: dict[str, Any] | None = None,
) -> bytes:
    """Copies the blocks of `source` outside `mask` if it can, and otherwise encodes all."""
    if source:
        with contextlib.suppress(imagecodecs.JpegError, struct.error):
            return replace_masked_mcus(source, pixels, mask)
    return segments.encode_stream(pixels, **(options or DEFAULT_OPTIONS))
