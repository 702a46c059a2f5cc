"""An image's color space, and its conversion to the description that an output format supports."""

import contextlib
import dataclasses
import io
import re
import struct
from collections.abc import Sequence
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, ImageCms, PngImagePlugin

PNG_COLOR_CHUNKS = {b"cICP", b"sRGB", b"gAMA", b"cHRM", b"mDCV", b"cLLI"}
NCLX_CODES = re.compile(rb"(?<=colrnclx)....", re.DOTALL)  # an AVIF's primaries and transfer
ICC_SPACE = slice(16, 20)
LEVELS = np.linspace(0, 1, 256)

# The x and y of white, red, green and blue, by their code in ITU-T H.273. Code 2 is "unspecified".
SRGB_PRIMARIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
PRIMARIES = {
    1: SRGB_PRIMARIES,
    2: SRGB_PRIMARIES,
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
# Linear light at each level, by transfer code. Viewers display the video curves much like sRGB.
SRGB_CURVE = np.where(LEVELS <= 0.04045, LEVELS / 12.92, ((LEVELS + 0.055) / 1.055) ** 2.4)
TRANSFER_CURVES = dict.fromkeys((1, 2, 6, 13, 14, 15), SRGB_CURVE) | {
    code: LEVELS**gamma for code, gamma in {4: 2.2, 5: 2.8, 8: 1, 17: 2.6}.items()
}


@dataclasses.dataclass(frozen=True)
class ColorSpace:
    """Every description of its color space that a file has."""

    icc_profile: bytes | None
    cicp: tuple[int, int] | None  # the primaries and transfer codes, if they override the profile
    png_chunks: dict[bytes, bytes]

    @classmethod
    def from_image(cls, image: Image.Image, stream: BinaryIO) -> ColorSpace:
        """Reads the color space of `image`, whose file `stream` is at its start."""
        profile = image.info.get("icc_profile")
        valid_spaces = [b"RGB "] if image.mode in ("RGB", "P") else [b"RGB ", b"GRAY"]
        if image.mode in ("CMYK", "LAB") or not profile or profile[ICC_SPACE] not in valid_spaces:
            profile = None  # CMYK and Lab are decoded to sRGB
        chunks = _read_png_chunks(stream) if image.format == "PNG" else {}
        cicp = None
        if len(chunks.get(b"cICP", b"")) == 4:
            cicp = chunks[b"cICP"][0], chunks[b"cICP"][1]
        elif not profile and (nclx := image.info.get("nclx_profile")):
            cicp = nclx["color_primaries"], nclx["transfer_characteristics"]
        elif not profile and image.format == "AVIF":
            codes = NCLX_CODES.search(stream.read(2**16))
            cicp = struct.unpack(">HH", codes[0]) if codes else None
        return cls(profile, cicp, chunks)

    @property
    def has_icc_equivalent(self) -> bool:
        """False for HDR transfer functions, such as PQ and HLG."""
        return not self.cicp or (self.cicp[0] in PRIMARIES and self.cicp[1] in TRANSFER_CURVES)

    def to_icc_profile(self, is_gray: bool) -> bytes | None:
        """Returns a grayscale or RGB profile, or None for sRGB. Requires `has_icc_equivalent`."""
        if self.cicp:
            return _create_profile(PRIMARIES[self.cicp[0]], TRANSFER_CURVES[self.cicp[1]], is_gray)
        if self.icc_profile and self.icc_profile[ICC_SPACE] == b"GRAY" and not is_gray:
            return _create_profile(SRGB_PRIMARIES, _measure_gray_curve(self.icc_profile), is_gray)
        if self.icc_profile or b"sRGB" in self.png_chunks:
            return self.icc_profile
        primaries = _parse_fixed_point(self.png_chunks.get(b"cHRM", b""), 8) or SRGB_PRIMARIES
        gamma = _parse_fixed_point(self.png_chunks.get(b"gAMA", b""), 1)
        curve = LEVELS ** (1 / gamma[0]) if gamma else SRGB_CURVE
        return _create_profile(primaries, curve, is_gray)


def _read_png_chunks(stream: BinaryIO) -> dict[bytes, bytes]:
    """Pillow ignores the newer color chunks."""
    stream.seek(8)
    reader, chunks = PngImagePlugin.ChunkStream(stream), {}
    while (chunk := reader.read())[0] not in (b"IDAT", b"IEND"):
        name, start, length = chunk
        if name in PNG_COLOR_CHUNKS:
            chunks[name] = stream.read(length)
        stream.seek(start + length + 4)
    return chunks


def _parse_fixed_point(chunk: bytes, count: int) -> list[float]:
    """Returns the `count` nonzero values of a gAMA or cHRM chunk, or none if it is invalid."""
    values = np.frombuffer(chunk, ">u4") / 1e5 if len(chunk) == 4 * count else np.zeros(1)
    return values.tolist() if values.all() else []


def _measure_gray_curve(profile: bytes) -> np.ndarray:
    ramp = Image.fromarray(np.arange(256, dtype=np.uint8)[None])
    with contextlib.suppress(ImageCms.PyCMSError):
        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(ramp, io.BytesIO(profile), srgb, outputMode="RGB")
        return SRGB_CURVE[np.asarray(converted)[0, :, 1]]
    return SRGB_CURVE


def _create_profile(primaries: Sequence[float], curve: np.ndarray, is_gray: bool) -> bytes | None:
    # A gamma of 2.2, which many programs write by default, is within this tolerance of sRGB.
    has_srgb_curve = np.allclose(curve, SRGB_CURVE, atol=0.01)
    if has_srgb_curve and (is_gray or np.allclose(primaries, SRGB_PRIMARIES)):
        return None
    return imagecodecs.cms_profile(
        "gray" if is_gray else "rgb",
        whitepoint=primaries[:2],
        primaries=primaries[2:],
        transferfunction=np.round(curve * 65535).astype(np.uint16),
    )
