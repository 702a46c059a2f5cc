"""The two-stream model's losses against its equations in NumPy."""

import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.losses.image_losses import sum_loss_terms
from inpaint_core.losses.objective import build_objective
from inpaint_core.storage.variables import get_named_variables
from inpaint_core.tensor_ops import to_float
from structure_tf.config import TwoStreamNetwork, TwoStreamRecipe
from structure_tf.objective import compute_pyramid_loss
from tests.helpers import load_sample_images

NO_VGG = {"perceptual_weight": 0, "style_weight": 0, "structure_perceptual_weight": 0}


def compute_loss_terms(objective):
    images = to_float(load_sample_images(2, 32))
    return objective.compute_losses(images, tf.cast(images[..., :1] > 0, tf.float32), 0.0).terms


def test_pyramid_loss_matches_equation_8():
    rng = np.random.default_rng(0)
    targets, small, large = (rng.random((2, size, size, 3), np.float32) for size in (8, 4, 8))
    small_targets = targets.reshape(2, 4, 2, 4, 2, 3).mean((2, 4))
    expected = np.abs(small - small_targets).mean() + np.abs(large - targets).mean()
    assert float(compute_pyramid_loss([small, large], targets)) == pytest.approx(expected, 1e-5)


@pytest.mark.slow
def test_adversarial_losses_match_relativistic_average_least_squares():
    objective = build_objective(TwoStreamNetwork(2).build_generator(), TwoStreamRecipe(**NO_VGG))
    real, fake = np.random.default_rng(0).normal(size=(2, 3, 2, 2, 1)).astype(np.float32)
    real += 0.5
    real_margin, fake_margin = real - fake.mean(), fake - real.mean()
    generator_loss = (np.mean((real_margin + 1) ** 2) + np.mean((fake_margin - 1) ** 2)) / 2
    discriminator_loss = (np.mean((real_margin - 1) ** 2) + np.mean((fake_margin + 1) ** 2)) / 2
    actual = objective.compute_adversarial_losses(real, fake)
    np.testing.assert_allclose(actual, (generator_loss, discriminator_loss), 1e-5)


@pytest.mark.slow
def test_objective_default_recipe_has_documented_weights():
    objective = build_objective(TwoStreamNetwork(2).build_generator(), TwoStreamRecipe())
    assert {name: term.weight for name, term in compute_loss_terms(objective).items()} == {
        "main_pyramid": 1,
        "structure_pyramid": 1,
        "main_perceptual": 0.2,
        "structure_perceptual": 0.2,
        "main_style": 250,
    }


@pytest.mark.slow
def test_generator_default_width_has_54_million_parameters():
    assert TwoStreamNetwork().build_generator().count_params() == pytest.approx(53.9e6, abs=0.1e6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network_options", "recipe_options"),
    [
        ({}, {}),
        ({"structure_stream": False}, {"main_pyramid": False}),
        ({"gated_units": False}, {"structure_pyramid": False}),
        ({"fusion_blocks": False}, {}),
    ],
)
def test_objective_any_ablation_gives_every_weight_a_gradient(network_options, recipe_options):
    generator = TwoStreamNetwork(4, **network_options).build_generator()
    objective = build_objective(generator, TwoStreamRecipe(**NO_VGG, **recipe_options))
    with tf.GradientTape() as tape:
        loss = sum_loss_terms(compute_loss_terms(objective))
    variables = get_named_variables(generator) | get_named_variables(objective.heads, "heads")
    assert len(variables) == len(generator.weights) + len(objective.heads.weights)
    gradients = tape.gradient(loss, variables)
    assert [name for name, value in gradients.items() if value is None or not np.any(value)] == []
