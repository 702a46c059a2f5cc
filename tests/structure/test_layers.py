"""The two-stream model's layers against its equations in NumPy."""

import numpy as np
import scipy.signal
import scipy.special

from inpaint_core.storage.variables import get_named_variables, read_variables
from structure_tf.fusion import AdaptiveFusionBlock, GatedUnit
from structure_tf.layers import InstanceNorm


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def randomize_weights(layer, *inputs):
    layer(*inputs)
    layer.set_weights([sample_normal(*w.shape, seed=i) * 0.3 for i, w in enumerate(layer.weights)])
    return read_variables(get_named_variables(layer))


def apply_conv(x, weights, name):
    kernel = weights[f"{name}.kernel"]
    padded = np.pad(x, [(len(kernel) // 2,) * 2] * 2 + [(0, 0)])
    planes = [scipy.signal.correlate(padded, k, "valid") for k in np.moveaxis(kernel, -1, 0)]
    return np.concatenate(planes, -1) + weights[f"{name}.bias"]


def apply_leaky_relu(x):
    return np.maximum(x, 0.2 * x)


def test_gated_unit_matches_equations_1_and_2():
    unit, x = GatedUnit(), sample_normal(1, 6, 7, 4)
    weights = randomize_weights(unit, x)
    gate = scipy.special.expit(apply_leaky_relu(apply_conv(x[0], weights, "conv")))
    np.testing.assert_allclose(unit(x)[0], gate * x[0], atol=1e-5)


def test_fusion_block_matches_equations_3_to_7():
    main, structure = sample_normal(2, 1, 6, 7, 64)
    block = AdaptiveFusionBlock()
    weights = randomize_weights(block, main, structure)
    concatenated = np.concatenate([main[0], structure[0]], -1)
    fused = apply_leaky_relu(concatenated @ weights["mix.kernel"][0, 0] + weights["mix.bias"])
    hidden = np.maximum(fused.mean((0, 1)) @ weights["squeeze.kernel"] + weights["squeeze.bias"], 0)
    channel = scipy.special.expit(hidden @ weights["excite.kernel"] + weights["excite.bias"])
    pooled = np.stack([fused.mean(-1), fused.max(-1)], -1)
    spatial = scipy.special.expit(apply_conv(pooled, weights, "spatial"))
    expected = channel * fused * weights["alpha"] + spatial * fused * (1 - weights["alpha"])
    assert hidden.any()
    np.testing.assert_allclose(block(main, structure)[0], expected, atol=1e-4)


def test_instance_norm_low_variance_input_matches_definition():
    norm, x = InstanceNorm(), sample_normal(2, 5, 6, 3) * 0.01 + 1
    weights = randomize_weights(norm, x)
    centered = x - x.mean((1, 2), keepdims=True)
    standardized = centered / np.sqrt(x.var((1, 2), keepdims=True) + 1e-5)
    expected = standardized * weights["gamma"] + weights["beta"]
    np.testing.assert_allclose(norm(x), expected, atol=1e-4)
