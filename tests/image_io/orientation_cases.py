"""PNG and JPEG files and their display orientation, for both Python and the SavedModel."""

import struct
import zlib

import numpy as np
from PIL import ExifTags

from tests.image_io.round_trip import (
    PIXELS,
    create_exif,
    decode_with_pillow,
    encode_image,
    format_raw_profile,
    serialize_chunk,
)

Tag = ExifTags.Base
HEADER = b"Exif\0\0II*\0\x08\0\0\0"
RAW_PROFILE_KEY = b"Raw profile type exif\0"
XMP = b'<x xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'
TRANSFORMS = {  # from stored to displayed pixels, as the EXIF standard defines them
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: np.rot90(np.fliplr(pixels)),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(np.fliplr(pixels), -1),
    8: np.rot90,
}


def serialize_directory(tag, value, field_type=3, next_offset=0):
    return struct.pack("<HHHIII", 1, tag, field_type, 1, value, next_offset)


def create_jpeg(exif=b"", **options):
    return encode_image("JPEG", exif=exif, **options)


def create_png(name, data, is_after_pixels=False):
    """The pixels are split over many IDAT chunks."""
    stream = zlib.compress(b"".join(b"\0" + row.tobytes() for row in PIXELS))
    pixels = b"".join(serialize_chunk(b"IDAT", stream[i : i + 8]) for i in range(0, len(stream), 8))
    chunk = serialize_chunk(name, data)
    body = pixels + chunk if is_after_pixels else chunk + pixels
    return encode_image("PNG")[:33] + body + serialize_chunk(b"IEND", b"")


def create_cases():
    """Returns each file and its orientation, by name."""
    exif = create_exif(6)
    profile = format_raw_profile("exif", exif, bytes_per_line=5).encode()
    png_chunks = {
        "eXIf": (b"eXIf", exif[6:]),
        "eXIf with a prefix": (b"eXIf", exif),
        "raw profile in tEXt": (b"tEXt", RAW_PROFILE_KEY + profile),
        "raw profile in zTXt": (b"zTXt", RAW_PROFILE_KEY + b"\0" + zlib.compress(profile)),
        "raw profile in iTXt": (b"iTXt", RAW_PROFILE_KEY + b"\0\0\0\0" + profile),
        "raw profile in compressed iTXt": (
            b"iTXt",
            RAW_PROFILE_KEY + b"\1\0en\0key\0" + zlib.compress(profile),
        ),
    }
    thumbnail = serialize_directory(Tag.Orientation, 6)
    main = serialize_directory(Tag.ResolutionUnit, 2, next_offset=26)
    with_both = create_png(b"eXIf", create_exif(3)[6:], is_after_pixels=True)
    with_both = (
        with_both[:33] + serialize_chunk(*png_chunks["raw profile in tEXt"]) + with_both[33:]
    )
    return {
        **{f"JPEG {i}": (create_jpeg(create_exif(i, "<>"[i % 2])), i) for i in TRANSFORMS},
        **{f"{name} before the pixels": (create_png(*c), 6) for name, c in png_chunks.items()},
        **{f"{name} after the pixels": (create_png(*c, True), 6) for name, c in png_chunks.items()},
        "eXIf overrides a raw profile": (with_both, 3),
        "malformed raw profile": (create_png(b"tEXt", RAW_PROFILE_KEY + profile + b"zz"), 1),
        "eXIf after IEND": (encode_image("PNG") + serialize_chunk(b"eXIf", exif[6:]), 1),
        "no end marker": (create_jpeg(exif)[:-2], 6),
        "LONG value": (create_jpeg(HEADER + serialize_directory(Tag.Orientation, 8, 4)), 8),
        "BYTE value": (create_jpeg(HEADER + serialize_directory(Tag.Orientation, 8, 1)), 1),
        "value out of range": (create_jpeg(create_exif(9)), 1),
        "thumbnail's directory": (create_jpeg(HEADER + main + thumbnail), 1),
        "truncated directory": (create_jpeg(HEADER + thumbnail[:9]), 1),
        "no directory": (create_jpeg(HEADER), 1),
        "XMP": (create_jpeg(xmp=XMP), 1),
    }


CASES = create_cases()


def get_displayed_pixels(name):
    data, orientation = CASES[name]
    stored = PIXELS if data.startswith(b"\x89PNG") else decode_with_pillow(create_jpeg())
    return TRANSFORMS[orientation](stored)
