"""What a JPEG output reuses from a JPEG source."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io import decoding
from inpaint_core.image_io.exif import METADATA_ERRORS
from inpaint_core.image_io.jpeg.gain_map import HDRGM, ISO_PREFIX, MPF_ENTRIES, GainMap

GAIN_MAP_SIGNATURES = ISO_PREFIX, HDRGM.encode(), b"aux:hdrgainmap"  # the last is Apple's
MAX_SECONDARY_IMAGE_COUNT = 8


@dataclasses.dataclass(frozen=True)
class JpegSource:
    data: bytes | None  # the file, as long as its blocks can be copied
    pixels: np.ndarray  # as decoded, and padded
    mask: np.ndarray  # bool [height, width], as displayed: the region declared as inpainted
    orientation: int  # the output is stored in the same orientation, on the same blocks
    jfif_density: tuple[int, int, int]  # the unit, x and y
    chroma_subsampling: str  # the smallest of 4:4:4, 4:2:2 and 4:2:0 that loses no chroma
    pillow_options: dict[str, Any] | None  # for re-encoding all blocks; None for CMYK
    is_progressive: bool
    gain_map: GainMap | None
    has_unsupported_gain_map: bool
    has_other_views: bool  # such as the second image of a stereo MPO

    @classmethod
    def from_image(cls, image: Any, file: decoding.File, pixels: np.ndarray) -> JpegSource:
        """Reads the encoder settings and any gain map.

        Args:
            image: The result of `open_image(file)`.
            file: The same file.
            pixels: The result of `decode_image`.
        """
        data, orientation = decoding.read_bytes(file), decoding.read_orientation(image)
        options = _read_pillow_options(image)
        gain_map, has_gain_map, has_other_views = None, False, False
        for image_type, secondary in _iterate_secondary_images(image, data):
            with contextlib.suppress(UserError):  # a corrupt secondary image is dropped
                if any(signature in secondary for signature in GAIN_MAP_SIGNATURES):
                    has_gain_map = True
                    gain_map = gain_map or GainMap.from_bytes(secondary, image)
                elif "Thumbnail" not in image_type:
                    with decoding.open_image(io.BytesIO(secondary)) as other:
                        has_other_views |= (other.size, other.mode) == (image.size, image.mode)
        return cls(
            data=None if image.mode == "CMYK" else data,
            pixels=pixels,
            mask=np.zeros(pixels.shape[:2], bool),
            orientation=orientation,
            jfif_density=(image.info.get("jfif_unit", 0), *image.info.get("jfif_density", (1, 1))),
            chroma_subsampling=options["subsampling"],
            pillow_options=None if image.mode == "CMYK" else options,
            is_progressive=bool(image.info.get("progressive")),
            gain_map=gain_map,
            has_unsupported_gain_map=has_gain_map and not gain_map,
            has_other_views=has_other_views,
        )

    def find_replaced_region(self, pixels: np.ndarray) -> np.ndarray:
        """Returns bool [height, width]: `mask`, and wherever uint8 `pixels` has changed."""
        result, differs = self.mask.copy(), pixels != self.pixels
        rows = differs.any((1, 2))  # reducing the channels of every row would be much slower
        result[rows] |= np.logical_or.reduce(np.unstack(differs[rows], axis=-1))
        return result

    def pad_image(self, left: int, top: int, right: int, bottom: int) -> JpegSource:
        """Adds margins, as displayed, to the pixels, the mask and the gain map."""
        pixels = np.pad(self.pixels, ((top, bottom), (left, right), (0, 0)), "edge")
        mask = np.pad(self.mask, ((top, bottom), (left, right)), constant_values=True)
        gain_map = self.gain_map
        if gain_map:
            sides = np.array([[0, top, 0], [left, 0, right], [0, bottom, 0]], np.int32)
            sides = decoding.undo_orientation(sides, self.orientation)
            stored_shape = decoding.undo_orientation(self.mask, self.orientation).shape
            gain_map = gain_map.pad_image(stored_shape, np.stack([sides[::2, 1], sides[1, ::2]]))
        return dataclasses.replace(self, data=None, pixels=pixels, mask=mask, gain_map=gain_map)


def _read_pillow_options(image: Any) -> dict[str, Any]:
    """Pillow writes 4:2:0 and 4:2:2. Any other sampling becomes 4:4:4, which holds it all."""
    (_, luma_x, luma_y, _), *chroma_layers = image.layer
    ratios = {(luma_x / x, luma_y / y) for _, x, y, _ in chroma_layers}
    subsampling = "4:2:0" if ratios == {(2, 2)} else "4:2:2" if ratios == {(2, 1)} else "4:4:4"
    tables = [image.quantization[table_index] for *_, table_index in image.layer]
    if subsampling == "4:4:4" and ratios - {(1, 1)}:
        # The new chroma blocks do not align with the old, so the same steps would add error.
        tables[1:] = [[max(step // 4, 1) for step in table] for table in tables[1:]]
    return {
        "qtables": tables[:2] if tables[1:2] == tables[2:] else tables,
        "subsampling": subsampling,
        "keep_rgb": image.info.get("adobe_transform") == 0 and ratios == {(1, 1)},
    }


def _iterate_secondary_images(image: Any, data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yields the type and the bytes of each image after the first in the MPF index, if any."""
    with contextlib.suppress(*METADATA_ERRORS):
        start = data.index(image.info["mp"])
        for entry in image._getmp()[MPF_ENTRIES][1 : 1 + MAX_SECONDARY_IMAGE_COUNT]:
            offset = start + entry["DataOffset"]
            yield entry["Attribute"]["MPType"], data[offset : offset + entry["Size"]]
