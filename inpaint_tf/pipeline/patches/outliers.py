"""Detects small isolated objects, such as a rock in grass, whose copy a viewer would notice."""

import tensorflow as tf

from inpaint_tf.pipeline.indexing import compute_area
from inpaint_tf.pipeline.morphology import dilate_mask
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import (
    apply_box_blur,
    apply_low_pass,
    divide_size,
    pool_maxima,
    resize_area,
)
from inpaint_tf.pipeline.window_image import WindowImage

DETECTION_INRADIUS = 24.0  # the hole's, in pixels, at the scale of the detection
MAX_DETECTION_AREA = 256**2
BLOB_RADIUS = 3  # pixels at that scale
BLOB_OFFSETS = (3, 0), (0, 3), (2, 2), (2, -2)  # of about that length, in four directions
NEIGHBORHOOD_SIGMA = 12.0  # pixels at that scale
MIN_RATIO = 2.4  # of a blob's response to the RMS of the nearby peak responses
NOISE_LEVEL = 5.0  # added to that RMS, in levels


def detect_outliers(window: WindowImage) -> tf.Tensor:
    """Returns [height, width, 1] at a reduced scale: 1 on and near an outlier, and 0 elsewhere.

    A blob differs from its surroundings on both sides along every direction, unlike an edge or a
    line. It is an outlier if few others are near it.
    """
    area_factor = tf.sqrt(tf.maximum(compute_area(window.size) / MAX_DETECTION_AREA, 1.0))
    size = divide_size(window.size, tf.maximum(window.inradius / DETECTION_INRADIUS, area_factor))
    image = apply_box_blur(resize_area(window.image[..., :3], size))
    indices = [
        tf.clip_by_value(tf.range(-BLOB_RADIUS, n + BLOB_RADIUS), 0, n - 1)
        for n in tf.unstack(size)
    ]
    padded = tf.gather(tf.gather(image, indices[0]), indices[1], axis=1)

    def compute_difference(y: int, x: int) -> tf.Tensor:
        return image - tf.slice(padded, [BLOB_RADIUS + y, BLOB_RADIUS + x, 0], tf.shape(image))

    products = [compute_difference(y, x) * compute_difference(-y, -x) for y, x in BLOB_OFFSETS]
    energy = tf.nn.relu(tf.reduce_mean(tf.reduce_min(products, 0), -1, keepdims=True))
    peaks = pool_maxima(energy[..., 0], *[2 * BLOB_RADIUS + 1] * 2)[..., None]
    typical = apply_low_pass(peaks, NEIGHBORHOOD_SIGMA) + NOISE_LEVEL**2
    return to_weights(dilate_mask((energy > MIN_RATIO**2 * typical)[..., 0], 2))
