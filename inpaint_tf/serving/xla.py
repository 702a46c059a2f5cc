"""Compiles a generator with XLA for a few batch shapes, which the warm-up requests all run."""

import functools
from collections.abc import Sequence

import tensorflow as tf

from inpaint_core.model import Generator
from inpaint_tf.pipeline.coarse_prediction import Generate
from inpaint_tf.pipeline.pipeline import compute_chunk_size

type BatchShape = tuple[int, int]  # the batch size and the side length

BATCH_SIZES = 1, 8  # and the pipeline's chunk size


def list_compiled_shapes(side_lengths: Sequence[int], training_size: int) -> list[BatchShape]:
    """Returns the shapes in ascending order. The pipeline sends no square above `training_size`."""
    chunk_size = compute_chunk_size("gpu", training_size)
    return sorted(
        {
            (min(batch_size, chunk_size), min(side_length, training_size))
            for batch_size in (*BATCH_SIZES, chunk_size)
            for side_length in side_lengths
        }
    )


def compile_for_shapes(generator: Generator, shapes: Sequence[BatchShape]) -> Generate:
    """Returns `generator`, compiled for the first of `shapes` that holds the batch, if any does.

    Only the batch is padded, since padding an image would change its result.
    """

    @tf.function(jit_compile=True, autograph=False)
    def run_compiled(images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        return generator(images, masks)

    def generate(images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        count, height, width, _ = tf.unstack(tf.shape(images))

        def run_padded(batch_size: int, side_length: int) -> tf.Tensor:
            padding = [(0, batch_size - count), (0, 0), (0, 0), (0, 0)]
            inputs = (
                tf.ensure_shape(tf.pad(x, padding), [batch_size, side_length, side_length, None])
                for x in (images, masks)
            )
            return run_compiled(*inputs)[:count]

        branches = [functools.partial(run_padded, *shape) for shape in shapes]
        fits = [(count <= n) & (height == side) & (width == side) for n, side in shapes]
        index = tf.argmax(tf.cast([*fits, True], tf.int32), output_type=tf.int32)
        return tf.switch_case(index, branches, default=lambda: generator(images, masks))

    return generate
