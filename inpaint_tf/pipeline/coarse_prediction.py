"""The generator's part of the pipeline: the structure and colors of a hole."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from inpaint_core.layers.padding import pad_reflect
from inpaint_tf.pipeline.indexing import compute_area
from inpaint_tf.pipeline.lines import draw_lines
from inpaint_tf.pipeline.morphology import find_boundary
from inpaint_tf.pipeline.pixel_values import split_alpha, to_weights
from inpaint_tf.pipeline.resampling import divide_size, interpolate_batch, resize_bilinear
from inpaint_tf.pipeline.window_image import WindowImage

Generate = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # called as a `Generator` is

BEST_INRADIUS = 0.1  # that the generator inpaints best, as a fraction of its training size
MAX_PADDING = 16  # pixels: the greatest stride of a generator


class CoarsePrediction(NamedTuple):
    """A window with a prediction in its holes."""

    window: WindowImage
    line_mask: tf.Tensor  # bool, at a smaller scale: the straight edges that were drawn into it


def run_generator(
    generate: Generate, images: tf.Tensor, masks: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """Returns a batch of `images` with the generator's colors, valid only in the bool `masks`.

    The generator is deterministic, so a nonzero `seed` flips and shifts its input at random.
    """
    limits = 2, MAX_PADDING, MAX_PADDING
    draws = tf.random.stateless_uniform([3], tf.stack([seed, -1]), 0, 2**16, tf.int32) % limits
    flip, top, left = tf.unstack(draws * tf.minimum(tf.abs(seed), 1))
    columns = tf.range(tf.shape(masks)[2])
    columns = tf.where(flip > 0, columns[::-1], columns)

    color, alpha = split_alpha(images)
    inputs = tf.gather(tf.concat([color / 127.5 - 1, to_weights(masks)], -1), columns, axis=2)
    inputs = pad_reflect(inputs, (top, 0), (left, 0))
    predicted = generate(inputs[..., :3], inputs[..., 3:])[:, top:, left:]
    color = tf.gather(predicted, columns, axis=2) * 127.5 + 127.5
    return color if alpha is None else tf.concat([color, alpha], -1)


def predict_unbiased_images(
    generate: Generate, images: tf.Tensor, masks: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """Returns a batch of `images` with the generator's prediction in `masks`, less its color bias.

    The generator also predicts the known boundary, where its error measures that bias.
    """
    boundary = find_boundary(masks)
    predicted = run_generator(generate, images, masks | boundary, seed)
    biases = interpolate_batch(predicted - images, to_weights(boundary))
    return tf.where(masks[..., None], predicted - biases, images)


def predict_coarse_image(
    generate: Generate, training_size: int, window: WindowImage, seed: tf.Tensor, is_guide: bool
) -> CoarsePrediction:
    """Returns `window` with the generator's prediction in its holes.

    Args:
        generate: The generator, which gets about a training image's number of pixels at most.
        training_size: The side length of a training image.
        window: A window whose holes are interpolated.
        seed: An int32 scalar.
        is_guide: Whether patch synthesis adds the detail. If so, the generator's input is also
            downsampled until the hole's inradius is at most `BEST_INRADIUS`, and has the
            straight edges that cross the hole as known pixels.
    """
    side_length = tf.maximum(
        tf.sqrt(compute_area(window.size)), window.inradius / BEST_INRADIUS * is_guide
    )
    factor = tf.maximum(side_length / training_size, 1.0)
    small = window.downsample_to(divide_size(window.size, factor))
    image, mask = small.image, small.compute_masks().unknown
    image, is_line = draw_lines(small) if is_guide else (image, tf.zeros_like(mask))
    predicted = predict_unbiased_images(generate, image[None], (mask & ~is_line)[None], seed)[0]
    residual = resize_bilinear(predicted - small.image, window.size)
    return CoarsePrediction(window.add_residual(residual, window.compute_masks().unknown), is_line)
