"""The orientation, resolution and color space of a PNG or a JPEG, in TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.image_io.encoding import METERS_PER_INCH
from inpaint_core.image_io.exif import EXIF_PREFIX, Tag
from inpaint_core.image_io.jpeg.metadata_segments import ICC_PREFIX, MAX_ICC_PART_SIZE
from inpaint_core.image_io.metadata import MAX_DENSITY
from inpaint_tf.serving import graph_bytes
from inpaint_tf.serving.checks import require_condition
from inpaint_tf.serving.graph_bytes import encode_unsigned, read_unsigned, slice_bytes, split_bytes
from inpaint_tf.serving.graph_segments import encode_png_chunk, find_payload, select_payloads

APP0, APP1, APP2 = b"\xff\xe0", b"\xff\xe1", b"\xff\xe2"
JFIF_PREFIX = b"JFIF\0"
RAW_EXIF_KEY = b"Raw profile type exif\0"
PNG_COLOR_CHUNKS = b"cICP", b"sRGB", b"gAMA", b"cHRM"
MAX_COLOR_CHUNK_SIZE = 36  # with its type
MAX_COMPRESSED_SIZE = 2**18  # Deflate can expand data a thousandfold
MAX_BLOCK_SIZE = 2**21
EXIF_ENTRY_SIZE = 12
SHORT_TYPES, LONG_TYPES = (3, 8), (4, 9)  # EXIF's, unsigned and signed


class Resolution(NamedTuple):
    density: tf.Tensor  # float32 [2]: horizontal and vertical, as displayed
    is_dpi: tf.Tensor  # otherwise `density` gives only the pixel aspect ratio


def read_orientation(segments: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    """Reads the orientation from the same sources as `image_io.decoding.read_orientation`.

    Args:
        segments: string [count], from before and after the pixels.
        label: The start of an error message.

    Returns:
        An int32 scalar from 1 to 8.
    """
    exif = find_payload(segments, b"eXIf") + find_payload(segments, APP1 + EXIF_PREFIX)
    block = tf.cond(exif == b"", lambda: _read_raw_exif_profile(segments, label), lambda: exif)
    block = graph_bytes.remove_prefix(block, EXIF_PREFIX)
    little_endian = slice_bytes(block, 0, 2) == b"II"
    offset = read_unsigned(block, 4, 4, little_endian)
    count = read_unsigned(block, offset, 2, little_endian)
    entries = tf.io.decode_raw(slice_bytes(block, offset + 2, count * EXIF_ENTRY_SIZE), tf.uint8)
    entries = entries[: tf.size(entries) // EXIF_ENTRY_SIZE * EXIF_ENTRY_SIZE]
    pairs = tf.reshape(tf.cast(entries, tf.int32), [-1, EXIF_ENTRY_SIZE // 2, 2])
    words = tf.reduce_sum(pairs * tf.where(little_endian, [1, 256], [256, 1]), -1)
    is_short, is_long = (tf.reduce_any(words[:, 1:2] == t, -1) for t in (SHORT_TYPES, LONG_TYPES))
    values = words[:, 4] + tf.where(is_long, words[:, 5], 0)
    is_valid = (words[:, 0] == int(Tag.Orientation)) & (is_short | is_long) & (values <= 8)
    return tf.maximum(tf.reduce_max(tf.where(is_valid, values, 1)), 1)


def read_resolution(segments: tf.Tensor, orientation: tf.Tensor) -> Resolution:
    """Reads the JFIF or pHYs segment. Without a valid one, pixels are square and have no size."""
    jfif, physical = find_payload(segments, APP0 + JFIF_PREFIX), find_payload(segments, b"pHYs")
    # A missing segment reads as zeros.
    density = [
        read_unsigned(jfif, 3 + 2 * i, 2) + read_unsigned(physical, 4 * i, 4) for i in (0, 1)
    ]
    units = [
        read_unsigned(jfif, 2, 1) == 1,
        read_unsigned(jfif, 2, 1) == 2,
        read_unsigned(physical, 8, 1) == 1,
    ]
    scale = tf.reduce_prod(tf.where(units, [1, 2.54, METERS_PER_INCH], 1.0))
    density = scale * tf.cast(tf.where(orientation > 4, density[::-1], density), tf.float32)
    is_valid = tf.reduce_all((density >= 1) & (density <= MAX_DENSITY))
    return Resolution(tf.where(is_valid, density, 1.0), is_valid & tf.reduce_any(units))


def read_rgb_profile(segments: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    """Returns the ICC profile, or no bytes if it is for grayscale or CMYK: the output is RGB."""
    chunk = find_payload(segments, b"iCCP")
    profile = tf.cond(
        chunk != b"",
        lambda: _decompress_block(split_bytes(chunk, b"\0\0", 1)[-1], label),
        # Each of a JPEG's parts starts with its number and the part count.
        lambda: tf.strings.reduce_join(
            tf.strings.substr(select_payloads(segments, APP2 + ICC_PREFIX), 2, -1)
        ),
    )
    size = tf.strings.length(profile)
    message = f": the ICC profile must have <= {MAX_BLOCK_SIZE} bytes, got "
    profile = require_condition(profile, size <= MAX_BLOCK_SIZE, label, message, size, ".")
    return tf.where(slice_bytes(profile, 16, 4) == b"RGB ", profile, b"")


def encode_png_metadata(
    segments: tf.Tensor, profile: tf.Tensor, resolution: Resolution
) -> tf.Tensor:
    """Returns the chunks for `profile`, `resolution`, and the color chunks among `segments`."""
    clipped = tf.strings.substr(segments, 0, MAX_COLOR_CHUNK_SIZE)
    color_chunks = [name + select_payloads(clipped, name)[:1] for name in PNG_COLOR_CHUNKS]
    profile_chunk = tf.cond(
        profile != b"",
        lambda: b"iCCPICC profile\0\0" + graph_bytes.encode_zlib(profile)[None],
        lambda: tf.zeros([0], tf.string),
    )
    density, is_dpi = resolution
    x, y = tf.unstack(tf.round(density / tf.where(is_dpi, METERS_PER_INCH, 1.0)), 2)
    physical = b"pHYs" + encode_unsigned(x, 4) + encode_unsigned(y, 4) + encode_unsigned(is_dpi, 1)
    physical_chunk = physical[None][: tf.cast(is_dpi | (x != y), tf.int32)]
    chunks = tf.concat([profile_chunk, *color_chunks, physical_chunk], 0)
    return tf.strings.reduce_join(tf.map_fn(encode_png_chunk, chunks))


def encode_jpeg_metadata(profile: tf.Tensor, resolution: Resolution) -> tf.Tensor:
    """Returns the JFIF segment for `resolution`, and the segments for `profile`."""

    def build_icc_segment(part: tf.Tensor, number: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        header = ICC_PREFIX + encode_unsigned(number, 1) + encode_unsigned(count, 1)
        return _encode_jpeg_segment(APP2, header + part)

    x, y = (encode_unsigned(value, 2) for value in tf.unstack(tf.round(resolution.density), 2))
    jfif = JFIF_PREFIX + b"\1\1" + encode_unsigned(resolution.is_dpi, 1) + x + y + b"\0\0"
    icc_segments = graph_bytes.split_into_frames(profile, MAX_ICC_PART_SIZE, build_icc_segment)
    return _encode_jpeg_segment(APP0, jfif) + icc_segments


def _encode_jpeg_segment(marker: bytes, payload: tf.Tensor) -> tf.Tensor:
    return marker + encode_unsigned(tf.strings.length(payload) + 2, 2) + payload


def _read_raw_exif_profile(segments: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    """ImageMagick's text has the profile's name, its length, and then hexadecimal digits."""
    plain, compressed, international = (
        find_payload(segments, name + RAW_EXIF_KEY) for name in (b"tEXt", b"zTXt", b"iTXt")
    )
    # An iTXt chunk has a compression flag, a method, and two strings before its text.
    after_flags = slice_bytes(international, 2, MAX_BLOCK_SIZE)
    international_text = tf.strings.reduce_join(split_bytes(after_flags, b"\0", 2)[2:])
    payload = plain + slice_bytes(compressed, 1, MAX_BLOCK_SIZE) + international_text
    is_compressed = (compressed != b"") | (read_unsigned(international, 0, 1) == 1)
    text = tf.cond(is_compressed, lambda: _decompress_block(payload, label), lambda: payload)
    digits = tf.strings.reduce_join(split_bytes(slice_bytes(text, 0, MAX_BLOCK_SIZE), b"", 2)[2:])
    return graph_bytes.decode_hexadecimal(digits)


def _decompress_block(data: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    size = tf.strings.length(data)
    message = f": a compressed ICC or EXIF profile must have <= {MAX_COMPRESSED_SIZE} bytes, got "
    data = require_condition(data, size <= MAX_COMPRESSED_SIZE, label, message, size, ".")
    return tf.io.decode_compressed(data, "ZLIB")
