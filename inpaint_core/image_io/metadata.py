"""An image file's metadata, without anything that could still show the inpainted content."""

import contextlib
import dataclasses
import io
import re
from fractions import Fraction
from typing import Any, NamedTuple

from PIL import Image, TiffTags

from inpaint_core.image_io import decoding
from inpaint_core.image_io.color import ColorSpace
from inpaint_core.image_io.exif import IFD, METADATA_ERRORS, Directory, Entry, Tag, read_exif
from inpaint_core.image_io.iptc import Datasets, read_iptc
from inpaint_core.image_io.jpeg.segments import MAX_PAYLOAD_SIZE
from inpaint_core.image_io.xmp import sanitize_xmp

# PNG text that is another metadata block, a drawing's source or a whole image.
UNSAFE_TEXT_KEY = re.compile(r"XML:|exif|Raw profile type|mxfile|mxGraphModel|application/")
# A data URL, or a JPEG or PNG signature in base64 or hexadecimal.
EMBEDDED_IMAGE = re.compile(r"data:image|/9j/4|iVBORw0KGgo|(?i:ffd8ff|89504e470d0a)")
# The PNG keyword and the IPTC dataset that correspond to an EXIF tag.
CREDIT_FIELDS = {
    Tag.Artist: ("Author", (2, 80)),
    Tag.Copyright: ("Copyright", (2, 116)),
    Tag.ImageDescription: ("Description", (2, 120)),
}
UNITS_PER_INCH = {2: 1, 3: 2.54}  # by EXIF's ResolutionUnit
MAX_DENSITY = 2**16 - 1  # JFIF's limit


class Resolution(NamedTuple):
    """Horizontal and vertical pixel density."""

    x: float
    y: float
    is_dpi: bool  # otherwise they are integers that give only the pixel aspect ratio

    def apply_orientation(self, orientation: int) -> Resolution:
        """Swaps the axes if the EXIF `orientation` does."""
        return self._replace(x=self.y, y=self.x) if orientation > 4 else self


@dataclasses.dataclass(frozen=True)
class Metadata:
    exif: Directory  # without the orientation
    xmp: bytes | None
    iptc: Datasets
    text: dict[str, str]  # a PNG's text chunks, or a JPEG's comment
    resolution: Resolution | None  # as displayed
    color_space: ColorSpace

    @classmethod
    def from_image(cls, image: Image.Image, file: decoding.File) -> Metadata:
        """Reads and sanitizes a file's metadata.

        Args:
            image: The result of `open_image(file)`, before decoding drops a TIFF's orientation.
            file: The same file.
        """
        orientation = decoding.read_orientation(image)
        with decoding.open_stream(file) as stream:
            color_space = ColorSpace.from_image(image, stream)
            stream.seek(0)
            is_tiff = image.format == "TIFF"
            exif = read_exif(stream if is_tiff else io.BytesIO(decoding.read_exif_block(image)))
        text = _read_text(image)  # also loads the chunks that follow a PNG's pixels
        xmp = image.info.get("xmp") or decoding.read_raw_profile(image, "xmp")
        resolution = _read_resolution(image, exif)
        return cls(
            exif=exif,
            xmp=sanitize_xmp(xmp) if isinstance(xmp, bytes) else None,
            iptc=read_iptc(image),
            text=text,
            resolution=resolution and resolution.apply_orientation(orientation),
            color_space=color_space,
        )

    def build_exif(self, format: str, height: int, width: int) -> Directory:
        """Builds an output file's EXIF.

        Args:
            format: The output format. EXIF receives the fields that it cannot store elsewhere.
            height: The stored height in pixels.
            width: The stored width in pixels.

        Returns:
            The main directory, without an orientation.
        """
        exif = self._collect_credits(format) | self.exif
        if self.resolution and (format not in ("JPEG", "PNG") or Tag.XResolution in exif):
            exif[Tag.XResolution] = Entry(TiffTags.RATIONAL, self.resolution.x)
            exif[Tag.YResolution] = Entry(TiffTags.RATIONAL, self.resolution.y)
            exif[Tag.ResolutionUnit] = Entry(TiffTags.SHORT, 2 if self.resolution.is_dpi else 1)
        if IFD.Exif in exif:
            subdirectory = dict(exif[IFD.Exif].value)
            for tag, length in ((Tag.ExifImageWidth, width), (Tag.ExifImageHeight, height)):
                if tag in subdirectory:
                    subdirectory[tag] = Entry(TiffTags.LONG, length)
            exif[IFD.Exif] = Entry(TiffTags.LONG, subdirectory)
        return exif

    def _collect_credits(self, format: str) -> Directory:
        text = {} if format == "PNG" else self.text
        iptc = [] if format in ("JPEG", "TIFF", "PNG") else self.iptc
        credits: Directory = {}
        for tag, (keyword, credit_key) in CREDIT_FIELDS.items():
            iptc_value = b"; ".join(value for key, value in iptc if key == credit_key)
            if value := text.get(keyword, "").encode() or iptc_value:
                credits[tag] = Entry(TiffTags.ASCII, value)
        return credits


def _read_text(image: Any) -> dict[str, str]:
    text = getattr(image, "text", {})
    if comments := [value for name, value in getattr(image, "applist", ()) if name == "COM"]:
        # A full segment is continued by the next one. Any other is a comment of its own.
        lines = (value + b"\n" * (len(value) < MAX_PAYLOAD_SIZE) for value in comments)
        text = {"Comment": b"".join(lines).removesuffix(b"\n").decode(errors="replace")}
    return {
        key: value
        for key, value in text.items()
        if 0 < len(key) < 80
        and not UNSAFE_TEXT_KEY.match(key)
        and not EMBEDDED_IMAGE.search("".join(value.split()))  # a signature may span lines
    }


def _read_resolution(image: Image.Image, exif: Directory) -> Resolution | None:
    """Where EXIF and the format's own field disagree, the lower value is a program's default."""
    candidates = [_read_native_resolution(image)]
    with contextlib.suppress(*METADATA_ERRORS):
        unit = exif[Tag.ResolutionUnit].value if Tag.ResolutionUnit in exif else 2
        x, y = (float(exif[tag].value) for tag in (Tag.XResolution, Tag.YResolution))
        scale = UNITS_PER_INCH.get(unit, 1)
        candidates.append(_normalize_resolution(x * scale, y * scale, unit in UNITS_PER_INCH))
    # A bare aspect ratio is never a default.
    return max(filter(None, candidates), key=lambda value: (not value.is_dpi, value), default=None)


def _read_native_resolution(image: Image.Image) -> Resolution | None:
    """Pillow reports a default `dpi` for a JPEG or a TIFF that has none."""
    info = image.info
    if "dpi" in info and (image.format in ("PNG", "BMP") or info.get("jfif_unit")):
        return _normalize_resolution(*info["dpi"], is_dpi=True)  # type: ignore[misc]
    pixel_width, pixel_height = info.get("pixel_aspect_ratio", (1, 1))  # HEIF
    x, y = info.get("aspect") or info.get("jfif_density") or (pixel_height, pixel_width)
    return _normalize_resolution(x, y, is_dpi=False)


def _normalize_resolution(x: float, y: float, is_dpi: bool) -> Resolution | None:
    """Returns None for values that give neither a plausible DPI nor non-square pixels."""
    if is_dpi and 1 < x <= MAX_DENSITY and 1 < y <= MAX_DENSITY:
        return Resolution(round(x, 1), round(y, 1), True)  # a PNG's 300 DPI is 299.9994
    if x == y or not (x < 100 * y and y < 100 * x):
        return None
    return Resolution(*Fraction(x / y).limit_denominator(600).as_integer_ratio(), False)
