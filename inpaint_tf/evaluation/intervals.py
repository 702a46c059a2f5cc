"""Sample means with 95% confidence intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE_LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean with the confidence interval `mean ± margin`, or with none if `margin` is None."""

    mean: float
    margin: float | None = None


def estimate_mean(values: np.ndarray) -> Estimate:
    """Estimates a population mean with Student's t interval.

    Args:
        values: Float [sample_count] independent observations.

    Returns:
        The estimate. It has no margin if there is only one observation.
    """
    sample_count, mean = len(values), float(values.mean())
    if sample_count < 2:
        return Estimate(mean)
    critical_value = _compute_t_critical_value(sample_count - 1)
    return Estimate(mean, critical_value * float(values.std(ddof=1)) / math.sqrt(sample_count))


def linearize_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Linearizes the ratio of two sums by the delta method, for `estimate_mean`.

    Args:
        numerators: Float [sample_count].
        denominators: Float [sample_count], with a nonzero sum.

    Returns:
        Float [sample_count]. Its mean is the ratio, and its standard error is the ratio's.
    """
    ratio = numerators.sum() / denominators.sum()
    return ratio + (numerators - ratio * denominators) / denominators.mean()


def is_significant(difference: Estimate, seed_differences: Sequence[float]) -> bool:
    """Tests a difference between two models against both image and training-seed variance.

    Args:
        difference: The difference over images, pooled over the training seeds.
        seed_differences: The mean difference for each training seed.

    Returns:
        Whether the confidence interval excludes zero and every seed has the mean's sign.
    """
    excludes_zero = difference.margin is not None and abs(difference.mean) > difference.margin
    return excludes_zero and all(value * difference.mean > 0 for value in seed_differences)


def _compute_t_critical_value(degrees_of_freedom: int) -> float:
    """Integrates Student's density, which is proportional to cos(θ)^(ν - 1) for t = √ν·tan θ."""
    scale = math.sqrt(degrees_of_freedom)
    angles = np.linspace(0, min(math.pi / 2, 10 / scale), 4001)
    density = np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees_of_freedom - 1)
    cumulative = np.cumsum([0, *density])
    return scale * math.tan(np.interp(CONFIDENCE_LEVEL * cumulative[-1], cumulative, angles))
