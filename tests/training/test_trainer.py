"""The training step."""

import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.hardware import list_gpus
from inpaint_core.storage.archive import Archive
from inpaint_core.training.checkpoints import restore_checkpoint
from inpaint_core.training.devices import has_cpu_bfloat16
from inpaint_core.training.optimizers import Adam, Muon
from tests.helpers import TINY_RUN_FLAGS
from tests.training.trainers import (
    compute_relative_error,
    create_batch,
    create_trainer,
    flatten_arrays,
    read_state,
)

pytestmark = pytest.mark.slow

PEPSI_FLAGS = {"architecture": "pepsi", "image_size": 32}


@pytest.fixture(scope="module")
def strategy():
    """A second instance in the same process would reuse the first one's collective keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.mark.parametrize(
    ("values", "xla"),
    [(PEPSI_FLAGS, "off"), (TINY_RUN_FLAGS, "off"), (TINY_RUN_FLAGS, "on")],
    ids=["pepsi", "structure", "xla"],
)
def test_train_step_two_replicas_match_one_replica(values, xla, strategy):
    single, mirrored = create_trainer(values), create_trainer(values, strategy, xla=xla)
    initial_state = read_state(single)
    restore_checkpoint(mirrored, Archive({}, initial_state), "one replica")
    batch = create_batch()
    shards = strategy.experimental_distribute_values_from_function(
        lambda context: tuple(tf.split(x, 2)[context.replica_id_in_sync_group] for x in batch)
    )
    expected_losses, actual_losses = single.train_step(*batch), mirrored.train_step(*shards)

    assert tf.nest.map_structure(float, actual_losses) == pytest.approx(
        tf.nest.map_structure(float, expected_losses), rel=1e-4, abs=1e-5
    )
    # Adam's update is invariant to the gradient's scale, and its momentum is not: compare both.
    states = initial_state, read_state(single), read_state(mirrored)
    for group in initial_state:
        initial, expected, actual = (flatten_arrays(state[group]) for state in states)
        error = compute_relative_error(actual - initial, expected - initial)
        assert error < (2e-3 if group.endswith("optimizer") else 5e-2), group
    for variables in mirrored.get_state().values():
        for variable in variables.values():
            np.testing.assert_array_equal(*strategy.experimental_local_results(variable.value))


def test_balanced_train_step_keeps_two_replicas_in_sync(strategy):
    values = {"architecture": "structure", "width": 2, "structure_stream": False, "image_size": 32}
    trainer = create_trainer(
        values, strategy, objective="balanced", optimizer="muon", clip_norm=0.1
    )
    batch = create_batch(2)
    shards = strategy.experimental_distribute_values_from_function(
        lambda context: tuple(tf.split(x, 2)[context.replica_id_in_sync_group] for x in batch)
    )
    trainer.prepare_step(1, *shards)
    trainer.train_step(*shards)
    assert read_state(trainer)["loss_balancing"]["gradient_norms"].min() > 0
    for variables in trainer.get_state().values():
        for variable in variables.values():
            np.testing.assert_array_equal(*strategy.experimental_local_results(variable.value))


@pytest.mark.parametrize(
    ("values", "xla"),
    [
        (PEPSI_FLAGS | {"image_size": 48}, "off"),
        (PEPSI_FLAGS, "on"),
        (TINY_RUN_FLAGS | {"width": 8, "image_size": 64}, "off"),
    ],
    ids=["pepsi", "xla", "structure"],
)
def test_train_step_bfloat16_approximates_float32(values, xla):
    """Any rounding flips some ReLUs, so the tolerance is the error of rounding only the weights."""
    if xla == "off" and not (list_gpus() or has_cpu_bfloat16()):
        pytest.skip("TensorFlow's bfloat16 emulation is inaccurate, and training warns about it")
    float32_trainer = create_trainer(values)
    bfloat16_trainer = create_trainer(values, xla=xla, precision="bfloat16")
    state, batch = read_state(float32_trainer), create_batch(2, values["image_size"])
    rounded_state = tf.nest.map_structure(lambda x: x.astype("bfloat16").astype(x.dtype), state)

    def run_step(trainer, initial_state):
        restore_checkpoint(trainer, Archive({}, initial_state), "the test")
        return trainer.train_step(*batch), read_state(trainer)

    expected_losses, expected_state = run_step(float32_trainer, state)
    actual_losses, actual_state = run_step(bfloat16_trainer, state)
    _, baseline_state = run_step(float32_trainer, rounded_state)
    for name, loss in actual_losses.items():
        assert loss.dtype == tf.float32
        assert float(loss) == pytest.approx(float(expected_losses[name]), rel=0.02, abs=0.01), name
    for group in ("generator_optimizer", "discriminator_optimizer"):
        expected = flatten_arrays(expected_state[group], "momentum")
        error, baseline_error = (
            compute_relative_error(flatten_arrays(result[group], "momentum"), expected)
            for result in (actual_state, baseline_state)
        )
        assert 1e-4 < error < min(4 * baseline_error, 0.3), group  # no error would mean float32


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_train_step_repeated_batch_is_overfit(optimizer):
    trainer = create_trainer(
        TINY_RUN_FLAGS, width=8, generator_rate=4e-3, adversarial_weight=0.0, optimizer=optimizer
    )
    batch = create_batch()
    losses = [float(trainer.train_step(*batch)["main_pyramid"]) for _ in range(150)]
    assert losses[-1] < 0.3 * losses[0]


def test_trainer_muon_applies_only_to_generator():
    optimizers = create_trainer(PEPSI_FLAGS, optimizer="muon").optimizers
    assert (type(optimizers["generator"]), type(optimizers["discriminator"])) == (Muon, Adam)


def test_train_step_ema_decay_warms_up_to_its_limit():
    trainer = create_trainer(
        PEPSI_FLAGS, average_decay=0.15, coarse_weight=0.0, adversarial_weight=0.0
    )
    expected = trainer.ema_generator.merge.kernel.numpy()
    for decay in (0.1, 0.15):
        losses = trainer.train_step(*create_batch(1))
        expected = decay * expected + (1 - decay) * trainer.objective.generator.merge.kernel.numpy()
    assert losses.keys() == {"generator", "inpainting_l1"}
    np.testing.assert_allclose(
        read_state(trainer)["generator"]["merge.kernel"], expected, atol=1e-7
    )


@pytest.mark.parametrize(("image_size", "shapes_match"), [(32, True), (128, False)])
def test_load_initial_weights_loads_discriminator_only_if_shapes_match(image_size, shapes_match):
    source_state = read_state(create_trainer(PEPSI_FLAGS, seed=1))
    trainer = create_trainer(PEPSI_FLAGS, image_size=image_size, average_decay=0.9)
    trainer.load_initial_weights(source_state, "another run")
    state = read_state(trainer)

    def is_loaded(group, name):
        return np.array_equal(state[group][name], source_state[group][name])

    assert is_loaded("generator", "encoder.0.kernel")
    np.testing.assert_equal(state["unaveraged_generator"], state["generator"])
    assert is_loaded("discriminator", "convs.0.kernel") == shapes_match
