"""Reads and writes the metadata segments of a PNG or a JPEG, which TensorFlow's codecs ignore.

A segment is a string: a PNG chunk's type or a JPEG marker, followed by its payload.
"""

import tensorflow as tf

from inpaint_core.image_io.formats import PNG_SIGNATURE, TRUNCATED_REASON
from inpaint_tf.serving.checks import require_condition
from inpaint_tf.serving.graph_bytes import (
    compute_crc32,
    encode_unsigned,
    get_length,
    read_unsigned,
    slice_bytes,
    to_int64,
)

START_OF_SCAN = b"\xff\xda"
MAX_SEGMENT_COUNT = 1000  # on each side of the pixels
MAX_PIXEL_CHUNK_COUNT = 2**16
CHUNK_OVERHEAD = 12  # a PNG chunk's length, type and CRC


def read_segments(
    data: tf.Tensor, is_png: tf.Tensor, label: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Lists a file's segments.

    Args:
        data: A PNG or a JPEG, as a string scalar.
        is_png: A bool scalar.
        label: The start of an error message.

    Returns:
        string [count] of the segments before the pixels, and likewise of those after a PNG's.
    """
    start = tf.where(is_png, to_int64(len(PNG_SIGNATURE)), 2)
    offset, header = _read_until_pixels_or_end(data, start, is_png)

    def read_png_trailer() -> tf.Tensor:
        end, trailer = _read_until_pixels_or_end(data, _skip_pixel_chunks(data, offset), is_png)
        is_complete = end + CHUNK_OVERHEAD <= get_length(data)
        trailer = require_condition(trailer, is_complete, label, f": {TRUNCATED_REASON}.")
        message = ": the PNG has too many chunks; encode it again."
        return require_condition(trailer, _get_chunk_type(data, end) == b"IEND", label, message)

    return header, tf.cond(is_png, read_png_trailer, lambda: tf.zeros([0], tf.string))


def select_payloads(segments: tf.Tensor, prefix: bytes) -> tf.Tensor:
    """Returns string [count]: what follows `prefix` in each of `segments` that starts with it."""
    indices = tf.where(tf.strings.substr(segments, 0, len(prefix)) == prefix)[:, 0]
    return tf.strings.substr(tf.gather(segments, indices), len(prefix), -1)


def find_payload(segments: tf.Tensor, prefix: bytes) -> tf.Tensor:
    """Returns the first result of `select_payloads`, or no bytes."""
    return tf.strings.reduce_join(select_payloads(segments, prefix)[:1])


def encode_png_chunk(segment: tf.Tensor) -> tf.Tensor:
    """Adds the length field and the CRC to a scalar `segment`."""
    length = encode_unsigned(get_length(segment) - 4, 4)
    return length + segment + encode_unsigned(compute_crc32(segment), 4)


def _read_until_pixels_or_end(
    data: tf.Tensor, start: tf.Tensor, is_png: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the offset at which it stopped, and the segments."""

    def read_chunk(offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        length = read_unsigned(data, offset, 4)
        return slice_bytes(data, offset + 4, length + 4), offset + length + CHUNK_OVERHEAD

    def read_marker(offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        marker, length = slice_bytes(data, offset, 2), read_unsigned(data, offset + 2, 2)
        is_padding = marker == b"\xff\xff"
        payload = slice_bytes(data, offset + 4, tf.where(is_padding, to_int64(0), length - 2))
        return marker + payload, tf.where(is_padding, offset + 1, offset + 2 + length)

    def has_next(offset: tf.Tensor, _: tf.TensorArray) -> tf.Tensor:
        is_last_chunk = tf.reduce_any(_get_chunk_type(data, offset) == [b"IDAT", b"IEND"])
        is_last = tf.where(is_png, is_last_chunk, slice_bytes(data, offset, 2) == START_OF_SCAN)
        return ~is_last & (offset < get_length(data))

    def read_next(offset: tf.Tensor, segments: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        segment, end = tf.cond(is_png, lambda: read_chunk(offset), lambda: read_marker(offset))
        return end, segments.write(segments.size(), segment)

    empty = tf.TensorArray(tf.string, 0, dynamic_size=True, element_shape=[])
    end, segments = tf.while_loop(
        has_next, read_next, (start, empty), maximum_iterations=MAX_SEGMENT_COUNT
    )
    return end, segments.stack()


def _skip_pixel_chunks(data: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    return tf.while_loop(
        lambda offset: _get_chunk_type(data, offset) == b"IDAT",
        lambda offset: [offset + read_unsigned(data, offset, 4) + CHUNK_OVERHEAD],
        [start],
        maximum_iterations=MAX_PIXEL_CHUNK_COUNT,
    )[0]


def _get_chunk_type(data: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
    return slice_bytes(data, offset + 4, 4)
