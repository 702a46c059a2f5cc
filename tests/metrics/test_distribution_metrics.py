"""The Fréchet distance and KID against their definitions."""

import itertools

import numpy as np
import pytest
import scipy.linalg

from inpaint_core.metrics import kid
from inpaint_core.metrics.frechet import compute_frechet_distance


def compute_reference_squared_mmd(x, y):
    def apply_kernel(a, b):
        return (a @ b / len(a) + 1) ** 3

    return np.mean(
        [
            apply_kernel(x[i], x[j]) + apply_kernel(y[i], y[j]) - 2 * apply_kernel(x[i], y[j])
            for i, j in itertools.permutations(range(len(x)), 2)
        ]
    )


@pytest.mark.parametrize("sample_count", [10, 700], ids=["singular", "full_rank"])
def test_frechet_distance_matches_eigenvalue_formula(sample_count):
    rng = np.random.default_rng(0)
    x, y = (
        rng.normal(size=(sample_count, 16)) @ rng.normal(size=(16, 16)) + mean for mean in (0, 1)
    )
    cross_trace = np.sqrt(scipy.linalg.eigvals(np.cov(x.T) @ np.cov(y.T))).real.sum()
    covariance_trace = np.trace(np.cov(x.T) + np.cov(y.T))
    expected = np.sum((x.mean(0) - y.mean(0)) ** 2) + covariance_trace - 2 * cross_trace
    assert compute_frechet_distance(x, y) == pytest.approx(expected, 1e-5)


def test_kid_pseudovalues_match_jackknife_of_unbiased_mmd():
    x, y = np.random.default_rng(0).normal(size=(2, 9, 5))
    squared_mmd = compute_reference_squared_mmd(x, y)
    leave_one_out = np.array(
        [compute_reference_squared_mmd(np.delete(x, i, 0), np.delete(y, i, 0)) for i in range(9)]
    )
    pseudovalues = kid.compute_kid_pseudovalues(x, y)
    assert pseudovalues.mean() == pytest.approx(squared_mmd)
    np.testing.assert_allclose(pseudovalues, 9 * squared_mmd - 8 * leave_one_out)


def test_kid_pseudovalues_above_block_size_are_finite_for_every_sample():
    sample_count = kid.MAX_BLOCK_SIZE + 1
    pseudovalues = kid.compute_kid_pseudovalues(*np.ones((2, sample_count, 2)))
    np.testing.assert_array_equal(pseudovalues, np.zeros(sample_count))
