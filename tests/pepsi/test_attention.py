"""The contextual attention module against a patch-by-patch implementation."""

import numpy as np
import pytest
import tensorflow as tf

from pepsi_tf.attention import ContextualAttention
from pepsi_tf.config import SIMILARITIES
from tests.layers.inputs import sample_features

pytestmark = pytest.mark.parametrize("similarity", SIMILARITIES)


def compute_reference_attention(features, mask, similarity):
    """Eq. 2 to 5 for one image."""
    height, width, _ = features.shape
    background = features * (1 - mask)
    keys = np.array(
        [background[y : y + 3, x : x + 3] for y, x in np.ndindex(height - 2, width - 2)]
    )
    padded = np.pad(features, [(1, 1), (1, 1), (0, 0)])
    pasted = np.zeros_like(padded)
    for y, x in np.ndindex(height, width):
        query = padded[y : y + 3, x : x + 3]
        if similarity == "cosine":
            norms = np.sqrt((keys**2).sum((1, 2, 3)) * (query**2).sum())
            logits = 10 * (keys * query).sum((1, 2, 3)) / np.maximum(norms, 1e-9)
        else:
            exponent = 0.5 if similarity == "euclidean" else 1
            distances = ((keys - query) ** 2).sum((1, 2, 3)) ** exponent
            logits = 50 * np.tanh(-(distances - distances.mean()) / distances.std())
        pasted[y : y + 3, x : x + 3] += np.tensordot(np.exp(logits) / np.exp(logits).sum(), keys, 1)
    return background + mask * pasted[1:-1, 1:-1] / 9


@pytest.mark.parametrize("seed", range(2))
def test_contextual_attention_random_inputs_match_reference(similarity, seed):
    rng = np.random.default_rng(seed)
    features = sample_features(rng, 6, min_size=5)
    masks = (rng.random(features[..., :1].shape) < 0.3).astype(np.float32)
    pairs = zip(features.astype(np.float64), masks, strict=True)
    expected = [compute_reference_attention(*pair, similarity) for pair in pairs]
    actual = ContextualAttention(similarity)(features, masks)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_contextual_attention_full_mask_has_finite_values_and_gradients(similarity):
    features = tf.Variable(np.random.default_rng(0).normal(size=(1, 5, 6, 4)), dtype=tf.float32)
    with tf.GradientTape() as tape:
        result = ContextualAttention(similarity)(features * 1, tf.ones([1, 5, 6, 1]))
    assert np.isfinite(result).all()
    assert np.isfinite(tape.gradient(result, features)).all()
