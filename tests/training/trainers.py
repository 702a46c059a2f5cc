"""Trainers, batches and comparisons for the tests of the training step."""

import numpy as np
import tensorflow as tf

from inpaint_core.data.examples import create_rng
from inpaint_core.masks.generators import generate_stroke_mask
from inpaint_core.storage.variables import read_variables
from inpaint_core.training.train_loop import TRAINER_CLASSES
from inpaint_tf.run_config import build_run_config
from tests.helpers import load_sample_images


def create_trainer(values, strategy=None, **overrides):
    config = build_run_config({"precision": "float32"} | values | overrides)
    return TRAINER_CLASSES[config.recipe.objective](
        config, strategy or tf.distribute.get_strategy()
    )


def create_batch(batch_size=4, size=32):
    masks = np.stack([generate_stroke_mask(create_rng(index), size) for index in range(batch_size)])
    return tf.constant(load_sample_images(batch_size, size)), tf.constant(masks[..., None])


def read_state(trainer):
    return {group: read_variables(variables) for group, variables in trainer.get_state().items()}


def flatten_arrays(arrays, suffix=""):
    return np.concatenate([x.ravel() for name, x in arrays.items() if name.endswith(suffix)])


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)
