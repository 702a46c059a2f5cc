"""A sample image, and helpers that pass files in memory through `ImageFile`."""

import io

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from inpaint_core.image_io.image_file import ImageFile
from tests.helpers import load_sample_images

PIXELS = load_sample_images(1, 96)[0, :64]
MASK = np.zeros((64, 96), bool)
MASK[16:32, 8:40] = True


def encode_image(format, image=PIXELS, **options):
    """Encodes an array or a Pillow image with Pillow."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def encode_png(chunks=(), text=(), compress_text=False, **options):
    info = PngImagePlugin.PngInfo()
    for name, data in dict(chunks).items():
        info.add(name, data)
    for key, value in dict(text).items():
        info.add_text(key, value, zip=compress_text)
    return encode_image("PNG", pnginfo=info, **options)


def encode_tiff(pixels, **options):
    tifffile.imwrite(stream := io.BytesIO(), pixels, **options)
    return stream.getvalue()


def serialize_chunk(name, data):
    PngImagePlugin.putchunk(stream := io.BytesIO(), name, data)
    return stream.getvalue()


def format_raw_profile(name, block, bytes_per_line=36):
    """Returns `block` as the PNG text that ImageMagick writes."""
    return f"\n{name}\n{len(block):8}\n{block.hex('\n', -bytes_per_line)}\n"


def create_exif(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian, exif[ExifTags.Base.Orientation] = endian, orientation
    return exif.tobytes()


def open_bytes(data):
    return Image.open(io.BytesIO(data))


def decode_with_pillow(data):
    return np.asarray(ImageOps.exif_transpose(open_bytes(data)))


def read_file(data):
    return ImageFile.from_bytes(data, "input")


def edit_file(data, format=None, mask=MASK):
    """Flips the most significant bit of every masked sample, and encodes the result."""
    image_file = read_file(data)
    pixels = image_file.pixels.copy()
    pixels[mask] ^= np.iinfo(pixels.dtype).max // 2 + 1
    return image_file.replace_pixels(pixels).encode(format or image_file.format)


def compute_mean_error(actual, expected):
    return np.abs(actual.astype(int) - expected).mean()
