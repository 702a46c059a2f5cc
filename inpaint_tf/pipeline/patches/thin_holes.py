"""Estimates the content of a hole that is too thin to need any invention, such as a scratch."""

import tensorflow as tf

from inpaint_tf.pipeline.color_bleed import find_bleed_band
from inpaint_tf.pipeline.pixel_values import compute_luma, to_weights
from inpaint_tf.pipeline.resampling import apply_box_blur, apply_low_pass, interpolate_membrane
from inpaint_tf.pipeline.window_image import WindowImage

MIN_PATCH_WEIGHT = 0.5  # in the estimate, against interpolation
# The fraction of the adjacent detail's energy that the patches fail to predict. At 0 their weight
# is 1, and from this value on it is the minimum.
MAX_UNEXPLAINED_FRACTION = 0.3
GRAIN_SIGMA = 7.0  # levels. Fainter detail is noise, and a copy of it would double the error


def estimate_thin_holes(
    window: WindowImage, synthesized: tf.Tensor, residual: tf.Tensor
) -> tf.Tensor:
    """Returns a weighted mean of interpolation and patch synthesis, with the grain attenuated.

    Args:
        window: A window whose holes are interpolated.
        synthesized: Its image after patch synthesis.
        residual: The patches' error on the known pixels that they cover.
    """
    mask = window.compute_masks().unknown
    bleed_mask = mask | find_bleed_band(mask)
    luma = compute_luma(window.image)
    errors = tf.concat([compute_luma(residual), luma - apply_low_pass(luma, 2.5)], -1)
    error, detail = tf.split(
        apply_low_pass(tf.square(errors) * to_weights(bleed_mask & ~mask), 6.0), 2, -1
    )
    confidence = tf.nn.relu(1 - (error + 1e-3) / (MAX_UNEXPLAINED_FRACTION * detail + 1e-3))
    weight = MIN_PATCH_WEIGHT + (1 - MIN_PATCH_WEIGHT) * confidence
    image = window.image + weight * to_weights(mask) * (synthesized - window.image)

    smooth = apply_low_pass(image, 2.5)
    energy = apply_box_blur(tf.square(compute_luma(image - smooth)))
    image = smooth + (image - smooth) * energy / (energy + GRAIN_SIGMA**2)

    # The bleed band's luma improves the estimate, but its chroma is contaminated.
    bleed = (image - interpolate_membrane(window.image, bleed_mask))[..., :3]
    chroma_bleed = (bleed - compute_luma(bleed)) * (1 - confidence)
    return image - tf.pad(chroma_bleed, [(0, 0), (0, 0), (0, image.shape[-1] - 3)])
