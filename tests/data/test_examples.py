"""Training examples and the `tf.data` pipeline."""

import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from inpaint_core.config import DataConfig
from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import TrainingExamples, iterate_center_crops
from inpaint_core.data.pipeline import build_batches
from inpaint_core.errors import UserError
from tests.helpers import SAMPLE_DIRECTORY

CONFIG = DataConfig(image_size=32, batch_size=4)


def create_examples(directory, **config_values):
    config = dataclasses.replace(CONFIG, **config_values)
    return TrainingExamples(open_dataset(str(directory)), config)


def get_corner_levels(examples, count):
    return [int(examples[index][0][0, 0, 0]) for index in range(count)]


def take_batches(count, global_step=0, context=None, **config_values):
    """Returns [count, replica_batch_size, 32, 32, 4], with the mask as the last channel."""
    examples = create_examples(SAMPLE_DIRECTORY, **config_values)
    batches = build_batches(examples, global_step, context).as_numpy_iterator()
    return np.stack([np.concatenate(pair, -1) for pair in itertools.islice(batches, count)])


@pytest.mark.slow
def test_batch_depends_only_on_seed_and_step():
    batches = take_batches(8)
    np.testing.assert_array_equal(take_batches(2, global_step=6), batches[6:])
    assert not np.array_equal(take_batches(1, seed=1), batches[:1])
    assert len({mask.tobytes() for mask in batches[..., 3].reshape(32, -1)}) == 32


@pytest.mark.slow
def test_replica_batches_concatenate_to_global_batch():
    worker_batches = [
        take_batches(2, 3, tf.distribute.InputContext(2, worker_index, 4))
        for worker_index in (0, 1)
    ]
    np.testing.assert_array_equal(np.concatenate(worker_batches)[:, 0], take_batches(1, 3)[0])


def test_batch_size_not_divisible_by_replica_count_raises():
    with pytest.raises(UserError, match="multiple of the 3 devices, got 4"):
        take_batches(1, 0, tf.distribute.InputContext(1, 0, 3))


def test_each_epoch_is_new_permutation(gray_directory):
    levels = get_corner_levels(create_examples(gray_directory), 20)
    assert sorted(levels[:10]) == sorted(levels[10:]) == list(range(10))
    assert levels[:10] != levels[10:]


def test_center_crop_is_randomly_flipped(tmp_path):
    Image.fromarray(np.tile(np.arange(96, dtype=np.uint8), (32, 1))).save(tmp_path / "ramp.png")
    assert set(get_corner_levels(create_examples(tmp_path, crop="center"), 20)) == {32, 63}


def test_unreadable_images_are_logged_once_and_skipped(gray_directory, caplog):
    (gray_directory / "3.png").write_bytes((gray_directory / "3.png").read_bytes()[:50])
    (gray_directory / "0.png").write_bytes(b"")
    examples, readable_levels = create_examples(gray_directory), [1, 2, 4, 5, 6, 7, 8, 9]
    assert set(get_corner_levels(examples, 30)) == set(readable_levels)
    assert [index for index, _ in iterate_center_crops(examples.dataset, 32)] == readable_levels
    assert examples.dataset.unreadable == {"0.png", "3.png"}
    assert len(caplog.records) == 2


def test_dataset_without_readable_image_raises(tmp_path):
    (tmp_path / "a.jpg").write_text("not an image")
    with pytest.raises(UserError, match="None of the 1 images"):
        create_examples(tmp_path)


def test_training_and_evaluation_crops_use_same_resampling(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (44, 44, 3), np.uint8)
    Image.fromarray(np.maximum(noise, noise[:, ::-1])).save(tmp_path / "symmetric.png")
    examples = create_examples(tmp_path)
    [(_, evaluation_crop)] = iterate_center_crops(examples.dataset, 32)
    np.testing.assert_allclose(examples[0][0], evaluation_crop, atol=1)
