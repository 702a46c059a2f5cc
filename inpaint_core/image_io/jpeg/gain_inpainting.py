"""Inpaints a gain map so that it agrees with the inpainted base image.

Inpainting the two independently would put their edges in different places, which an HDR display
shows as halos. A gain map is locally a function of the base image's brightness, so this measures
that function around the hole on a bilateral grid (Chen et al., 2007), and evaluates it inside.
"""

import itertools

import cv2
import numpy as np

BIN_COUNT = 17  # of brightness
MAX_GRID_SIZE = 256  # cells per side
SAMPLES_PER_CELL = 4  # per side
MIN_CONTEXT = 64  # pixels around the hole
PRIOR_WEIGHT = 0.02  # of a coarser level's estimate, against 1 for a fully sampled cell
CHUNK_PIXEL_COUNT = 2**20


def inpaint_gains(gains: np.ndarray, guide: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Gives each masked pixel the gain of the nearest known pixels of similar brightness.

    Args:
        gains: uint8 [height, width, channels]. Its masked values are never read.
        guide: The inpainted base image at the same size, with the same channel count.
        mask: bool [height, width].

    Returns:
        A copy of `gains` that differs only in the mask.
    """
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margin = max(MIN_CONTEXT, max(width, height) // 2)
    window = np.s_[
        max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin
    ]
    result, mask = gains.copy(), mask[window]
    stride = -(-max(mask.shape) // (MAX_GRID_SIZE * SAMPLES_PER_CELL))
    samples = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    chunk_height = max(CHUNK_PIXEL_COUNT // mask.shape[1], 1)
    for channel in range(gains.shape[-1]):
        values, brightness = result[window][..., channel], guide[window][..., channel]
        grid = _fill_grid(*_splat_samples(values[samples], brightness[samples], ~mask[samples]))
        for chunk_top in range(0, len(mask), chunk_height):
            rows, columns = np.nonzero(mask[chunk_top : chunk_top + chunk_height])
            rows += chunk_top
            cells = [(index + 0.5) / (stride * SAMPLES_PER_CELL) - 0.5 for index in (rows, columns)]
            bins = brightness[rows, columns] * ((BIN_COUNT - 1) / 255)
            values[rows, columns] = _interpolate_grid(grid, [*cells, bins]).round().clip(0, 255)
    return result


def _splat_samples(
    values: np.ndarray, brightness: np.ndarray, is_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the weighted sums and the weights of the known `values`, [rows, columns, bins]."""
    shape = (*(max(-(-length // SAMPLES_PER_CELL), 1) for length in values.shape), BIN_COUNT)
    cells = [index // SAMPLES_PER_CELL for index in np.nonzero(is_known)]
    bins = brightness[is_known] * ((BIN_COUNT - 1) / 255)
    lower = np.minimum(bins.astype(int), BIN_COUNT - 2)
    indices = np.ravel_multi_index([*cells, lower], shape) + np.c_[[0, 1]]
    weights = np.stack([1 - (bins - lower), bins - lower]) / SAMPLES_PER_CELL**2
    sums, totals = (
        np.bincount(indices.ravel(), terms.ravel(), np.prod(shape)).reshape(shape).astype("f4")
        for terms in (weights * values[is_known], weights)
    )
    return sums, totals


def _fill_grid(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Push-pull interpolation within each bin. An empty bin takes its neighbors' values."""
    if sums.shape[:2] == (1, 1):
        [bins] = np.nonzero(weights[0, 0])
        means = sums[0, 0, bins] / weights[0, 0, bins]
        return np.interp([[range(BIN_COUNT)]], bins, means) if len(bins) else sums
    # Doubling lets a coarse cell with few samples outweigh the still coarser levels.
    coarse = _fill_grid(2 * cv2.pyrDown(sums), 2 * cv2.pyrDown(weights))
    prior = cv2.resize(coarse.astype(np.float32), sums.shape[1::-1])
    return (sums + PRIOR_WEIGHT * prior) / (weights + PRIOR_WEIGHT)


def _interpolate_grid(grid: np.ndarray, coordinates: list[np.ndarray]) -> np.ndarray:
    """Trilinear interpolation at three [count] arrays of `coordinates`, clamped to the grid."""
    neighbors = []
    for position, length in zip(coordinates, grid.shape, strict=True):
        position = position.clip(0, length - 1)
        lower = position.astype(int)
        fraction = (position - lower).astype(np.float32)
        neighbors.append([(lower, 1 - fraction), (np.minimum(lower + 1, length - 1), fraction)])
    return np.sum(
        [
            grid[y, x, z] * y_weight * x_weight * z_weight
            for (y, y_weight), (x, x_weight), (z, z_weight) in itertools.product(*neighbors)
        ],
        0,
    )
