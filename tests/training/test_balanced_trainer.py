"""The balanced objective, against values that its PyTorch implementation recorded."""

import numpy as np
import pytest

from inpaint_core.storage.variables import assign_variables
from inpaint_core.training.balanced_trainer import BALANCED_TERMS
from inpaint_tf.commands import runner, train
from tests.helpers import FIXTURE_DIRECTORY, ROOT
from tests.pepsi.oracle import compute_singular_vectors, generate_oracle_weights
from tests.training.balanced_oracle import generate_discriminator_weights, summarize_arrays
from tests.training.trainers import create_batch, create_trainer, read_state

pytestmark = pytest.mark.slow

PIXEL_TERMS = ("hole_l1", "border_l1", "hole_rmse", "low_frequency", "known_l1", "auxiliary")


def read_bundled_flags(architecture):
    flag_values = train.define_flags()
    runner.parse_flags(flag_values, [f"--flagfile={ROOT}/flags/bundled/{architecture}.flags"])
    return train.get_explicit_flags(flag_values)


def assert_summaries_match(arrays, expected):
    """The tolerance is relative to each array's norm, which is the scale of its projection too."""
    errors = np.abs(summarize_arrays(arrays) - expected) / expected[:, :1]
    assert errors.max() < 2e-3


def test_train_step_losses_gradients_and_updates_match_pytorch():
    """The recorded step is number 300, halfway up the ramp, with the gradient clipped to norm 1."""
    oracle = np.load(FIXTURE_DIRECTORY / "balanced_oracle.npz")
    trainer = create_trainer(read_bundled_flags("pepsi"), image_size=160, clip_norm=1.0)
    generator_weights = generate_oracle_weights()["generator"]
    discriminator_weights = generate_discriminator_weights()
    trainer.load_initial_weights({"generator": generator_weights}, "the oracle")
    assign_variables(
        trainer.get_state()["discriminator"],
        discriminator_weights | compute_singular_vectors(discriminator_weights),
        "the oracle",
    )
    trainer.optimizers["generator"].iterations.assign(299)
    batch = oracle["images"], oracle["masks"][..., None]

    trainer.prepare_step(300, *batch)
    losses = trainer.train_step(*batch)

    state, summaries = read_state(trainer), trainer.get_scalar_summaries()
    for actual, key, tolerance in [
        ([losses[name] for name in PIXEL_TERMS], "pixel_losses", 1e-4),
        ([losses[name] for name in BALANCED_TERMS], "balanced_losses", 1e-4),
        (state["loss_balancing"]["gradient_norms"], "term_gradient_norms", 2e-3),
        ([summaries[f"{name}_weight"] for name in BALANCED_TERMS], "balanced_weights", 2e-3),
    ]:
        np.testing.assert_allclose(actual, oracle[key], rtol=tolerance, err_msg=key)
    np.testing.assert_allclose(losses["discriminator"], oracle["discriminator_losses"].sum(), 1e-4)

    # After one step from zero, Muon's momentum is the gradient, and Adam's is (1 - β1) times it.
    uses_muon = np.array(
        [x.ndim == 4 and min(x.shape[2:]) >= 8 for x in generator_weights.values()]
    )
    gradients = [
        state["generator_optimizer"][f"{name}.momentum"] / (1 if is_muon else 0.1)
        for name, is_muon in zip(generator_weights, uses_muon, strict=True)
    ]
    assert_summaries_match(gradients, oracle["generator_gradients"])
    gradients = [
        state["discriminator_optimizer"][f"{name}.momentum"] / 0.5 for name in discriminator_weights
    ]
    assert_summaries_match(gradients, oracle["discriminator_gradients"])
    updates = [state["unaveraged_generator"][name] - x for name, x in generator_weights.items()]
    errors = np.abs(summarize_arrays(updates) - oracle["generator_updates"])
    assert (errors / oracle["generator_updates"][:, :1])[uses_muon].max() < 5e-2


def test_train_step_two_stream_supervises_structure_heads_with_any_mask():
    trainer = create_trainer(read_bundled_flags("structure"), width=2, image_size=48)
    images, masks = create_batch(3, 48)
    masks = np.stack([masks[0], np.zeros_like(masks[0]), np.ones_like(masks[0])])
    initial_heads = read_state(trainer)["heads"]
    trainer.prepare_step(1, images, masks)
    losses = trainer.train_step(images, masks)
    state = read_state(trainer)
    assert losses["auxiliary"] > 0
    assert all(np.isfinite(x).all() for arrays in state.values() for x in arrays.values())
    assert {name.split(".")[0] for name in initial_heads} == {"structure"}
    assert not any(np.array_equal(x, state["heads"][name]) for name, x in initial_heads.items())
