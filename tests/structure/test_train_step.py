"""A two-stream training step with every loss, against a reference implementation."""

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from tests.structure.reference_losses import compute_reference_losses
from tests.training.trainers import compute_relative_error, create_batch, create_trainer, read_state

pytestmark = pytest.mark.slow

# All weights and learning rates differ, so that swapping two fails the test.
FLAGS = {
    "architecture": "structure",
    "width": 4,
    "image_size": 64,
    "steps": 40,
    "rate_decay": "linear",
    "generator_rate": 0.02,
    "discriminator_rate": 0.05,
    "beta_1": 0.6,
    "beta_2": 0.8,
    "average_decay": 0.7,
    "rtv_iterations": 10,
    "vgg_blocks": 2,
    "adversarial_weight": 1.7,
    "perceptual_weight": 0.9,
    "structure_perceptual_weight": 0.6,
    "style_weight": 250.0,
    "psnr_weight": 0.1,
    "tint_weight": 7.0,
    "lpips_weight": 5.0,
    "texture_weight": 2.0,
}
GLOBAL_STEP = 30


def test_train_step_losses_and_updates_match_reference(tmp_path):
    rng, vgg = np.random.default_rng(0), {}
    for index, channel_count, filter_count in (
        (0, 3, 64),
        (2, 64, 64),
        (5, 64, 128),
        (7, 128, 128),
    ):
        kernel = rng.normal(
            0, np.sqrt(2 / (9 * channel_count)), (filter_count, channel_count, 3, 3)
        )
        vgg[f"features.{index}.weight"] = kernel.astype(np.float32)
        vgg[f"features.{index}.bias"] = rng.normal(0, 0.1, filter_count).astype(np.float32)
    safetensors.numpy.save_file(vgg, tmp_path / "vgg.safetensors")
    trainer = create_trainer(FLAGS, vgg_weights=str(tmp_path / "vgg.safetensors"))
    randomize_state(trainer, rng)
    before, batch = read_state(trainer), create_batch(2, 64)

    losses = trainer.train_step(*batch)

    expected_losses, expected = run_reference_step(before, vgg, batch)
    assert {name: float(x) for name, x in losses.items()} == pytest.approx(expected_losses, 1e-4)
    after = read_state(trainer)
    assert after.keys() == expected.keys()
    for group, arrays in after.items():
        assert arrays.keys() == expected[group].keys()
        for name, actual in arrays.items():
            start = before[group][name]
            assert compute_relative_error(actual - start, expected[group][name] - start) < 5e-3, (
                name
            )


def randomize_state(trainer, rng):
    """Zero moments, and a moving average equal to the generator, would hide errors."""
    for variables in trainer.get_state().values():
        for name, variable in variables.items():
            if name == "iterations":
                variable.assign(GLOBAL_STEP)
            elif name.endswith("velocity"):
                variable.assign(rng.uniform(1e-4, 2e-4, variable.shape))
            else:
                deviation = 0.003 if name.endswith("momentum") else 0.1
                variable.assign(variable.numpy() + rng.normal(0, deviation, variable.shape))


def run_reference_step(before, vgg, batch):
    """Returns the losses, and the state after the step."""
    after = {group: dict(arrays) for group, arrays in before.items()}
    discriminator = after["discriminator"]
    for layer in range(5):
        kernel = discriminator[f"convs.{layer}.kernel"]
        matrix = kernel.reshape(-1, kernel.shape[-1])
        u = matrix.T @ (matrix @ discriminator[f"convs.{layer}.u"])
        discriminator[f"convs.{layer}.u"] = u / np.linalg.norm(u)
    groups = {
        "generator": "unaveraged_generator",
        "heads": "heads",
        "discriminator": "discriminator",
    }
    weights = tf.nest.map_structure(
        tf.constant, {component: after[g] for component, g in groups.items()}
    )
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(weights)
        losses = compute_reference_losses(weights, vgg, *batch, FLAGS)

    for component, group in groups.items():
        network = "discriminator" if component == "discriminator" else "generator"
        moments = after[f"{network}_optimizer"]
        moments["iterations"] = step = GLOBAL_STEP + 1
        learning_rate = FLAGS[f"{network}_rate"] * (1 - 0.98 * GLOBAL_STEP / FLAGS["steps"])
        trained = {name: x for name, x in weights[component].items() if not name.endswith(".u")}
        for name, gradient in tape.gradient(losses[network], trained).items():
            key, gradient = f"heads.{name}" if component == "heads" else name, gradient.numpy()
            m = moments[f"{key}.momentum"] = 0.6 * moments[f"{key}.momentum"] + 0.4 * gradient
            v = moments[f"{key}.velocity"] = 0.8 * moments[f"{key}.velocity"] + 0.2 * gradient**2
            direction = m / (1 - 0.6**step) / np.sqrt(v / (1 - 0.8**step))
            after[group][name] = before[group][name] - learning_rate * direction
    for name, weight in after["unaveraged_generator"].items():
        after["generator"][name] = 0.7 * before["generator"][name] + 0.3 * weight
    return {name: float(loss) for name, loss in losses.items()}, after
