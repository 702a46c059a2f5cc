"""Relative total variation (RTV) smoothing with a direct sparse solver."""

import numpy as np
import scipy.ndimage
import scipy.sparse
import scipy.sparse.linalg


def compute_reference_rtv(image: np.ndarray) -> np.ndarray:
    """Removes texture, with one LU factorization per iteration for all three channels.

    Args:
        image: Float [height, width, 3] in [0, 1].

    Returns:
        The float64 structure image, with the same shape.
    """
    height, width, _ = image.shape
    diff_x = scipy.sparse.kron(scipy.sparse.eye(height), _build_difference_matrix(width))
    diff_y = scipy.sparse.kron(_build_difference_matrix(height), scipy.sparse.eye(width))
    flat_image = structure = image.reshape(-1, 3).astype(np.float64)
    sigma = 3.0
    for _ in range(3):
        radius = (round(5 * sigma) | 1) // 2
        blurred = scipy.ndimage.gaussian_filter(
            structure.reshape(image.shape), sigma, mode="constant", radius=radius, axes=(0, 1)
        ).reshape(-1, 3)
        total_variation = np.maximum(np.hypot(diff_x @ structure, diff_y @ structure).mean(1), 1e-3)
        system = scipy.sparse.eye(height * width)
        for diff in (diff_x, diff_y):
            inherent_variation = np.maximum(np.abs(diff @ blurred).mean(1), 1e-3)
            weights = 1 / (total_variation * inherent_variation)
            system += 0.015 / 2 * diff.T @ scipy.sparse.diags(weights) @ diff
        structure = scipy.sparse.linalg.splu(system.tocsc()).solve(flat_image)
        sigma = max(sigma / 2, 0.5)
    return structure.reshape(image.shape)


def _build_difference_matrix(size: int) -> scipy.sparse.spmatrix:
    """Returns the [size, size] forward-difference operator, whose last row is zero."""
    return scipy.sparse.diags([np.r_[-np.ones(size - 1), 0], np.ones(size - 1)], [0, 1])
