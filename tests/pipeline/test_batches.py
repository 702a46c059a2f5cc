"""Batches as a GPU runs them, with several images in each call of the generator."""

import numpy as np
import pytest
import tensorflow as tf

from inpaint_tf.pipeline import pipeline
from inpaint_tf.serving.xla import compile_for_shapes, list_compiled_shapes
from tests.helpers import generate_line_mask

TRAINING_SIZE, CHUNK_SIZE = 32, 3


def blur_images(images, masks):
    return tf.nn.avg_pool2d(images * (1 - masks), 7, 1, "SAME")


@pytest.fixture(autouse=True)
def reduce_chunk_size(monkeypatch):
    monkeypatch.setattr(pipeline, "GPU_CHUNK_PIXEL_COUNT", CHUNK_SIZE * TRAINING_SIZE**2)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "channel_count"), [(np.uint8, 3), (np.uint16, 4)])
@pytest.mark.parametrize(("seeds", "chunk_sizes"), [([5] * 7, [3, 3, 1]), ([0, 1, 2], [1, 1, 1])])
def test_batch_runs_in_chunks_and_matches_single_images(dtype, channel_count, seeds, chunk_sizes):
    rng, batch_sizes = np.random.default_rng(0), []

    def generate(images, masks):
        tf.numpy_function(batch_sizes.append, [tf.shape(images)[0]], [])
        return blur_images(images, masks)

    inpaint = pipeline.InpaintingPipeline(generate, TRAINING_SIZE, False, "gpu")
    images = rng.integers(np.iinfo(dtype).max, size=(len(seeds), 30, 21, channel_count))
    masks, avoid = (np.stack([generate_line_mask(rng, 30, 21) for _ in seeds]) for _ in range(2))
    inputs = [tf.constant(x) for x in (dtype(images), masks, avoid, np.int32(seeds))]

    outputs = inpaint(*inputs).numpy()

    assert batch_sizes == chunk_sizes
    np.testing.assert_array_equal(outputs[~masks], images[~masks])
    for index, output in enumerate(outputs):
        np.testing.assert_array_equal(inpaint(*(x[index, None] for x in inputs))[0], output)


@pytest.mark.slow
def test_xla_compiles_only_listed_shapes_and_changes_no_result():
    shapes = list_compiled_shapes([16, 32, 64], TRAINING_SIZE)
    assert shapes == [(1, 16), (1, 32), (3, 16), (3, 32)]

    def add_compiled_batch_size(images, masks):
        is_compiled = tf.__internal__.get_enclosing_xla_context() is not None
        return images + (images.shape[0] if is_compiled else 0)

    specs = [tf.TensorSpec([None, None, None, channels]) for channels in (3, 1)]
    generate = tf.function(compile_for_shapes(add_compiled_batch_size, shapes), specs)
    for shape, expected in ((1, 32, 32), 1), ((2, 16, 16), 3), ((1, 32, 16), 0), ((1, 24, 24), 0):
        output = generate(tf.zeros([*shape, 3]), tf.zeros([*shape, 1]))
        np.testing.assert_array_equal(output, np.full([*shape, 3], expected))
