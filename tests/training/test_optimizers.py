"""The optimizers and their schedules, against Keras and linear algebra."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.training.optimizers import Adam, LearningRateSchedule, Muon, orthogonalize_matrix
from pepsi_tf.config import PepsiRecipe


def optimize_weight(optimizer_class, gradients):
    """Returns a zero-initialized weight after one step for each of `gradients`."""
    weight = keras.Variable("zeros", gradients.shape[1:])
    schedule = LearningRateSchedule(0.1, "none", 10)
    optimizer = optimizer_class({"weight": weight}, schedule, PepsiRecipe())
    for gradient in gradients:
        optimizer.apply_gradients([tf.constant(gradient)], tf.distribute.get_strategy())
    return weight.numpy()


def sample_normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("optimizer_class", "shape"),
    [(Adam, (3, 3, 8, 8)), (Muon, (3, 3, 4, 8)), (Muon, (1, 1, 8, 3)), (Muon, (16,))],
)
@pytest.mark.parametrize("scale", [1, 1e-8], ids=["large", "near epsilon"])
def test_adam_updates_match_keras(optimizer_class, shape, scale):
    gradients, expected = scale * sample_normal(4, *shape), keras.Variable("zeros", shape)
    reference = keras.optimizers.Adam(0.1, 0.5, 0.9, epsilon=1e-8)
    for gradient in gradients:
        reference.apply([tf.constant(gradient)], [expected])
    actual = optimize_weight(optimizer_class, gradients)
    np.testing.assert_allclose(actual, expected.numpy(), atol=1e-6)


def test_muon_hidden_kernel_follows_orthogonalized_nesterov_momentum():
    gradients, momentum, expected = sample_normal(3, 3, 3, 8, 16), 0, 0
    for gradient in gradients.reshape(3, 72, 16):
        momentum = 0.9 * momentum + gradient
        direction = orthogonalize_matrix(gradient + 0.9 * momentum).numpy()
        expected -= 0.1 * 0.2 * np.sqrt(72) * direction
    actual = optimize_weight(Muon, gradients).reshape(72, 16)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(72, 16), (16, 40)])
@pytest.mark.parametrize("scale", [1e-6, 100])
def test_orthogonalize_matrix_keeps_singular_vectors_and_equalizes_values(shape, scale):
    left, _, right = np.linalg.svd(sample_normal(*shape), full_matrices=False)
    matrix = left * np.geomspace(scale, scale / 50, 16, dtype=np.float32) @ right
    values = left.T @ orthogonalize_matrix(matrix).numpy() @ right.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-3)
    np.testing.assert_allclose(np.diag(values), 0.95, atol=0.3)


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        ("none", [1, 1, 1, 1, 1]),
        ("step", [1, 1, 0.1, 0.1, 0.1]),
        ("linear", [1, 0.1278, 0.118, 0.02, 0.02]),
        ("trapezoid", [1, 0.2512, 0.232, 0.04, 0.04]),
    ],
)
def test_learning_rate_schedule_decays_and_holds_final_value(decay, expected):
    schedule = LearningRateSchedule(1.0, decay, 100)
    actual = [float(schedule(tf.constant(step, tf.int64))) for step in (0, 89, 90, 100, 500)]
    assert actual == pytest.approx(expected, abs=1e-6)


def test_learning_rate_schedule_warms_up_and_stops_at_min_factor():
    schedule = LearningRateSchedule(2.0, "trapezoid", 100, warmup_steps=4, min_factor=0.3)
    actual = [float(schedule(tf.constant(step, tf.int64))) for step in (0, 2, 3, 50, 100)]
    assert actual == pytest.approx([0.5, 1.5, 2, 2, 0.6])
