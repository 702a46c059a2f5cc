"""PEPSI against the authors' TensorFlow 1 code, with the same weights and images."""

import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.hardware import KernelConfig
from inpaint_core.storage.variables import assign_variables, get_named_variables
from inpaint_core.tensor_ops import to_float
from pepsi_tf.config import PepsiNetwork
from tests.pepsi.oracle import ORACLE, compute_singular_vectors, generate_oracle_weights
from tests.training.trainers import create_trainer, read_state

pytestmark = pytest.mark.slow


def assert_matches_oracle(actual, key):
    np.testing.assert_allclose(actual, ORACLE[key], atol=1e-4, rtol=0)


def load_inputs(prefix=""):
    masks = ORACLE[f"{prefix}holes"][..., None]
    return to_float(ORACLE[f"{prefix}images"]), tf.cast(masks, tf.float32)


def build_oracle_generator(kernels):
    generator = PepsiNetwork().build_generator(kernels=kernels)
    weights = generate_oracle_weights()["generator"]
    assign_variables(get_named_variables(generator), weights, "the oracle")
    return generator


@pytest.mark.parametrize(("xla", "target"), [(False, "cpu"), (True, "gpu")])
def test_generator_both_paths_match_oracle(xla, target):
    generator = build_oracle_generator(KernelConfig(target, needs_gradients=True))

    @tf.function(jit_compile=xla, autograph=False)
    def compute_stages(images, masks):
        features = generator.encode(images, masks)
        attended = generator.apply_attention(features, masks)
        return features, attended, generator.decode(features), generator.decode(attended)

    features, attended, coarse, inpainted = compute_stages(*load_inputs())
    assert generator.count_params() == 3_655_347
    assert_matches_oracle(features[:, ::3, ::3, ::8], "features")
    assert_matches_oracle(attended[:, ::3, ::3, ::8], "attended")
    assert_matches_oracle(coarse[:, ::5, ::5], "coarse")
    assert_matches_oracle(inpainted[:, ::5, ::5], "inpainted")


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_generator_dynamic_graph_matches_oracle(target):
    specs = [tf.TensorSpec([None, None, None, channel_count]) for channel_count in (3, 1)]
    generate = tf.function(build_oracle_generator(KernelConfig(target)), specs, autograph=False)
    for prefix in ("", "wide_"):
        result = generate(*load_inputs(prefix)).numpy()[:, ::5, ::5]
        masks = ORACLE[f"{prefix}holes"][:, ::5, ::5]
        np.testing.assert_allclose(result[masks], ORACLE[f"{prefix}inpainted"][masks], atol=1e-4)


def test_train_step_scores_losses_and_gradients_match_oracle():
    weights, trainer = generate_oracle_weights(), create_trainer({"steps": 1000})
    trainer.optimizers["generator"].iterations.assign(250)
    for group, arrays in weights.items():
        arrays = arrays | compute_singular_vectors(arrays)
        assign_variables(trainer.get_state()[group], arrays, "the oracle")
    generator, discriminator = trainer.objective.generator, trainer.objective.discriminator
    images, masks = load_inputs()
    assert sum(np.prod(weight.shape) for weight in discriminator.trainable_weights) == 7_592_080
    assert_matches_oracle(discriminator(images), "red_real")
    assert_matches_oracle(discriminator(generator(images, masks)), "red_fake")

    losses = trainer.train_step(ORACLE["images"], ORACLE["holes"][..., None])

    expected = {key[5:]: float(ORACLE[key]) for key in ORACLE if key.startswith("loss_")}
    assert {name: float(x) for name, x in losses.items()} == pytest.approx(expected, abs=1e-4)
    state = read_state(trainer)
    for group, key in (("generator", "generator"), ("discriminator", "red")):
        # After one step from zero, the momentum is (1 - β1) times the gradient.
        gradients = (2 * state[f"{group}_optimizer"][f"{name}.momentum"] for name in weights[group])
        norms = [np.linalg.norm(gradient.astype(np.float64)) for gradient in gradients]
        np.testing.assert_allclose(norms, ORACLE[f"{key}_gradient_norms"], rtol=2e-3, atol=1e-7)

    # The oracle's scores are all inside the hinge's margin.
    scores = tf.constant([3.0, 0.5]), tf.constant([-4.0, 1.0])
    assert list(map(float, trainer.objective.compute_adversarial_losses(*scores))) == [1.5, 1.25]
