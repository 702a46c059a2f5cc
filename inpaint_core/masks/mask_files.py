"""Reads a mask from an image file."""

import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io import decoding
from inpaint_core.masks.preprocessing import binarize_array


def read_mask(file: decoding.File, allow_ambiguous_alpha: bool = False) -> np.ndarray:
    """Decodes and binarizes a mask file.

    Args:
        file: An image file in which white is the hole.
        allow_ambiguous_alpha: As in `binarize_mask`.

    Returns:
        bool [height, width], true in the hole.
    """
    with decoding.open_image(file) as image:
        pixels = decoding.decode_image(image, file)
    try:
        return binarize_array(pixels, allow_ambiguous_alpha)
    except UserError as error:
        raise UserError(f"Cannot use {file}. {error}") from error
