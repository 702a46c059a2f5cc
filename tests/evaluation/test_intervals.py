"""Confidence intervals against SciPy and by simulation."""

import numpy as np
import pytest
import scipy.stats

from inpaint_tf.evaluation.intervals import Estimate, estimate_mean, is_significant, linearize_ratio


@pytest.mark.parametrize("sample_count", [2, 3, 10, 100, 40_000])
def test_estimate_mean_matches_scipy_t_interval(sample_count):
    values = np.random.default_rng(0).normal(size=sample_count)
    mean, margin = estimate_mean(values)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    np.testing.assert_allclose([mean - margin, mean + margin], expected, atol=1e-4 * margin)


def test_linearize_ratio_interval_has_95_percent_coverage():
    rng = np.random.default_rng(0)
    denominators = rng.uniform(1, 9, (400, 50))
    numerators = denominators * rng.uniform(0.2, 1.2, denominators.shape)
    estimates = map(estimate_mean, map(linearize_ratio, numerators, denominators, strict=True))
    assert 0.92 < np.mean([abs(mean - 0.7) < margin for mean, margin in estimates]) < 0.98


@pytest.mark.parametrize(
    ("difference", "seed_differences", "expected"),
    [
        (Estimate(-0.3, 0.1), [-0.4, -0.2], True),
        (Estimate(0.3, 0.1), [0.4, 0.2], True),
        (Estimate(-0.3, 0.4), [-0.4, -0.2], False),
        (Estimate(-0.3, 0.1), [-0.7, 0.1], False),
        (Estimate(-0.3), [-0.4, -0.2], False),
    ],
)
def test_is_significant_requires_interval_and_all_seeds(difference, seed_differences, expected):
    assert is_significant(difference, seed_differences) == expected
