"""Solves (I + DxᵀWxDx + DyᵀWyDy) s = b for a batch of planes, by conjugate gradients.

A Jacobi preconditioner propagates a correction by one pixel per iteration, and RTV's flat regions
are hundreds of pixels wide. An additive multilevel one needs about a third of the iterations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

COARSENING_FACTOR = 4
COARSE_LEVEL_COUNT = 2


class EdgeValues(NamedTuple):
    """A value between each pixel and its neighbor, as [batch, channels or 1, height, width]."""

    right: tf.Tensor
    below: tf.Tensor


def compute_differences(planes: tf.Tensor) -> EdgeValues:
    """Returns the forward differences of `planes`, zero in the last column and the last row."""
    return EdgeValues(
        _pad_planes(planes[..., 1:] - planes[..., :-1], columns=(0, 1)),
        _pad_planes(planes[:, :, 1:] - planes[:, :, :-1], rows=(0, 1)),
    )


def solve_smoothing_system(
    weights: EdgeValues, target: tf.Tensor, initial_solution: tf.Tensor, iterations: int
) -> tf.Tensor:
    """Solves for s. Each plane has its own step sizes, so the batch does not affect its result.

    Args:
        weights: The diagonals of Wx and Wy.
        target: b, [batch, channels, height, width], with a height and width divisible by 16.
        initial_solution: The starting point, shaped as `target`.
        iterations: The number of iterations.

    Returns:
        s, shaped as `target`.
    """
    apply_preconditioner = _build_preconditioner(weights)

    def apply_matrix(planes: tf.Tensor) -> tf.Tensor:
        dx, dy = compute_differences(planes)
        flux = EdgeValues(weights.right * dx, weights.below * dy)
        return planes + _sum_incoming_edges(flux) - flux.right - flux.below

    def run_iteration(
        solution: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor, previous_rho: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        correction = apply_preconditioner(residual)
        rho = _compute_inner_products(residual, correction)
        direction = correction + tf.math.divide_no_nan(rho, previous_rho) * direction
        product = apply_matrix(direction)
        step_size = tf.math.divide_no_nan(rho, _compute_inner_products(direction, product))
        return solution + step_size * direction, residual - step_size * product, direction, rho

    zeros = tf.zeros_like(initial_solution)
    state = initial_solution, target - apply_matrix(initial_solution), zeros, zeros[..., :1, :1]
    return tf.while_loop(lambda *_: True, run_iteration, state, maximum_iterations=iterations)[0]


def _build_preconditioner(weights: EdgeValues) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a function that sums the Jacobi corrections of pixels and of blocks of pixels."""
    height, width = weights.right.shape[2:]
    x, y = np.arange(1, width + 1), np.arange(1, height + 1)
    inverse_diagonals = []
    for level in range(COARSE_LEVEL_COUNT + 1):
        # Only the edges between blocks contribute to the diagonal of the coarse matrix.
        block_size = COARSENING_FACTOR**level
        boundary = EdgeValues(
            weights.right * ((x % block_size == 0) & (x < width)),
            weights.below * ((y % block_size == 0) & (y < height))[:, None],
        )
        diagonal = 1 + boundary.right + boundary.below + _sum_incoming_edges(boundary)
        inverse_diagonals.append(1 / _sum_blocks(diagonal, block_size))

    def apply_preconditioner(residual: tf.Tensor, level: int = 0) -> tf.Tensor:
        correction = residual * inverse_diagonals[level]
        if level == COARSE_LEVEL_COUNT:
            return correction
        coarse = apply_preconditioner(_sum_blocks(residual, COARSENING_FACTOR), level + 1)
        blocks = _split_blocks(correction, COARSENING_FACTOR) + coarse[:, :, :, None, :, None]
        return tf.reshape(blocks, residual.shape)

    return apply_preconditioner


def _sum_incoming_edges(edges: EdgeValues) -> tf.Tensor:
    """Returns, for each pixel, the edge on its left plus the edge above it."""
    left = _pad_planes(edges.right[..., :-1], columns=(1, 0))
    return left + _pad_planes(edges.below[:, :, :-1], rows=(1, 0))


def _split_blocks(planes: tf.Tensor, size: int) -> tf.Tensor:
    *leading_sizes, height, width = planes.shape
    return tf.reshape(planes, [*leading_sizes, height // size, size, width // size, size])


def _sum_blocks(planes: tf.Tensor, size: int) -> tf.Tensor:
    return tf.reduce_sum(_split_blocks(planes, size), [3, 5])


def _compute_inner_products(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(first * second, [2, 3], keepdims=True)


def _pad_planes(
    planes: tf.Tensor, rows: tuple[int, int] = (0, 0), columns: tuple[int, int] = (0, 0)
) -> tf.Tensor:
    return tf.pad(planes, [(0, 0), (0, 0), rows, columns])
