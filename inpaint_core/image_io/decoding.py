"""Decodes image files to arrays, in their display orientation."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageCms, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from inpaint_core.errors import UserError
from inpaint_core.image_io import formats
from inpaint_core.image_io.exif import EXIF_PREFIX
from inpaint_core.image_io.jpeg import segments

Tag = ExifTags.Base
MAX_PIXELS = 150_000_000
NEARLY_OPAQUE = 0.98  # matting tools leave alpha a few levels below its maximum
PNG_BIT_DEPTH_OFFSET = 24
WHITE_IS_ZERO, PREMULTIPLIED_ALPHA = 0, (1,)  # TIFF's PhotometricInterpretation and ExtraSamples
FLIP_CODES = {2: 1, 6: 1, 4: 0, 8: 0, 3: -1, 7: -1}  # `cv2.flip`'s, by EXIF orientation
RGB_WITHOUT_ORIENTATION = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION

# Pillow's default refuses a PNG whose XMP or ICC profile decompresses to over 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 16 * 2**20)
# Lets Pillow read the header of a 16-bit grayscale TIFF with alpha. imagecodecs reads its pixels.
for byte_order, raw_mode in ((b"II", "LA;16L"), (b"MM", "LA;16B")):
    layout = (byte_order, 1, (1,), 1, (16, 16), (2,))
    TiffImagePlugin.OPEN_INFO.setdefault(layout, ("RGBA", raw_mode))

File = Path | io.BytesIO


class NamedBytes(io.BytesIO):
    """A file in memory, with a name for error messages."""

    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(data)
        self._name = name

    def __str__(self) -> str:
        return self._name


def validate_image_size(height: int, width: int, name: object) -> None:
    """Raises a `UserError` that starts with `name` if the image exceeds `MAX_PIXELS`."""
    if height * width > MAX_PIXELS:
        raise _create_size_error(f"{name} ({width}x{height})")


def is_image_name(name: str) -> bool:
    """Whether the base name `name` has a supported suffix, in any case, and is not hidden."""
    return not name.startswith(".") and name[name.rfind(".") :].lower() in formats.FORMATS


@contextlib.contextmanager
def open_image(file: File) -> Iterator[Image.Image]:
    """Opens `file` with Pillow, reading only its header.

    Raises:
        UserError: For any decoding failure, also inside the `with` block.
    """
    try:
        with Image.open(file, formats=formats.READABLE_FORMATS) as image:
            validate_image_size(image.height, image.width, file)
            if isinstance(image, TiffImagePlugin.TiffImageFile):
                _prepare_tiff(image)
            elif isinstance(image, JpegImagePlugin.JpegImageFile):
                _accept_missing_end_marker(image, file)
            yield image
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise _create_size_error(file) from error
    except formats.DECODING_ERRORS as error:
        if not (reason := getattr(error, "strerror", None)):
            with open_stream(file) as stream:
                reason = formats.diagnose_failure(stream, error)
        raise UserError(f"Cannot read {file}: {reason}.") from error


def open_stream(file: File) -> BinaryIO:
    """Returns a new stream over `file`, so that Pillow's keeps its position."""
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue())


def read_bytes(file: File, count: int = -1) -> bytes:
    """Returns the first `count` bytes of `file`, by default all."""
    with open_stream(file) as stream:
        return stream.read(count)


def decode_image(image: Image.Image, file: File) -> np.ndarray:
    """Decodes a file at its full bit depth, and applies its EXIF orientation.

    Args:
        image: The result of `open_image(file)`.
        file: The same file.

    Returns:
        uint8 or uint16 [height, width, channels]: grayscale or RGB, then any alpha.
    """
    if image.format == "PNG" and _needs_libpng(image, file):
        pixels = imagecodecs.png_decode(read_bytes(file))
    elif image.format == "TIFF" and _is_high_bit_depth_tiff(image):
        pixels = _decode_high_bit_depth_tiff(image, file)
    elif image.format == "HEIF" and image.info["bit_depth"] > 8:
        pixels = _decode_high_bit_depth_heif(file)
    elif image.format == "AVIF":
        pixels = _decode_avif(file)
    else:
        return convert_to_array(image)
    if pixels.dtype.kind != "u" or pixels.itemsize > 2:
        raise ValueError(f"its samples are {pixels.dtype}; convert it to 8 or 16 unsigned bits")
    return apply_orientation(np.atleast_3d(pixels), read_orientation(image))


def convert_to_array(image: Image.Image) -> np.ndarray:
    """Like `decode_image`, for any Pillow image. Modes I and F keep their 32 bits."""
    pixels = np.atleast_3d(np.asarray(_convert_to_gray_or_rgb(image)))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.dtype == np.uint16 and "transparency" in image.info:
        pixels = np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
    # The orientation is read last: Pillow rotates a TIFF as it loads it, and then drops the tag.
    return apply_orientation(pixels, read_orientation(image))


def read_rgb(file: File, shortest_side: int | None = None) -> np.ndarray:
    """Reads a file as a network's input.

    Args:
        file: An image in any supported format.
        shortest_side: If given, a JPEG may be decoded at a reduced size, down to this length.

    Returns:
        uint8 [height, width, 3], in the display orientation.
    """
    with open_image(file) as image:
        if shortest_side and min(image.size) >= 2 * shortest_side:
            image.draft(None, (shortest_side, shortest_side))
        elif (image.format, image.mode) == ("JPEG", "RGB"):
            # The same pixels in one call, whereas Pillow repeatedly acquires the GIL.
            encoded = np.frombuffer(read_bytes(file), np.uint8)
            pixels = cv2.imdecode(encoded, RGB_WITHOUT_ORIENTATION)
            if pixels is not None:  # otherwise Pillow reports the cause
                return apply_orientation(pixels, read_orientation(image))
        return convert_to_rgb8(decode_image(image, file))


def read_exif_block(image: Image.Image) -> bytes:
    """Returns the EXIF of `image` from its TIFF header on, or no bytes if it has none."""
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # the chunk may follow the pixels
    block = image.info.get("exif")
    if not isinstance(block, bytes | bytearray):
        block = read_raw_profile(image, "exif")
    # Pillow adds the prefix to a PNG's chunk, which some programs write with one.
    return bytes(block).removeprefix(EXIF_PREFIX).removeprefix(EXIF_PREFIX)


def read_raw_profile(image: Image.Image, name: str) -> bytes:
    """Returns the metadata block `name` that ImageMagick stores as PNG text, or no bytes."""
    with contextlib.suppress(ValueError, LookupError):
        _, _, *hex_lines = image.info[f"Raw profile type {name}"].split()
        return bytes.fromhex("".join(hex_lines))
    return b""


def read_orientation(image: Image.Image) -> int:
    """Returns the main EXIF directory's orientation. Viewers ignore XMP's, which Pillow obeys."""
    if image.format == "TIFF":
        return image.getexif().get(Tag.Orientation, 1)
    exif, block = Image.Exif(), read_exif_block(image)
    with contextlib.suppress(*formats.DECODING_ERRORS):
        exif.load(block)
    orientation = exif.get(Tag.Orientation)
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Transforms stored `pixels` [height, width, ...] as an EXIF `orientation` displays them.

    It copies with OpenCV, because NumPy is several times slower on a rotated view.
    """
    result = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    if orientation in (5, 6, 7, 8):
        result = cv2.transpose(result)
    if orientation in FLIP_CODES:
        result = cv2.flip(result, FLIP_CODES[orientation])
    return result.view(pixels.dtype).reshape(*result.shape[:2], *pixels.shape[2:])


def undo_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `apply_orientation`."""
    return apply_orientation(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def convert_to_rgb8(pixels: np.ndarray) -> np.ndarray:
    """Converts the result of `decode_image` to uint8 [height, width, 3], dropping alpha."""
    color = convert_to_uint8(drop_alpha(pixels))
    return color if color.shape[-1] == 3 else cv2.cvtColor(color, cv2.COLOR_GRAY2RGB)


def convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Rescales uint8 or uint16 `pixels` [height, width, channels] to uint8."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=1 / 257))


def is_grayscale(pixels: np.ndarray) -> bool:
    """Whether `pixels` [..., channels] has one color channel."""
    return pixels.shape[-1] < 3


def has_alpha(pixels: np.ndarray) -> bool:
    """Whether the last channel of `pixels` [..., channels] is alpha."""
    return pixels.shape[-1] in (2, 4)


def drop_alpha(pixels: np.ndarray) -> np.ndarray:
    """Returns a view of the color channels of `pixels` [..., channels]."""
    return pixels[..., :-1] if has_alpha(pixels) else pixels


def _create_size_error(name: object) -> UserError:
    return UserError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")


def _prepare_tiff(image: TiffImagePlugin.TiffImageFile) -> None:
    if Tag.DNGVersion in image.tag_v2 or image.tag_v2.get(Tag.NewSubfileType) == 1:
        raise ValueError(formats.CAMERA_RAW_REASON)  # Pillow would read its thumbnail
    exif, orientation = image.getexif(), image.tag_v2.get(Tag.Orientation, 1)
    if exif.get(Tag.Orientation, 1) != orientation:  # Pillow read XMP's, and set the size from it
        exif[Tag.Orientation] = orientation
        image._setup()


def _accept_missing_end_marker(image: Any, file: File) -> None:
    """Supplies the EOI marker if the decoder reaches the end of an otherwise complete file."""
    stream = image.fp

    def read_chunk(size: int) -> bytes:
        if chunk := stream.read(size):
            return chunk
        return segments.EOI if segments.has_complete_scan(read_bytes(file)) else b""

    image.load_read = read_chunk


def _convert_to_gray_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        with contextlib.suppress(ImageCms.PyCMSError):  # viewers ignore an invalid profile too
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    if image.mode.startswith(("I", "F")):
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def _needs_libpng(image: Image.Image, file: File) -> bool:
    """Pillow truncates color to 8 bits, and loses color-key transparency at some bit depths."""
    has_color_key = image.mode != "P" and "transparency" in image.info
    return has_color_key or read_bytes(file, PNG_BIT_DEPTH_OFFSET + 1)[PNG_BIT_DEPTH_OFFSET] == 16


def _is_high_bit_depth_tiff(image: Any) -> bool:
    return image.mode != "CMYK" and image.tag_v2.get(Tag.BitsPerSample, [1])[0] > 8


def _decode_high_bit_depth_tiff(image: Any, file: File) -> np.ndarray:
    """Returns the samples at full range, with black at 0 and straight alpha."""
    tags, pixels = image.tag_v2, imagecodecs.tiff_decode(read_bytes(file))
    if pixels.dtype != np.uint16:
        return pixels
    if pixels.ndim == 3 and tags.get(Tag.PlanarConfiguration) == 2:
        pixels = np.moveaxis(pixels, 0, -1)
    pixels = np.atleast_3d(pixels)[..., : len(image.getbands())]  # drops unspecified extra samples
    pixels <<= 16 - tags[Tag.BitsPerSample][0]
    color = drop_alpha(pixels)
    if tags.get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
        np.invert(color, out=color)
    if tags.get(Tag.ExtraSamples) == PREMULTIPLIED_ALPHA:
        for channel in np.moveaxis(color, -1, 0):
            channel[...] = cv2.divide(channel, pixels[..., -1], scale=65535)
    return pixels


def _decode_avif(file: File) -> np.ndarray:
    """Pillow fails on an AVIF of over 44 megapixels, and truncates its samples to 8 bits."""
    data = read_bytes(file)
    pixels = imagecodecs.avif_decode(data, index=0, numthreads=os.process_cpu_count())
    if pixels.dtype == np.uint16:
        bit_depth = imagecodecs.avif_info(data)["bitspersample"]
        pixels = pixels << (16 - bit_depth) | pixels >> (2 * bit_depth - 16)
    return pixels


def _decode_high_bit_depth_heif(file: File) -> np.ndarray:
    import pillow_heif

    return np.array(pillow_heif.open_heif(read_bytes(file), convert_hdr_to_8bit=False))
