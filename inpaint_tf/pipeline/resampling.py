"""Resizing, blurring and interpolation of float32 [height, width, channels] images."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_tf.pipeline.control_flow import repeat_times, share_trace, sum_in_order
from inpaint_tf.pipeline.indexing import clamp_indices, gather_pixels, get_size
from inpaint_tf.pipeline.morphology import find_boundary
from inpaint_tf.pipeline.pixel_values import to_weights

# AvgPool has a high cost per pixel: with few channels, sums of slices are up to 10 times faster.
MAX_SLICED_CHANNELS = 8


def divide_size(size: tf.Tensor, factor: tf.Tensor | float) -> tf.Tensor:
    """Returns `size` / `factor`, rounded up to int32."""
    return tf.cast(tf.math.ceil(tf.cast(size, tf.float32) / factor), tf.int32)


def resize_area(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Downsamples by averaging. It accepts integers, and makes no float copy of them."""
    return tf.squeeze(tf.raw_ops.ResizeArea(images=tf.expand_dims(image, 0), size=size), 0)


def resize_bilinear(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Upsamples by any factor, or downsamples by up to 2."""
    return tf.squeeze(_resize_batch(tf.expand_dims(image, 0), size), 0)


@share_trace
def apply_box_blur(image: tf.Tensor) -> tf.Tensor:
    """Returns the mean of each 3×3 neighborhood."""
    return tf.squeeze(_blur_batch(tf.expand_dims(image, 0)), 0)


def apply_low_pass(image: tf.Tensor, factor: tf.Tensor | float) -> tf.Tensor:
    """Blurs with a standard deviation of about `factor` pixels, at a cost independent of it."""
    size = get_size(image)
    return resize_bilinear(apply_box_blur(resize_area(image, divide_size(size, factor))), size)


def compute_gradients(image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns central differences along each axis, which are 0 on the border."""
    dy = tf.pad(image[2:] - image[:-2], [(1, 1), (0, 0), (0, 0)])
    dx = tf.pad(image[:, 2:] - image[:, :-2], [(0, 0), (1, 1), (0, 0)])
    return dy / 2, dx / 2


def find_bilinear_taps(positions: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns [4, ...] flat indices and their [4, ..., 1] weights, for [..., 2] `positions`.

    The axes are separate, since a last dimension of 2 is too short to broadcast quickly.
    """
    axes = []
    for values, length in zip(tf.unstack(positions, 2, -1), tf.unstack(size, 2), strict=True):
        fractions = values - (starts := tf.floor(values))
        indices = [clamp_indices(tf.cast(starts, tf.int32) + i, length - 1) for i in (0, 1)]
        axes.append(zip(indices, (1 - fractions, fractions), strict=True))
    taps = [(y * size[1] + x, u * v) for (y, u), (x, v) in itertools.product(*axes)]
    indices, weights = map(tf.stack, zip(*taps, strict=True))
    return indices, tf.expand_dims(weights, -1)


def sample_bilinear(image: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Returns [..., channels] at float [..., 2] `positions`, clamped to the image."""
    indices, weights = find_bilinear_taps(positions, get_size(image))
    return tf.reduce_sum(weights * gather_pixels(image, indices), 0)


def pool_maxima(values: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """Returns the maximum of each `height` × `width` neighborhood of rank-2 `values`.

    Each axis is pooled with the other as the channels, along which MaxPool is vectorized.
    """
    for length in height, width:
        values = tf.transpose(tf.nn.max_pool1d(values[None], length, 1, "SAME")[0])
    return values


@share_trace
def interpolate_membrane(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Replaces `values` inside the bool `mask` by a smooth interpolation of its boundary."""
    box = BoundingBox.from_mask(mask).expand_by(1)
    mask, cropped = box.crop_image(mask), box.crop_image(values)
    membrane = interpolate_push_pull(cropped, to_weights(find_boundary(mask)))
    return values + box.pad_to_image((membrane - cropped) * to_weights(mask))


def interpolate_push_pull(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Applies `interpolate_batch` to one image."""
    return tf.squeeze(interpolate_batch(tf.expand_dims(values, 0), tf.expand_dims(weights, 0)), 0)


@share_trace
def interpolate_batch(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Interpolates `values` into the pixels whose `weights` are 0 (Gortler et al. 1996).

    One relaxation on each level brings the result near the solution of Laplace's equation.

    Args:
        values: [batch, height, width, channels].
        weights: [batch, height, width, 1 or channels], in [0, 1].
    """
    size = tf.shape(weights)[1:3]
    level_count = tf.cast(
        tf.math.log(tf.cast(tf.reduce_max(size), tf.float32)) / np.log(2), tf.int32
    )

    def push_level(index: tf.Tensor, level: list[tf.Tensor], pyramid: list[Any]) -> tuple[Any, ...]:
        pyramid = [array.write(index, tensor) for array, tensor in zip(pyramid, level, strict=True)]
        half_size = (tf.shape(level[1])[1:3] + 1) // 2
        weighted, weights = (_resize_batch(tensor, half_size) for tensor in level)
        # Weights saturate at 0.5, or a thin boundary would fade on the coarser levels.
        divisor = tf.maximum(weights, 0.5)
        return index + 1, [weighted / divisor, weights / divisor], pyramid

    def pull_level(index: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        weighted, weights = (array.read(level_count - index) for array in pyramid)
        values, unknown = _resize_batch(values, tf.shape(weights)[1:3]), 1 - weights
        return weighted + unknown * _blur_batch(weighted + unknown * values)

    level = [values * weights, weights]
    shapes = [tf.TensorShape([None, None, None, tensor.shape[-1]]) for tensor in level]
    pyramid = [
        tf.TensorArray(tf.float32, level_count + 1, infer_shape=False, element_shape=shape)
        for shape in shapes
    ]
    _, level, pyramid = tf.while_loop(
        lambda index, *_: index <= level_count,
        push_level,
        (0, level, pyramid),
        (tf.TensorShape([]), shapes, [tf.TensorShape(None)] * 2),
    )
    return repeat_times(level_count + 1, pull_level, tf.math.divide_no_nan(*level))


def _resize_batch(images: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ResizeBilinear(images=images, size=size, half_pixel_centers=True)


def _blur_batch(images: tf.Tensor) -> tf.Tensor:
    if images.shape[-1] is None or images.shape[-1] > MAX_SLICED_CHANNELS:
        return tf.nn.avg_pool2d(images, 3, 1, "SAME")
    images = tf.concat([images[:, :1], images, images[:, -1:]], 1)
    images = sum_in_order([images[:, :-2], images[:, 1:-1], images[:, 2:]])
    images = tf.concat([images[:, :, :1], images, images[:, :, -1:]], 2)
    return sum_in_order([images[:, :, :-2], images[:, :, 1:-1], images[:, :, 2:]]) / 9
