"""Mask files for every interface. Each binarizes to `EXPECTED_MASK`, or is rejected."""

import io

import cv2
import numpy as np
from PIL import Image

from tests.helpers import load_sample_images

IMAGE = load_sample_images(1, 96)[0, :64]
EXPECTED_MASK = np.zeros((64, 96), bool)
EXPECTED_MASK[19:43, 35:61] = True
WHITE_ON_BLACK = EXPECTED_MASK * np.uint8(255)
IS_LEFT_HALF = np.arange(96) < 48
IS_CORNER = np.arange(EXPECTED_MASK.size).reshape(EXPECTED_MASK.shape) == 0


def encode_mask(mask, format="PNG", **save_options):
    file = io.BytesIO()
    image = mask if isinstance(mask, Image.Image) else Image.fromarray(mask)
    image.save(file, format, **save_options)
    return file.getvalue()


def paint_hole(color, background):
    return np.where(EXPECTED_MASK[..., None], color, background).astype(np.uint8)


def erase_region(pixels, region):
    """Adds an alpha channel that is 0 in `region`."""
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[region] = 0
    return np.dstack([pixels, alpha])


VALID = {
    "white": encode_mask(WHITE_ON_BLACK),
    "one_bit": encode_mask(EXPECTED_MASK),
    "zero_one": encode_mask(EXPECTED_MASK.astype(np.uint8)),
    "zero_one_in_16_bits": encode_mask(EXPECTED_MASK.astype(np.uint16)),
    "black_is_1": encode_mask(np.maximum(WHITE_ON_BLACK, 1)),
    "white_on_gray": encode_mask(np.maximum(WHITE_ON_BLACK, 200)),
    "blue": encode_mask(paint_hole([0, 0, 255], 0)),
    "white_on_blue": encode_mask(paint_hole(255, [0, 0, 255])),
    "two_bright_colors": encode_mask(
        paint_hole(np.where(IS_LEFT_HALF[:, None], [255, 0, 0], [0, 200, 0]), 0)
    ),
    "palette": encode_mask(Image.fromarray(paint_hole([128, 0, 0], 0)).quantize(2)),
    "jpeg": encode_mask(WHITE_ON_BLACK, "JPEG", quality=40),
    "soft": encode_mask(cv2.blur(WHITE_ON_BLACK, (7, 1))),
    "black_on_layer": encode_mask(paint_hole([0, 0, 0, 255], [255, 255, 255, 0])),
    "faint_on_layer": encode_mask(paint_hole([20, 200, 90, 70], 0)),
    "two_colors_on_layer": encode_mask(
        paint_hole(np.where(IS_LEFT_HALF[:, None], [255, 0, 0, 255], [0, 0, 200, 255]), 0)
    ),
    "soft_on_layer": encode_mask(cv2.blur(paint_hole([255] * 4, 0), (7, 1))),
    "gray_layer": encode_mask(paint_hole([0, 255], 0)),
    "palette_layer": encode_mask(Image.fromarray(paint_hole([0, 0, 0, 255], 0)).quantize(2)),
    "opaque_alpha": encode_mask(paint_hole(255, [0, 0, 0, 255])),
    "nearly_opaque_alpha": encode_mask(paint_hole([255, 255, 255, 254], [0, 0, 0, 255])),
    "one_transparent_pixel": encode_mask(
        erase_region(np.where(IS_CORNER[..., None], 255, paint_hole([255] * 3, 0)), IS_CORNER)
    ),
}
NOT_BINARY = {
    "labels": encode_mask(EXPECTED_MASK * np.where(IS_LEFT_HALF, 1, 2).astype(np.uint8)),
    "faint_label": encode_mask(EXPECTED_MASK * np.where(IS_LEFT_HALF, 1, 255).astype(np.uint8)),
    "labels_in_alpha": encode_mask(paint_hole(np.where(IS_LEFT_HALF, 70, 255)[:, None], [0] * 4)),
    "photo": encode_mask(IMAGE),
    "paint_on_photo": encode_mask(paint_hole(255, IMAGE)),
    "paint_on_dark_photo": encode_mask(paint_hole(255, IMAGE // 2)),
    "red_on_blue": encode_mask(paint_hole([255, 0, 0], [0, 0, 255])),
}
INVERTED = {
    "black_on_white": encode_mask(~WHITE_ON_BLACK),
    "red_on_white": encode_mask(paint_hole([255, 0, 0], 255)),
    "photo_10_percent_erased": encode_mask(erase_region(IMAGE, EXPECTED_MASK)),
    "all_ones": encode_mask(np.ones_like(WHITE_ON_BLACK)),
}
AMBIGUOUS_ALPHA = {
    "photo_30_percent_erased": encode_mask(erase_region(IMAGE, np.s_[:, :29])),
    "photo_60_percent_erased": encode_mask(erase_region(IMAGE, np.s_[:, :58])),
    "cutout": encode_mask(erase_region(IMAGE, ~EXPECTED_MASK)),
    "black_30_percent_erased": encode_mask(erase_region(0 * IMAGE, np.s_[:, :29])),
    "drawing_30_percent_erased": encode_mask(erase_region(~WHITE_ON_BLACK, np.s_[:, :29])),
}
MASKS = VALID | NOT_BINARY | INVERTED | AMBIGUOUS_ALPHA
EXPECTED_ERRORS = dict.fromkeys(NOT_BINARY, "several labels") | dict.fromkeys(
    INVERTED | AMBIGUOUS_ALPHA, "probably inverted"
)


def to_array(name):
    image = Image.open(io.BytesIO(MASKS[name]))
    return np.asarray(image.convert("RGBA") if image.mode == "P" else image)
