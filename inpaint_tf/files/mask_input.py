"""Reads the `mask` and `avoid` files of the command and the HTTP API."""

import numpy as np

from inpaint_core.image_io.decoding import File
from inpaint_core.masks.mask_files import read_mask
from inpaint_tf.inpaint_options import InpaintOptions


def read_inpaint_mask(file: File, options: InpaintOptions) -> np.ndarray:
    """Returns bool [height, width] for `inpaint_image`, which applies `options.invert_mask`.

    Either polarity option states which region of a mask with ambiguous alpha is the hole.
    """
    return read_mask(file, allow_ambiguous_alpha=options.invert_mask or options.allow_large_mask)


def read_avoid_mask(file: File) -> np.ndarray:
    """Returns bool [height, width], true where no patch may be copied from. It may be large."""
    return read_mask(file, allow_ambiguous_alpha=True)
