"""EXIF as typed entries. Pillow's `Exif` infers the types again, and writes "©" as "?"."""

import contextlib
from typing import Any, BinaryIO, NamedTuple

from PIL import ExifTags, TiffTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from inpaint_core.image_io.formats import DECODING_ERRORS, JPEG_SIGNATURE

Tag, IFD = ExifTags.Base, ExifTags.IFD
EXIF_PREFIX = b"Exif\0\0"
TIFF_HEADER = b"II*\0\x08\0\0\0"
UTF_16_PREFIX = b"UNICODE\0"  # starts a UserComment that is in its file's byte order
SUBDIRECTORIES = {None: (IFD.Exif, IFD.GPSInfo), IFD.Exif: (IFD.Interop,)}
# The main directory's other tags describe or point to stored pixels: strips, previews and layers.
ALLOWED_MAIN_TAGS = {
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime),
    *(Tag.Artist, Tag.HostComputer, Tag.Copyright, Tag.Rating, Tag.RatingPercent),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
    *(Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, Tag.YCbCrPositioning),
    *(Tag.WhitePoint, Tag.PrimaryChromaticities, Tag.TransferFunction),
    *SUBDIRECTORIES[None],
}
METADATA_ERRORS = (*DECODING_ERRORS, AttributeError)


class Entry(NamedTuple):
    type: int
    value: Any  # a `Directory` for a subdirectory's tag


type Directory = dict[int, Entry]


def read_exif(stream: BinaryIO) -> Directory:
    """Reads the entries that remain valid after inpainting and embed no image.

    Maker notes are dropped: many hold previews, and offsets that break when the note is moved.

    Args:
        stream: A TIFF file, or an EXIF block from its TIFF header on.

    Returns:
        The main directory, which is empty if `stream` is malformed.
    """
    with contextlib.suppress(*METADATA_ERRORS):
        start = stream.read(16)
        header = start if b"+" in start[2:4] else start[:8]  # BigTIFF's is longer
        return _read_directory(stream, header, ImageFileDirectory_v2(header).next, None)
    return {}


def serialize_exif(directory: Directory) -> bytes:
    """Returns an EXIF block, which is also a TIFF file up to its pixels.

    Args:
        directory: The main directory. Any StripOffsets count from the end of the block.
    """
    return TIFF_HEADER + _serialize_directory(directory, len(TIFF_HEADER))


def _read_directory(stream: BinaryIO, header: bytes, offset: int, group: Any) -> Directory:
    stored = ImageFileDirectory_v2(header, group=group)
    stream.seek(offset)
    stored.load(stream)
    entries = {}
    for tag in (set(stored) - {Tag.MakerNote}) if group else (set(stored) & ALLOWED_MAIN_TAGS):
        with contextlib.suppress(*METADATA_ERRORS):  # drops only the malformed entry
            value = stored[tag]
            if tag in SUBDIRECTORIES.get(group, ()):
                entries[tag] = Entry(TiffTags.LONG, _read_directory(stream, header, value, tag))
                continue
            # Pillow decodes text as Latin-1, so this restores its bytes in any encoding.
            value = value.encode("latin-1") if isinstance(value, str) else value
            if tag == Tag.UserComment and header[:2] == b"MM" and value.startswith(UTF_16_PREFIX):
                text = value.removeprefix(UTF_16_PREFIX).decode("utf-16-be")
                value = UTF_16_PREFIX + text.encode("utf-16-le")
            entry = Entry(stored.tagtype[tag], value)
            _serialize_directory({tag: entry}, 0)  # raises if the value does not match the type
            if not (isinstance(value, bytes) and JPEG_SIGNATURE in value):
                entries[tag] = entry
    return entries


def _serialize_directory(entries: Directory, offset: int) -> bytes:
    directory = ImageFileDirectory_v2(TIFF_HEADER)
    for tag, (field_type, value) in entries.items():
        directory.tagtype[tag] = field_type
        directory[tag] = 0 if isinstance(value, dict) else value
    end, subdirectories = offset + len(directory.tobytes(offset)), b""
    for tag, (_, value) in sorted(entries.items()):
        if isinstance(value, dict):
            directory[tag] = end + len(subdirectories)
            subdirectories += _serialize_directory(value, end + len(subdirectories))
    if strips := entries.get(Tag.StripOffsets):  # Pillow adds `end` to these
        directory[Tag.StripOffsets] = tuple(len(subdirectories) + start for start in strips.value)
    return directory.tobytes(offset) + subdirectories
