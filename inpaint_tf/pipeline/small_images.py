"""Inpaints a batch of images that fit the generator's training size, with dense ops only."""

import tensorflow as tf

from inpaint_tf.pipeline.coarse_prediction import Generate, predict_unbiased_images, run_generator
from inpaint_tf.pipeline.color_bounds import clip_batch_colors
from inpaint_tf.pipeline.morphology import find_boundary
from inpaint_tf.pipeline.pixel_values import (
    get_visibility,
    split_alpha,
    to_levels,
    to_pixels,
    to_weights,
)
from inpaint_tf.pipeline.resampling import interpolate_batch

BOUNDS_CELL_COUNT = 4  # along the side of a training image


def inpaint_small_images(
    generate: Generate,
    training_size: int,
    network_only: bool,
    images: tf.Tensor,
    masks: tf.Tensor,
    avoid: tf.Tensor,
    seed: tf.Tensor,
) -> tf.Tensor:
    """Runs the generator once at full resolution, where it draws more than patches can.

    The arguments are `InpaintingPipeline`'s, with one scalar `seed` for the batch.
    """
    hidden, levels = masks | avoid, to_levels(images)
    values = _erase_pixels(levels, hidden)
    if network_only:
        values = run_generator(generate, values, hidden, seed)
    else:
        values = predict_unbiased_images(generate, values, hidden, seed)
        cell_size = max(training_size // BOUNDS_CELL_COUNT, 1)
        values = clip_batch_colors(values, levels, masks, cell_size)
    return to_pixels(tf.where(masks[..., None], values, levels), images)


def _erase_pixels(levels: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
    """Zeroes the `hidden` colors, and interpolates what the generator does not predict."""
    known_weights = to_weights(~hidden)
    color, alpha = split_alpha(levels * known_weights)
    if alpha is None:
        return color
    # Color under alpha 0 is undefined.
    color = interpolate_batch(color, known_weights * get_visibility(levels))
    membrane = interpolate_batch(alpha, to_weights(find_boundary(hidden)))
    return tf.concat([color, tf.where(hidden[..., None], membrane, alpha)], -1)
