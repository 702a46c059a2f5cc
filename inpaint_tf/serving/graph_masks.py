"""Mask binarization and dilation in TensorFlow ops. Results are bool [height, width]."""

import functools

import numpy as np
import tensorflow as tf

from inpaint_core.masks.binarization import Ops, binarize_mask
from inpaint_core.masks.preprocessing import finalize_mask
from inpaint_tf.serving.checks import require_condition
from inpaint_tf.serving.graph_codecs import EncodedImage, apply_orientation, decode_rgba

MAX_DILATE = 255
LARGE_MASK_HINT = "invert it, or export the model with allow_large_mask"


def create_ops(label: tf.Tensor) -> Ops:
    """Returns the mask rule's operations for a graph. Their errors start with `label`."""
    return Ops(
        maximum=tf.maximum,
        minimum=tf.minimum,
        compute_min_max=lambda channel: (tf.reduce_min(channel), tf.reduce_max(channel)),
        compute_true_fraction=lambda mask: (
            tf.reduce_sum(tf.cast(mask, tf.int32)) / tf.maximum(tf.size(mask), 1)
        ),
        get_max_dimension=lambda channel: tf.reduce_max(tf.shape(channel)),
        apply_mask=lambda channel, mask: channel * tf.cast(mask, channel.dtype),
        cond=tf.cond,
        require_condition=lambda mask, condition, text: require_condition(
            mask, condition, label, ": ", text
        ),
    )


@tf.function(
    input_signature=[tf.TensorSpec([None, None, 1], tf.uint16), tf.TensorSpec([], tf.string)],
    autograph=False,
)
def binarize_grayscale(pixels: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    """Binarizes uint16 [height, width, 1]. Errors start with `label`."""
    return binarize_mask(pixels, create_ops(label))


def binarize_file(image: EncodedImage, allow_ambiguous_alpha: bool) -> tf.Tensor:
    """Binarizes a file as displayed. It is decoded to 16 bits, which a mask of 0 and 1 may have."""
    mask = tf.cond(
        image.is_grayscale_png,
        lambda: binarize_grayscale(tf.io.decode_png(image.data, 1, tf.uint16), image.label),
        lambda: binarize_mask(
            decode_rgba(image, tf.uint16),
            create_ops(image.label),
            allow_ambiguous_alpha=allow_ambiguous_alpha,
            hint=LARGE_MASK_HINT,
        ),
    )
    return apply_orientation(mask, image.orientation)


def dilate_mask(mask: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
    """Dilates exactly as `finalize_mask` does, in O(log(radius)) passes.

    A pixel at vertical distance d from the mask covers a horizontal span that depends only on d.

    Args:
        mask: bool [height, width].
        radius: An int32 scalar from 0 to `MAX_DILATE`.
    """
    limit = tf.cast(radius + 1, tf.int16)
    vertical_distances = limit - _propagate_maximum(tf.cast(mask, tf.int16) * limit, radius, 0)
    half_widths = tf.gather(_tabulate_half_widths(), radius)
    spans = tf.gather(half_widths, tf.cast(vertical_distances, tf.int32))
    return _propagate_maximum(spans, radius, 1) > 0


@functools.cache
def _tabulate_half_widths() -> np.ndarray:
    """Entry [r, d] is the width of row d in one quadrant of a disk of radius r."""
    corner = np.zeros((MAX_DILATE + 2, MAX_DILATE + 2), bool)
    corner[0, 0] = True
    quadrants = (finalize_mask(corner, r, allow_large_mask=True) for r in range(MAX_DILATE + 1))
    return np.array([quadrant.sum(1) for quadrant in quadrants], np.int16)


def _propagate_maximum(values: tf.Tensor, radius: tf.Tensor, axis: int) -> tf.Tensor:
    """Returns the maximum along `axis` of each value minus its distance, up to `radius`."""

    def propagate_step(step: tf.Tensor, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        offset = tf.one_hot(axis, 2, step, 0 * step)
        padded = tf.pad(values, tf.stack([offset, offset], 1))
        before, after = (tf.slice(padded, n * offset, tf.shape(values)) for n in (0, 2))
        result = tf.maximum(values, tf.maximum(before, after) - tf.cast(step, tf.int16))
        return 2 * step, tf.ensure_shape(result, [None, None])

    return tf.while_loop(
        lambda step, _: step <= radius,
        propagate_step,
        (tf.constant(1), values),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, None])),
    )[1]
