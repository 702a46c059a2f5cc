"""The Fréchet distance between Gaussians fitted to two sets of features."""

import numpy as np


def compute_frechet_distance(real_features: np.ndarray, fake_features: np.ndarray) -> float:
    """Computes ‖μ₁ - μ₂‖² + tr(Σ₁ + Σ₂ - 2·√(Σ₁Σ₂)). The covariances may be singular.

    Args:
        real_features: Float [real_count, feature_count], with at least two rows.
        fake_features: Float [fake_count, feature_count], with at least two rows.

    Returns:
        The squared Fréchet distance, which is the FID for Inception features.
    """
    real_mean, real_factor = _fit_gaussian(real_features)
    fake_mean, fake_factor = _fit_gaussian(fake_features)
    # The singular values of R₁R₂ᵀ are the square roots of the eigenvalues of Σ₁Σ₂.
    cross_trace = np.linalg.svd(real_factor @ fake_factor.T, compute_uv=False).sum()
    covariance_trace = np.square(real_factor).sum() + np.square(fake_factor).sum()
    return float(np.square(real_mean - fake_mean).sum() + covariance_trace - 2 * cross_trace)


def _fit_gaussian(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean μ and the triangular factor R of the sample covariance Σ = RᵀR."""
    mean = features.mean(0, dtype=np.float64)
    return mean, np.linalg.qr(features - mean, "r") / np.sqrt(len(features) - 1)
