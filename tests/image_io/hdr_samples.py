"""Files with a gain map that is uniform except for a highlight under `MASK`."""

import imagecodecs
import numpy as np

from tests.helpers import load_sample_images
from tests.image_io.round_trip import encode_image, open_bytes

BASE = load_sample_images(1, 192)[0, :128]
MASK = np.zeros(BASE.shape[:2], bool)
MASK[32:64, 48:96] = True
BACKGROUND_GAIN, HIGHLIGHT_GAIN = 60, 250


def create_gains(scale=4, channel_count=1):
    gains = np.where(MASK[::scale, ::scale], HIGHLIGHT_GAIN, BACKGROUND_GAIN).astype(np.uint8)
    return np.repeat(gains[..., None], channel_count, -1)


def create_ultra_hdr(gains, **base_options):
    base, gain_map = encode_image("JPEG", BASE, **base_options), encode_image("JPEG", gains)
    return imagecodecs.ultrahdr_encode_jpeg(
        base, gain_map, gamut=0, boostmax=6.0, gainmap_gamma=1.5, hdr_capacity_max=6.0
    )


def split_ultra_hdr(data):
    _, gain_map, metadata = imagecodecs.ultrahdr_decode_jpeg(data)
    return np.atleast_3d(open_bytes(gain_map)), metadata


def create_heif_with_gain_map(format):
    """No installed library writes a gain map to HEIC or AVIF, so this retypes an XMP item."""
    return encode_image(format, BASE, xmp=b"<a/>").replace(b"\0\0mime", b"\0\0tmap", 1)
