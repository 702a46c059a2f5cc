"""The `tf.data` pipeline that gives each replica its slice of every step's batch."""

import os

import numpy as np
import tensorflow as tf

from inpaint_core.data.examples import TrainingExamples
from inpaint_core.errors import UserError


def build_batches(
    examples: TrainingExamples,
    global_step: int = 0,
    context: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """Builds an infinite, deterministic dataset of training batches.

    Step k, counted from 0, always gets examples k·batch_size to (k + 1)·batch_size - 1, for any
    number of replicas.

    Args:
        examples: The example sequence. Its configuration gives the image and batch sizes.
        global_step: The number of steps already trained, whose batches are skipped.
        context: This worker's input context, or None for a single device.

    Returns:
        One element per step and local replica: uint8 images [replica_batch_size, size, size, 3]
        and bool masks [replica_batch_size, size, size, 1], true in the hole.
    """
    context = context or tf.distribute.InputContext()
    size, batch_size = examples.config.image_size, examples.config.batch_size
    replica_count = context.num_replicas_in_sync
    if batch_size % replica_count:
        raise UserError(
            f"`batch_size` must be a multiple of the {replica_count} devices, got {batch_size}."
        )
    replica_batch_size = batch_size // replica_count
    local_replica_count = replica_count // context.num_input_pipelines

    def load_arrays(element_index: np.int64) -> tuple[np.ndarray, np.ndarray]:
        step, local_replica = divmod(int(element_index), local_replica_count)
        replica = context.input_pipeline_id * local_replica_count + local_replica
        start = step * batch_size + replica * replica_batch_size
        pairs = (examples[index] for index in range(start, start + replica_batch_size))
        images, masks = zip(*pairs, strict=True)
        return np.stack(images), np.stack(masks)

    @tf.autograph.experimental.do_not_convert
    def load_tensors(element_index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Pillow and OpenCV release the GIL, so these calls run in parallel.
        images, masks = tf.numpy_function(
            load_arrays, [element_index], [tf.uint8, tf.bool], stateful=False
        )
        shape = [replica_batch_size, size, size]
        return tf.ensure_shape(images, [*shape, 3]), tf.ensure_shape(masks, [*shape, 1])

    element_indices = tf.data.Dataset.counter(global_step * local_replica_count)
    return element_indices.map(load_tensors, os.cpu_count(), deterministic=True).prefetch(2)
