"""A small image and its mask, a fake inpainter, and helpers to run the command."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tests.helpers import load_sample_images, run_command

PIXELS = load_sample_images(1, 96)[0, :64]
MASK = np.zeros((64, 96), bool)
MASK[16:32, 8:40] = True


def fake_inpaint(pixels, mask, **_):
    """Flips the top bit of every masked sample, so that the output shows the final mask."""
    top_bit = pixels.dtype.type(np.iinfo(pixels.dtype).max // 2 + 1)
    return np.where(mask[..., None], pixels ^ top_bit, pixels)


def run_inpaint(image="image.png", output="out.png", *arguments, mask="mask.png", **flag_values):
    """Returns the command's error message, or None on success."""
    flag_values |= {"mask": mask} if mask else {}
    return run_command("inpaint", *arguments, image=image, output=output, **flag_values)


def save_image(path, pixels=PIXELS, **save_options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **save_options)


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image))


def find_changed_pixels(path="out.png"):
    return (read_pixels(path)[..., :3] != PIXELS).any(-1)
