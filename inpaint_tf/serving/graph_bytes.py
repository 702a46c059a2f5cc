"""Byte-string primitives in TensorFlow ops. Each `data` is a string scalar."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

CRC_POLYNOMIAL = 0xEDB88320
ADLER_MODULUS = 65_521
MAX_STORED_BLOCK_SIZE = 65_535  # Deflate's limit

type Integer = tf.Tensor | int
type FrameFunction = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def get_length(data: tf.Tensor) -> tf.Tensor:
    """Returns the length of `data` in bytes, as int64."""
    return to_int64(tf.strings.length(data))


def to_int64(values: Integer) -> tf.Tensor:
    """Casts `values` to int64, which holds any offset that a file can contain."""
    return tf.cast(values, tf.int64)


def slice_bytes(data: tf.Tensor, offset: Integer, length: Integer) -> tf.Tensor:
    """Returns `data[offset : offset + length]`, clipped, since a file may hold any offset."""
    start = tf.minimum(to_int64(offset), get_length(data))
    return tf.strings.substr(data, start, tf.maximum(to_int64(length), 0))


def split_bytes(data: tf.Tensor, separator: bytes, max_split_count: int) -> tf.Tensor:
    """Like `bytes.split`, where an empty `separator` means whitespace. Returns string [parts]."""
    return tf.raw_ops.StringSplitV2(input=[data], sep=separator, maxsplit=max_split_count).values


def remove_prefix(data: tf.Tensor, prefix: bytes) -> tf.Tensor:
    """Like `bytes.removeprefix`."""
    offset = tf.where(slice_bytes(data, 0, len(prefix)) == prefix, len(prefix), 0)
    return tf.strings.substr(data, offset, -1)


def read_unsigned(
    data: tf.Tensor, offset: Integer, size: int, little_endian: tf.Tensor | bool = False
) -> tf.Tensor:
    """Returns the `size`-byte integer at `offset` as int64. Bytes past the end are zero."""
    digits = tf.io.decode_raw(slice_bytes(data, offset, size) + bytes(size), tf.uint8)[:size]
    weights = 256 ** np.arange(size, dtype=np.int64)
    return tf.reduce_sum(to_int64(digits) * tf.where(little_endian, weights, weights[::-1]))


def encode_unsigned(value: Integer, size: int, little_endian: bool = False) -> tf.Tensor:
    """Returns the low `size` bytes of the scalar `value`."""
    weights = 256 ** np.arange(size, dtype=np.int64)
    return _join_bytes(to_int64(value) // (weights if little_endian else weights[::-1]) % 256)


def decode_hexadecimal(text: tf.Tensor) -> tf.Tensor:
    """Decodes digits and whitespace. Returns no bytes if `text` has any other character."""
    whitespace, invalid = -1, -2
    table = np.full(256, invalid, np.int32)
    table[list(b" \t\r\n")] = whitespace
    table[list(b"0123456789abcdef")] = table[list(b"0123456789ABCDEF")] = range(16)
    codes = tf.gather(table, to_int64(tf.io.decode_raw(text, tf.uint8)))
    digits = tf.gather(codes, tf.where(codes >= 0)[:, 0])
    data = _join_bytes(digits[:-1:2] * 16 + digits[1::2])
    return tf.where(tf.reduce_any(codes == invalid), b"", data)


def split_into_frames(data: tf.Tensor, size: int, build_frame: FrameFunction) -> tf.Tensor:
    """Cuts `data` into parts of `size` bytes, and joins their frames.

    Args:
        data: The payload.
        size: The most bytes of one part.
        build_frame: Maps a part, its number from 1, and the part count to a string scalar.
    """
    count = (get_length(data) + size - 1) // size
    frames = tf.map_fn(
        lambda index: build_frame(slice_bytes(data, index * size, size), index + 1, count),
        tf.range(count),
        fn_output_signature=tf.string,
    )
    return tf.strings.reduce_join(frames)


def encode_zlib(data: tf.Tensor) -> tf.Tensor:
    """Wraps non-empty `data` in RFC 1950 with stored blocks, since no op compresses a string."""

    def build_block(part: tf.Tensor, number: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        length = get_length(part)
        lengths = (encode_unsigned(value, 2, little_endian=True) for value in (length, ~length))
        return tf.strings.join([encode_unsigned(number == count, 1), *lengths, part])

    sums = 1 + tf.cumsum(to_int64(tf.io.decode_raw(data, tf.uint8)))
    adler = tf.reduce_sum(sums) % ADLER_MODULUS * 2**16 + sums[-1] % ADLER_MODULUS
    blocks = split_into_frames(data, MAX_STORED_BLOCK_SIZE, build_block)
    return b"\x78\x01" + blocks + encode_unsigned(adler, 4)


def compute_crc32(data: tf.Tensor) -> tf.Tensor:
    """Returns the CRC-32 of at least four bytes, as int64.

    The checksum is linear over GF(2), so adjacent partial checksums merge in log(length) steps.
    """
    bit_weights = 2 ** np.arange(32, dtype=np.int64)
    bit_shift = np.vstack([CRC_POLYNOMIAL // bit_weights % 2, np.eye(31, 32)])
    byte_shift = tf.constant(np.linalg.matrix_power(bit_shift, 8) % 2, tf.float32)
    values = to_int64(tf.io.decode_raw(data, tf.uint8))
    values = tf.concat([255 - values[:4], values[4:]], 0)  # the register starts as all ones
    bits = tf.cast(values[:, None] // bit_weights[:8] % 2, tf.float32)

    def merge_pairs(checksums: tf.Tensor, shift: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        checksums = tf.pad(checksums, [(tf.shape(checksums)[0] % 2, 0), (0, 0)])
        return (checksums[::2] @ shift + checksums[1::2]) % 2, shift @ shift % 2

    checksums, _ = tf.while_loop(
        lambda checksums, _: tf.shape(checksums)[0] > 1,
        merge_pairs,
        (bits @ byte_shift[:8] % 2, byte_shift),
        shape_invariants=(tf.TensorShape([None, 32]), byte_shift.shape),
    )
    return tf.reduce_sum((1 - to_int64(checksums[0])) * bit_weights)


def _join_bytes(values: tf.Tensor) -> tf.Tensor:
    return tf.strings.reduce_join(tf.gather([bytes([value]) for value in range(256)], values))
