"""Shape arithmetic, dtype conversions and indexing that every model uses."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

type Size = int | tf.Tensor  # an int if the dimension is static
type Shape = tuple[Any, ...]  # a Keras shape: None for a dynamic dimension


def get_dimensions(tensor: tf.Tensor) -> list[Any]:
    """Returns each dimension of `tensor`: an int if it is static, and a scalar tensor otherwise."""
    if tensor.shape.is_fully_defined():
        return list(tensor.shape)
    pairs = zip(tensor.shape, tf.unstack(tf.shape(tensor)), strict=True)
    return [dynamic if static is None else static for static, dynamic in pairs]


def trace_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function of `Size`s, so that all calls with dynamic sizes share one trace."""
    traced_function = tf.function(function, autograph=False)

    @functools.wraps(function)
    def wrapper(*sizes: Size) -> Any:
        if all(isinstance(size, int) for size in sizes):
            return function(*sizes)  # inlining keeps the output shapes static
        return traced_function(*map(tf.convert_to_tensor, sizes))

    return wrapper


def ceil_divide(size: Size, step: Size) -> Size:
    """Returns ⌈size / step⌉. It avoids negative operands, which ONNX rounds toward zero."""
    return (size + (step - 1)) // step


def to_float(images: tf.Tensor) -> tf.Tensor:
    """Maps values in [0, 255] to float32 in [-1, 1]."""
    return tf.cast(images, tf.float32) / 127.5 - 1


def to_uint8(images: tf.Tensor) -> tf.Tensor:
    """Maps values in [-1, 1] to the nearest uint8."""
    return tf.saturate_cast(images * 127.5 + 128, tf.uint8)


def gather_pixels(images: tf.Tensor, flat_indices: tf.Tensor) -> tf.Tensor:
    """Returns [*flat_indices.shape, channels] from `images` [..., channels] in row-major order."""
    return tf.gather(tf.reshape(images, [-1, images.shape[-1]]), flat_indices)
