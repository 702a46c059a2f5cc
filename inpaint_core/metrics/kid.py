"""The kernel Inception distance (Bińkowski et al. 2018), an unbiased alternative to FID."""

import math

import numpy as np

MAX_BLOCK_SIZE = 1000  # pairs are formed within blocks, so time is linear in the sample count
MIN_SAMPLE_COUNT = 3


def compute_kid_pseudovalues(real_features: np.ndarray, fake_features: np.ndarray) -> np.ndarray:
    """Computes the jackknife pseudovalues of the KID between paired samples.

    Args:
        real_features: Float [sample_count, feature_count], with at least `MIN_SAMPLE_COUNT` rows.
        fake_features: The same shape. Row i is the prediction for row i of `real_features`.

    Returns:
        Float64 [sample_count]. Its mean is the KID, and its standard error is the KID's.
    """
    sample_count = len(real_features)
    blocks = np.array_split(np.arange(sample_count), math.ceil(sample_count / MAX_BLOCK_SIZE))
    return np.concatenate(
        [_compute_block_pseudovalues(real_features[rows], fake_features[rows]) for rows in blocks]
    )


def _compute_block_pseudovalues(real: np.ndarray, fake: np.ndarray) -> np.ndarray:
    block_size, cross_kernel = len(real), _compute_cubic_kernel(real, fake)
    pair_terms = _compute_cubic_kernel(real, real) + _compute_cubic_kernel(fake, fake)
    pair_terms = pair_terms - cross_kernel - cross_kernel.T
    # The cross kernel's diagonal goes too: a prediction is not independent of its ground truth.
    np.fill_diagonal(pair_terms, 0)
    return (2 * pair_terms.sum(1) - pair_terms.sum() / (block_size - 1)) / (block_size - 2)


def _compute_cubic_kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x.astype(np.float64) @ y.T / x.shape[1] + 1) ** 3
