"""One encoder for each format, from pixels in their display orientation to a file's bytes."""

import bisect
import io
import itertools
import struct
import zlib
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin
from PIL.TiffTags import BYTE, LONG, SHORT, UNDEFINED

from inpaint_core.image_io import decoding
from inpaint_core.image_io.color import NCLX_CODES
from inpaint_core.image_io.decoding import is_grayscale
from inpaint_core.image_io.exif import EXIF_PREFIX, Entry, Tag, serialize_exif
from inpaint_core.image_io.iptc import serialize_iptc
from inpaint_core.image_io.jpeg.encoder import encode_jpeg
from inpaint_core.image_io.metadata import Metadata
from inpaint_core.image_io.source_encoding import UNCOMPRESSED, SourceEncoding

AVIF_QUALITY = HEIF_QUALITY = 90
PNG_HEADER_SIZE = 33  # the signature and the IHDR chunk
METERS_PER_INCH = 0.0254
DEFLATE, HORIZONTAL_DIFFERENCING, STRAIGHT_ALPHA = 8, 2, 2  # values of TIFF tags
TIFF_STRIP_SIZE = 2**20
WEBP_SIZE_RATIO = 1.15  # at the source's size, a second encoding would lose visibly more
WEBP_TILE_SIZE, WEBP_SAMPLE_SIZE = 128, 512

type Encoder = Callable[[np.ndarray, Metadata, SourceEncoding], bytes]


def _encode_jpeg(pixels: np.ndarray, metadata: Metadata, source: SourceEncoding) -> bytes:
    return encode_jpeg(decoding.drop_alpha(pixels), metadata, source.jpeg)


def _encode_png(pixels: np.ndarray, metadata: Metadata, _: SourceEncoding) -> bytes:
    """Pillow cannot write 16-bit color, nor imagecodecs metadata, so this inserts the chunks."""
    color_space, info = metadata.color_space, PngImagePlugin.PngInfo()
    profile, color_chunks = color_space.icc_profile, color_space.png_chunks
    if not color_chunks and color_space.has_icc_equivalent:
        profile = color_space.to_icc_profile(is_grayscale(pixels))
    if not color_chunks and color_space.cicp:
        color_chunks = {b"cICP": bytes([*color_space.cicp, 0, 1])}  # RGB, at full range
    for name, data in color_chunks.items():
        info.add(name, data)
    if profile:
        info.add(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
    if metadata.resolution:
        x, y, is_dpi = metadata.resolution
        unit = METERS_PER_INCH if is_dpi else 1
        info.add(b"pHYs", struct.pack(">IIB", round(x / unit), round(y / unit), is_dpi))
    if exif := metadata.build_exif("PNG", *pixels.shape[:2]):
        info.add(b"eXIf", serialize_exif(exif))
    if metadata.xmp:
        info.add_itxt("XML:com.adobe.xmp", metadata.xmp)
    if iptc := serialize_iptc(metadata.iptc):  # in ImageMagick's layout
        hex_lines = iptc.hex("\n", -36)
        info.add_text("Raw profile type iptc", f"\niptc\n{len(iptc):8}\n{hex_lines}\n")
    for key, value in metadata.text.items():
        info.add_text(key, value)
    chunks = io.BytesIO()
    for name, data, _is_after_pixels in info.chunks:
        PngImagePlugin.putchunk(chunks, name, data)
    stream = bytes(imagecodecs.png_encode(pixels.copy(), level=2))  # it needs default strides
    return stream[:PNG_HEADER_SIZE] + chunks.getvalue() + stream[PNG_HEADER_SIZE:]


def _encode_tiff(pixels: np.ndarray, metadata: Metadata, source: SourceEncoding) -> bytes:
    """An EXIF block is a TIFF without pixels. No library writes both EXIF and 16-bit color."""
    height, width, channel_count = pixels.shape
    is_compressed = not source.is_uncompressed_tiff
    rows_per_strip = max(TIFF_STRIP_SIZE // pixels[0].nbytes, 1)
    strips = [
        _encode_tiff_strip(pixels[top : top + rows_per_strip], is_compressed)
        for top in range(0, height, rows_per_strip)
    ]
    strip_sizes = tuple(map(len, strips))
    profile = metadata.color_space.to_icc_profile(is_grayscale(pixels))
    entries = {
        Tag.ImageWidth: Entry(LONG, width),
        Tag.ImageLength: Entry(LONG, height),
        Tag.BitsPerSample: Entry(SHORT, (8 * pixels.itemsize,) * channel_count),
        Tag.Compression: Entry(SHORT, DEFLATE if is_compressed else UNCOMPRESSED),
        Tag.Predictor: Entry(SHORT, HORIZONTAL_DIFFERENCING if is_compressed else None),
        Tag.PhotometricInterpretation: Entry(SHORT, 1 if is_grayscale(pixels) else 2),
        Tag.SamplesPerPixel: Entry(SHORT, channel_count),
        Tag.StripOffsets: Entry(LONG, tuple(itertools.accumulate(strip_sizes[:-1], initial=0))),
        Tag.RowsPerStrip: Entry(LONG, rows_per_strip),
        Tag.StripByteCounts: Entry(LONG, strip_sizes),
        Tag.ExtraSamples: Entry(SHORT, STRAIGHT_ALPHA if decoding.has_alpha(pixels) else None),
        Tag.InterColorProfile: Entry(UNDEFINED, profile),
        Tag.XMLPacket: Entry(BYTE, metadata.xmp),
        Tag.IPTCNAA: Entry(UNDEFINED, serialize_iptc(metadata.iptc)),
    }
    directory = metadata.build_exif("TIFF", height, width)
    directory |= {tag: entry for tag, entry in entries.items() if entry.value}
    return b"".join([serialize_exif(directory), *strips])


def _encode_webp(pixels: np.ndarray, metadata: Metadata, source: SourceEncoding) -> bytes:
    options: dict[str, Any] = {"lossless": True, "exact": True, "method": 0}
    if source.webp_bytes_per_pixel:
        options = {"quality": _estimate_webp_quality(pixels, source.webp_bytes_per_pixel)}
    profile = metadata.color_space.to_icc_profile(is_gray=False)
    options |= _build_metadata_options(pixels, "WEBP", metadata)
    return _encode_with_pillow(pixels, "WEBP", icc_profile=profile, **options)


def _encode_avif(pixels: np.ndarray, metadata: Metadata, source: SourceEncoding) -> bytes:
    cicp, is_gray = metadata.color_space.cicp, pixels.shape[-1] == 1  # gray with alpha becomes RGBA
    stream = _encode_with_pillow(
        pixels,
        "AVIF",
        quality=AVIF_QUALITY,
        subsampling=None if is_gray else source.chroma_subsampling,
        icc_profile=None if cicp else metadata.color_space.to_icc_profile(is_gray),
        **_build_metadata_options(pixels, "AVIF", metadata),
    )
    # Pillow always declares sRGB.
    return NCLX_CODES.sub(lambda _: struct.pack(">HH", *cicp), stream, count=1) if cicp else stream


def _encode_heif(pixels: np.ndarray, metadata: Metadata, source: SourceEncoding) -> bytes:
    """Stores 16 bits as 10."""
    import pillow_heif

    options = _build_metadata_options(pixels, "HEIF", metadata)
    if cicp := metadata.color_space.cicp:
        options |= {"color_primaries": cicp[0], "transfer_characteristics": cicp[1]}
    else:
        options["icc_profile"] = metadata.color_space.to_icc_profile(is_grayscale(pixels))
    if (resolution := metadata.resolution) and not resolution.is_dpi:
        options["pixel_aspect_ratio"] = resolution.y, resolution.x
    height, width, channel_count = pixels.shape
    mode = ("L", "LA", "RGB", "RGBA")[channel_count - 1] + (";16" if pixels.itemsize == 2 else "")
    options = _drop_none(quality=HEIF_QUALITY, subsampling=source.chroma_subsampling, **options)
    pillow_heif.encode(mode, (width, height), pixels.tobytes(), stream := io.BytesIO(), **options)
    return stream.getvalue()


def _encode_bmp(pixels: np.ndarray, metadata: Metadata, _: SourceEncoding) -> bytes:
    dpi = metadata.resolution[:2] if metadata.resolution and metadata.resolution.is_dpi else None
    return _encode_with_pillow(decoding.drop_alpha(pixels), "BMP", dpi=dpi)


ENCODERS: dict[str, Encoder] = {
    "JPEG": _encode_jpeg,
    "PNG": _encode_png,
    "TIFF": _encode_tiff,
    "WEBP": _encode_webp,
    "AVIF": _encode_avif,
    "HEIF": _encode_heif,
    "BMP": _encode_bmp,
}


def _encode_with_pillow(pixels: np.ndarray, format: str, **options: Any) -> bytes:
    pixels, stream = decoding.convert_to_uint8(pixels), io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.save(stream, format, **_drop_none(**options))
    return stream.getvalue()


def _drop_none(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _build_metadata_options(pixels: np.ndarray, format: str, metadata: Metadata) -> dict[str, Any]:
    exif = metadata.build_exif(format, *pixels.shape[:2])
    return {"exif": EXIF_PREFIX + serialize_exif(exif) if exif else None, "xmp": metadata.xmp}


def _encode_tiff_strip(rows: np.ndarray, is_compressed: bool) -> bytes:
    if is_compressed:
        rows = np.diff(rows, axis=1, prepend=np.zeros_like(rows[:, :1]))
    data = rows.astype(rows.dtype.newbyteorder("<"), copy=False).tobytes()
    return bytes(imagecodecs.deflate_encode(data, level=4)) if is_compressed else data


def _estimate_webp_quality(pixels: np.ndarray, bytes_per_pixel: float) -> int:
    """A WebP does not store its quality, so this searches for one that gives a similar size.

    It encodes a fixed number of evenly spaced tiles, so its cost does not grow with the image.
    """
    rows, columns = (_select_tile_indices(length) for length in pixels.shape[:2])
    sample = decoding.drop_alpha(pixels[np.ix_(rows, columns)])
    max_size = WEBP_SIZE_RATIO * bytes_per_pixel * len(rows) * len(columns)
    return bisect.bisect(
        range(100),
        max_size,
        key=lambda quality: len(_encode_with_pillow(sample, "WEBP", quality=quality)),
    )


def _select_tile_indices(length: int) -> np.ndarray:
    indices = np.arange(length)
    return indices[indices // WEBP_TILE_SIZE % max(length // WEBP_SAMPLE_SIZE, 1) == 0]
