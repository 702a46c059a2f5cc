"""Decodes and encodes PNG and JPEG files in TensorFlow ops, for the `encoded` signatures."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.image_io import formats
from inpaint_core.image_io.encoding import PNG_HEADER_SIZE
from inpaint_core.image_io.jpeg.segments import EOI, SCAN_PROBES, SOI
from inpaint_tf.serving import graph_metadata, graph_segments
from inpaint_tf.serving.checks import require_condition, require_image_size
from inpaint_tf.serving.graph_bytes import get_length, read_unsigned, slice_bytes, split_bytes

JFIF_HEADER_SIZE = 20  # the SOI marker and the JFIF segment that TensorFlow writes
MAX_JPEG_SIDE_LENGTH = formats.MAX_SIDE_LENGTHS["JPEG"]


class EncodedImage(NamedTuple):
    """A PNG or a JPEG of an acceptable size. All fields but `segments` are scalars."""

    data: tf.Tensor
    label: tf.Tensor  # the start of an error message
    is_png: tf.Tensor
    is_grayscale_png: tf.Tensor  # without transparency
    has_alpha: tf.Tensor
    orientation: tf.Tensor
    segments: tf.Tensor  # those before the pixels


def read_image_size(data: tf.Tensor, label: tf.Tensor, max_pixels: int) -> tf.Tensor:
    """Reads the size from a file's header, and refuses any other format or over `max_pixels`.

    Args:
        data: The file, as a string scalar.
        label: The start of an error message.
        max_pixels: The limit on height times width.

    Returns:
        int64 [2]: the stored height and width.
    """
    is_png, is_jpeg = _is_png(data), slice_bytes(data, 0, 3) == formats.JPEG_SIGNATURE
    data = require_condition(data, is_png | is_jpeg, label, ": it is not a PNG or a JPEG.")

    def read_jpeg_size() -> tf.Tensor:
        has_scan = tf.size(split_bytes(data, graph_segments.START_OF_SCAN, 1)) > 1
        stream = require_condition(data, has_scan, label, f": {formats.TRUNCATED_REASON}.")
        return tf.io.extract_jpeg_shape(stream, tf.int64)[:2]

    size = tf.cond(
        is_png,
        lambda: tf.stack([read_unsigned(data, 20, 4), read_unsigned(data, 16, 4)]),
        read_jpeg_size,
    )
    return require_image_size(size, size, label, max_pixels)


def open_image(data: tf.Tensor, label: tf.Tensor, max_pixels: int) -> EncodedImage:
    """Reads a file's metadata without decoding it. The arguments are `read_image_size`'s."""
    with tf.control_dependencies([read_image_size(data, label, max_pixels)]):
        data = tf.identity(data)
    is_png = _is_png(data)
    header, trailer = graph_segments.read_segments(data, is_png, label)
    with tf.control_dependencies([trailer]):  # so that a truncated PNG never reaches the decoder
        data = tf.identity(data)
    color_type = read_unsigned(data, 25, 1)
    has_color_key = tf.size(graph_segments.select_payloads(header, b"tRNS")) > 0
    has_alpha = is_png & ((color_type >= 4) | has_color_key)
    is_grayscale_png = is_png & (color_type == 0) & ~has_alpha
    orientation = graph_metadata.read_orientation(tf.concat([header, trailer], 0), label)
    return EncodedImage(data, label, is_png, is_grayscale_png, has_alpha, orientation, header)


def decode_rgba(image: EncodedImage, dtype: tf.DType = tf.uint8) -> tf.Tensor:
    """Returns the stored [height, width, 4]. A JPEG's values stay below 256 in any `dtype`."""

    def decode_opaque() -> tf.Tensor:
        color = tf.cond(
            image.is_png,
            lambda: tf.io.decode_png(image.data, 3, dtype),
            lambda: tf.cast(_decode_jpeg(image), dtype),
        )
        alpha = tf.fill(tf.shape(color)[:2], tf.constant(dtype.max, dtype))
        return tf.concat([color, alpha[..., None]], -1)

    return tf.cond(image.has_alpha, lambda: tf.io.decode_png(image.data, 4, dtype), decode_opaque)


def apply_orientation(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Applies an EXIF `orientation` to [height, width] or [height, width, channels]."""

    def is_any_of(*values: int) -> tf.Tensor:
        return tf.reduce_any(orientation == values)

    permutation = [1, 0, 2][: pixels.shape.rank]
    transposed = tf.cond(orientation > 4, lambda: tf.transpose(pixels, permutation), lambda: pixels)
    axes = tf.where([is_any_of(3, 4, 7, 8), is_any_of(2, 3, 6, 7)])[:, 0]
    flipped = tf.cond(tf.size(axes) > 0, lambda: tf.reverse(transposed, axes), lambda: transposed)
    return tf.ensure_shape(flipped, [None, None, *pixels.shape[2:]])


def require_encodable_size(size: tf.Tensor, jpeg_quality: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    """Returns `size`, the height and width, if the format of `jpeg_quality` can store it."""
    is_valid = (jpeg_quality == 0) | (tf.reduce_max(size) <= MAX_JPEG_SIDE_LENGTH)
    message = f": a JPEG's height and width must be <= {MAX_JPEG_SIDE_LENGTH}, got "
    return require_condition(size, is_valid, label, message, size, "; send jpeg_quality 0.")


def encode_image(rgba: tf.Tensor, source: EncodedImage, jpeg_quality: tf.Tensor) -> tf.Tensor:
    """Encodes pixels with the color space and the resolution of their source.

    Args:
        rgba: uint8 [height, width, 4].
        source: The file that `rgba` was decoded from.
        jpeg_quality: An int32 scalar from 1 to 100, or 0 for a PNG.

    Returns:
        A string scalar.
    """
    profile = graph_metadata.read_rgb_profile(source.segments, source.label)
    resolution = graph_metadata.read_resolution(source.segments, source.orientation)
    is_opaque = tf.reduce_min(rgba[..., 3]) == 255

    def encode_png() -> tf.Tensor:
        stream = tf.io.encode_png(tf.cond(is_opaque, lambda: rgba[..., :3], lambda: rgba), 2)
        chunks = graph_metadata.encode_png_metadata(source.segments, profile, resolution)
        header = tf.strings.substr(stream, 0, PNG_HEADER_SIZE)
        return header + chunks + tf.strings.substr(stream, PNG_HEADER_SIZE, -1)

    def encode_jpeg() -> tf.Tensor:
        message = ": a JPEG has no transparency; send jpeg_quality 0."
        rgb = require_condition(rgba, is_opaque, source.label, message)[..., :3]
        stream = tf.raw_ops.EncodeJpegVariableQuality(images=rgb, quality=jpeg_quality)
        # This replaces TensorFlow's JFIF segment, which always declares 300 DPI.
        segments = graph_metadata.encode_jpeg_metadata(profile, resolution)
        return SOI + segments + tf.strings.substr(stream, JFIF_HEADER_SIZE, -1)

    return tf.cond(jpeg_quality == 0, encode_png, encode_jpeg)


def _is_png(data: tf.Tensor) -> tf.Tensor:
    return slice_bytes(data, 0, len(formats.PNG_SIGNATURE)) == formats.PNG_SIGNATURE


def _decode_jpeg(image: EncodedImage) -> tf.Tensor:
    """Accepts a missing EOI marker by the same test as `segments.has_complete_scan`."""

    def decode_with_suffix(suffix: bytes) -> tf.Tensor:
        return tf.io.decode_jpeg(image.data + suffix, 3, dct_method="INTEGER_ACCURATE")

    pixels = decode_with_suffix(SCAN_PROBES[0])
    is_complete = tf.cond(
        slice_bytes(image.data, get_length(image.data) - len(EOI), len(EOI)) == EOI,
        lambda: tf.constant(True),
        lambda: tf.reduce_all(pixels == decode_with_suffix(SCAN_PROBES[1])),
    )
    return require_condition(pixels, is_complete, image.label, f": {formats.TRUNCATED_REASON}.")
