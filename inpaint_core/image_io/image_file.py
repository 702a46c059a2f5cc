"""Reads an image with its metadata, and writes it in any supported format."""

import dataclasses
import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from inpaint_core.errors import UserError
from inpaint_core.image_io import decoding, panorama
from inpaint_core.image_io.encoding import ENCODERS
from inpaint_core.image_io.exif import Tag
from inpaint_core.image_io.formats import FORMATS, HEIF_HINT, MAX_SIDE_LENGTHS, READABLE_FORMATS
from inpaint_core.image_io.jpeg.source import JpegSource
from inpaint_core.image_io.metadata import Metadata
from inpaint_core.image_io.source_encoding import SourceEncoding
from inpaint_core.storage.atomic import write_atomically


@dataclasses.dataclass(frozen=True)
class ImageFile:
    """A decoded image, with everything that is needed to write it like its source file."""

    pixels: np.ndarray  # as `decoding.decode_image` returns them
    metadata: Metadata
    format: str  # of the source file
    source_encoding: SourceEncoding

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> ImageFile:
        """Like `read`, for a file's content. Error messages refer to it as `name`."""
        return cls.read(decoding.NamedBytes(data, name))

    @classmethod
    def read(cls, file: decoding.File) -> ImageFile:
        """Decodes `file`, or raises a `UserError` that names it and the cause."""
        with decoding.open_image(file) as image:
            if _has_multiple_frames(image):
                raise UserError(f"{file} has several frames or pages: save one as its own file.")
        with decoding.open_image(file) as image:  # again, since seeking resets a TIFF's tags
            metadata = Metadata.from_image(image, file)
            pixels = decoding.decode_image(image, file)
            format = "JPEG" if image.format == "MPO" else str(image.format)
            return cls(pixels, metadata, format, SourceEncoding.from_image(image, file, pixels))

    def replace_pixels(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> ImageFile:
        """Returns a copy with other pixels. A JPEG output re-encodes only what has changed.

        Args:
            pixels: uint8 or uint16 [height, width, 1 to 4 channels].
            mask: bool [height, width], the inpainted region. Pixels that differ always count as
                inpainted, but a gain map may hold a highlight that the pixels do not show.
        """
        jpeg = self.source_encoding.jpeg
        if jpeg and mask is not None:
            jpeg = dataclasses.replace(jpeg, mask=jpeg.mask | mask)
        return self._replace_content(pixels, jpeg)

    @property
    def is_full_panorama(self) -> bool:
        """Whether the XMP declares an equirectangular image that spans 360° horizontally."""
        geometry = panorama.read_geometry(self.metadata.xmp, *self.pixels.shape[:2])
        return geometry is not None and geometry.width == geometry.full_width

    def pad_image(self, left: int, top: int, right: int, bottom: int) -> ImageFile:
        """Adds margins that repeat the edge pixels.

        Args:
            left: The left margin in pixels, as displayed. Likewise `top`, `right` and `bottom`.

        Returns:
            The padded image. Its GPano sizes and offsets are updated, or dropped if it would
            exceed the full panorama.

        Raises:
            UserError: If a margin is negative, or the result exceeds `MAX_PIXELS`.
        """
        margins = left, top, right, bottom
        if min(margins) < 0:
            raise UserError(f"margins must be >= 0, got {margins}.")
        if not any(margins):
            return self
        height, width = self.pixels.shape[:2]
        decoding.validate_image_size(
            top + height + bottom, left + width + right, "The padded image"
        )
        xmp = self.metadata.xmp and panorama.pad_geometry(self.metadata.xmp, height, width, margins)
        pixels = np.pad(self.pixels, ((top, bottom), (left, right), (0, 0)), "edge")
        jpeg = self.source_encoding.jpeg
        padded = self._replace_content(pixels, jpeg and jpeg.pad_image(*margins))
        return dataclasses.replace(padded, metadata=dataclasses.replace(self.metadata, xmp=xmp))

    def list_losses(self, format: str) -> list[str]:
        """Names the source's visible content that an output in `format` cannot keep."""
        source, jpeg = self.source_encoding, self.source_encoding.jpeg
        loses_jpeg_gain_map = jpeg and (
            jpeg.has_unsupported_gain_map or (jpeg.gain_map and format != "JPEG")
        )
        losses = {
            "HDR gain map": source.has_heif_gain_map or loses_jpeg_gain_map,
            "other stereo or multi-angle views": jpeg and jpeg.has_other_views,
        }
        return [name for name, is_lost in losses.items() if is_lost]

    def validate_format(self, format: str, ignore_alpha: bool = False) -> None:
        """Raises a `UserError` unless `format` can store the size, color space and transparency.

        Args:
            format: A value of `FORMATS`.
            ignore_alpha: Whether to skip the last check, since inpainting may remove transparency.
        """
        height, width = self.pixels.shape[:2]
        if max(height, width) > (limit := MAX_SIDE_LENGTHS.get(format, decoding.MAX_PIXELS)):
            raise UserError(
                f"Cannot write {format}: each side must be <= {limit:,} pixels, got "
                f"{width}x{height}; write TIFF."
            )
        color_space = self.metadata.color_space
        if not color_space.has_icc_equivalent and format not in ("HEIF", "AVIF", "PNG"):
            raise UserError(
                f"Cannot write {format}: it cannot describe the image's HDR color space (CICP "
                f"{color_space.cicp}); write HEIC, AVIF or PNG."
            )
        if format in ("JPEG", "BMP") and not ignore_alpha and _has_transparency(self.pixels):
            raise UserError(
                f"Cannot write {format}: it has no transparency; write PNG, WebP or TIFF."
            )

    def encode(self, format: str) -> bytes:
        """Returns a file in `format`, a value of `FORMATS`, or raises a `UserError`."""
        self.validate_format(format)
        try:
            return ENCODERS[format](self.pixels, self.metadata, self.source_encoding)
        except (ValueError, OSError, RuntimeError, struct.error) as error:
            raise UserError(f"Cannot write {format}: {' '.join(str(error).split())}.") from error

    def write(self, path: Path) -> None:
        """Writes the image atomically, in the format of the suffix of `path`."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(self.encode(get_output_format(path)))

    def _replace_content(self, pixels: np.ndarray, jpeg: JpegSource | None) -> ImageFile:
        source_encoding = dataclasses.replace(self.source_encoding, jpeg=jpeg)
        return dataclasses.replace(self, pixels=pixels, source_encoding=source_encoding)


def get_output_format(path: Path) -> str:
    """Returns the format for the suffix of `path`, or raises a `UserError` if it has none."""
    format = FORMATS.get(path.suffix.lower())
    if format is None:
        raise UserError(f"{path} must end in one of {', '.join(FORMATS)}.")
    if format not in READABLE_FORMATS:
        raise UserError(f"Cannot write {path}: {HEIF_HINT}.")
    return format


def _has_transparency(pixels: np.ndarray) -> bool:
    min_alpha = decoding.NEARLY_OPAQUE * np.iinfo(pixels.dtype).max
    return decoding.has_alpha(pixels) and pixels[..., -1].min() < min_alpha


def _has_multiple_frames(image: Image.Image) -> bool:
    """Previews, depth maps and a JPEG's secondary images do not count."""
    if image.format != "TIFF":
        return image.format != "MPO" and getattr(image, "is_animated", False)
    pages = ImageSequence.Iterator(image)
    return sum(not page.getexif().get(Tag.NewSubfileType, 0) & 1 for page in pages) > 1
