"""How a source file was compressed, so that an output loses no more and grows no larger."""

import dataclasses
import io
import re
import struct
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, JpegImagePlugin

from inpaint_core.image_io import decoding
from inpaint_core.image_io.jpeg.source import JpegSource

UNCOMPRESSED = 1  # TIFF's Compression
# An ISO 21496-1 tone map item, or the auxiliary image type that Apple and Samsung use.
HEIF_GAIN_MAP = re.compile(rb"infe[\x02\x03].{7,9}tmap|aux:hdrgainmap", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class SourceEncoding:
    chroma_subsampling: str = "4:4:4"  # the smallest of it, 4:2:2 and 4:2:0 that loses no chroma
    jpeg: JpegSource | None = None
    is_uncompressed_tiff: bool = False
    webp_bytes_per_pixel: float | None = None  # only if it is lossy
    has_heif_gain_map: bool = False  # in a HEIC or an AVIF

    @classmethod
    def from_image(cls, image: Any, file: decoding.File, pixels: np.ndarray) -> SourceEncoding:
        """Reads the encoder settings of `image`, which `open_image(file)` decoded to `pixels`."""
        if isinstance(image, JpegImagePlugin.JpegImageFile):
            jpeg = JpegSource.from_image(image, file, pixels)
            return cls(jpeg.chroma_subsampling, jpeg)
        match image.format:
            case "TIFF":
                compression = image.tag_v2.get(ExifTags.Base.Compression, UNCOMPRESSED)
                return cls(is_uncompressed_tiff=compression == UNCOMPRESSED)
            case "WEBP":
                with decoding.open_stream(file) as stream:
                    if size := _read_lossy_webp_size(stream):
                        return cls("4:2:0", webp_bytes_per_pixel=size / image.width / image.height)
            case "AVIF" | "HEIF":
                data = decoding.read_bytes(file)
                is_avif = image.format == "AVIF"
                chroma = (
                    imagecodecs.avif_info(data)["pixelformat"].name
                    if is_avif
                    else image.info.get("chroma")
                )
                has_gain_map = bool(HEIF_GAIN_MAP.search(data))
                return cls(_parse_chroma_format(str(chroma)), has_heif_gain_map=has_gain_map)
        return cls()


def _parse_chroma_format(name: str) -> str:
    return {"420": "4:2:0", "422": "4:2:2"}.get(name.removeprefix("YUV"), "4:4:4")


def _read_lossy_webp_size(stream: BinaryIO) -> int | None:
    stream.seek(12)
    while len(header := stream.read(8)) == 8:
        name, length = struct.unpack("<4sI", header)
        if name == b"VP8 ":
            return length
        stream.seek(length + length % 2, io.SEEK_CUR)
    return None
