"""Finds the pixels beside a mask that blur or JPEG tinted with the removed object's color."""

import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_tf.pipeline.morphology import dilate_mask
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import apply_low_pass, interpolate_membrane
from inpaint_tf.pipeline.window_image import WindowImage

BLEED_WIDTH = 2  # pixels
NEIGHBORHOOD_SIGMA = 24.0  # pixels
# A tint is a mean error that exceeds the noise level and this fraction of the squared error.
MIN_TINT_FRACTION, NOISE_LEVEL = 0.25, 2.5


def find_bleed_band(mask: tf.Tensor) -> tf.Tensor:
    """Returns a bool `mask` with the pixels around it that its content may have tinted.

    Narrow gaps, as between letters, are excluded: no cleaner pixels are near them.
    """
    dilated = dilate_mask(mask, BLEED_WIDTH)
    return dilated & dilate_mask(~dilated, BLEED_WIDTH)


def erase_bleed(window: WindowImage) -> WindowImage:
    """Adds the band around the target to it, where the band's color differs from that beyond it.

    The rest of the band stays known, since it is the best evidence of what enters the hole.
    """
    masks = window.compute_masks()
    box = BoundingBox.from_mask(masks.target).expand_by(2 * BLEED_WIDTH + 1)
    image, unknown, target = map(box.crop_image, (window.image, masks.unknown, masks.target))
    band = find_bleed_band(target) & ~unknown
    errors = (image - interpolate_membrane(image, unknown | band))[..., :3] * to_weights(band)
    # Chroma is separate, because texture hides a tint in luma but not in chroma.
    luma = tf.reduce_mean(errors, -1, keepdims=True)
    errors = tf.concat([luma, errors[..., ::2] - luma], -1)
    sums = apply_low_pass(
        tf.concat([errors, tf.square(errors), to_weights(band)], -1), NEIGHBORHOOD_SIGMA
    )
    means, squares = tf.split(tf.math.divide_no_nan(sums[..., :-1], sums[..., -1:]), 2, -1)
    is_tint = tf.square(means) > MIN_TINT_FRACTION * squares + NOISE_LEVEL**2
    bleed = box.pad_to_image(band & tf.reduce_any(is_tint, -1))
    return window._replace(
        image=interpolate_membrane(window.image, masks.unknown | bleed),
        fractions=tf.maximum(window.fractions, to_weights(bleed) * [1.0, 1.0, 0.0]),
    )
