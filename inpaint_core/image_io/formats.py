"""The supported file formats, their limits, and the diagnosis of an unreadable file."""

import importlib.util
import re
import struct
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

Tag = ExifTags.Base
FORMATS = {  # each format's usual suffix comes first
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".jpe", ".mpo"), "JPEG"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    ".bmp": "BMP",
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
}
# The longest side that each format's library both writes and reads.
MAX_SIDE_LENGTHS = {
    "JPEG": 65_500,
    "PNG": 1_000_000,
    "WEBP": 16_383,
    "AVIF": 32_768,
    "HEIF": 32_768,
}
HAS_HEIF = importlib.util.find_spec("pillow_heif") is not None
HEIF_HINT = "HEIC needs the `heic` extra: pip install '.[heic]'"
if HAS_HEIF:
    importlib.import_module("pillow_heif").register_heif_opener()
# Pillow would otherwise try all its formats, and one of them starts Ghostscript.
READABLE_FORMATS = tuple(
    name for name in dict.fromkeys(FORMATS.values()) if HAS_HEIF or name != "HEIF"
)
JPEG_SIGNATURE, PNG_SIGNATURE = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"

DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error),
    *(LookupError, TypeError, ArithmeticError),  # Pillow raises these on malformed tags
)
CAMERA_RAW_REASON = "it is a camera raw file; convert it to TIFF or JPEG first"
TRUNCATED_REASON = "the file is incomplete; copy or download it again"
_UNSUPPORTED_REASON = "{} is not supported; convert it to PNG, TIFF or JPEG"
_REASONS_BY_SIGNATURE = {
    rb"\Z": "it is empty",
    rb"II\*\0....CR|IIR[OS]|IIU\0|FUJIFILM|....ftypcrx": CAMERA_RAW_REASON,
    rb"....ftyp(he[iv].|m[is]f1)": None if HAS_HEIF else HEIF_HINT,
    rb"GIF8": _UNSUPPORTED_REASON.format("GIF"),
    rb"8BPS": _UNSUPPORTED_REASON.format("PSD"),
    rb"\xff\x0a|....JXL ": _UNSUPPORTED_REASON.format("JPEG XL"),
    rb"....jP  ": _UNSUPPORTED_REASON.format("JPEG 2000"),
}
_SAMPLE_FORMATS = {1: "integers", 2: "signed integers", 3: "floating point"}


def diagnose_failure(stream: BinaryIO, error: Exception) -> str:
    """Explains why a file cannot be decoded, from its content, since its suffix may be wrong.

    Args:
        stream: The file, at its start.
        error: The decoder's exception.

    Returns:
        A one-line reason, to follow "Cannot read NAME: ".
    """
    header = stream.read(16)
    for signature, reason in _REASONS_BY_SIGNATURE.items():
        if reason and re.match(signature, header, re.DOTALL):
            return reason
    if _is_truncated(stream, header):
        return TRUNCATED_REASON
    if not isinstance(error, Image.UnidentifiedImageError):
        return " ".join(str(error).split())
    if header.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return _describe_unsupported_tiff(stream)
    if header.startswith(JPEG_SIGNATURE):
        return "the JPEG is corrupt, or has more than 8 bits per sample"
    if re.match(rb"\x89PNG|RIFF....WEBP|....ftyp(avi[fs]|he[iv].|m[is]f1)", header, re.DOTALL):
        return "its header is corrupt"
    return "it is not a JPEG, PNG, WebP, AVIF, TIFF, BMP or HEIC"


def _is_truncated(stream: BinaryIO, header: bytes) -> bool:
    """Whether the file ends before its container's structure does."""
    size = stream.seek(0, 2)
    stream.seek(0)
    if header.startswith(JPEG_SIGNATURE):
        data = stream.read()
        return data.rfind(b"\xff\xd9") <= data.rfind(b"\xff\xda")  # no EOI after the last SOS
    if header.startswith(PNG_SIGNATURE):
        return b"\0\0\0\0IEND" not in stream.read()
    if header[8:12] == b"WEBP":
        return size < 8 + int.from_bytes(header[4:8], "little")
    if header.startswith(b"BM") and header[6:10] == bytes(4):
        return size < int.from_bytes(header[2:6], "little")
    if re.match(rb"....ftyp(avi[fs]|he[iv].|m[is]f1)", header, re.DOTALL):
        return _has_truncated_box(stream, size)
    return header.startswith(tuple(TiffImagePlugin.PREFIXES)) and _is_truncated_tiff(stream, size)


def _has_truncated_box(stream: BinaryIO, size: int) -> bool:
    offset, has_media_data = 0, False
    while offset < size:
        stream.seek(offset)
        box = stream.read(16)
        length = int.from_bytes(box[:4]) or size - offset  # 0 extends to the end of the file
        offset += max(int.from_bytes(box[8:]) if length == 1 else length, 8)
        has_media_data |= box[4:8] == b"mdat"
    return offset > size or not has_media_data


def _is_truncated_tiff(stream: BinaryIO, size: int) -> bool:
    tags = Image.Exif()
    try:
        tags.load_from_fp(stream)
        offsets = tags.get(Tag.StripOffsets) or tags[Tag.TileOffsets]
        lengths = tags.get(Tag.StripByteCounts) or tags[Tag.TileByteCounts]
        return size < np.add(offsets, lengths).max()
    except DECODING_ERRORS:
        return stream.tell() >= size  # the directory is past the end


def _describe_unsupported_tiff(stream: BinaryIO) -> str:
    tags = Image.Exif()
    stream.seek(0)
    try:
        tags.load_from_fp(stream)
        bit_depths = np.ravel(tags[Tag.BitsPerSample])
        sample_format = _SAMPLE_FORMATS[np.ravel(tags.get(Tag.SampleFormat, 1))[0]]
        return (
            f"a TIFF with {len(bit_depths)} channels of {bit_depths[0]}-bit {sample_format} is not "
            "supported; convert it to grayscale or RGB, with 8 or 16 unsigned bits"
        )
    except DECODING_ERRORS:
        return "its header is corrupt"
