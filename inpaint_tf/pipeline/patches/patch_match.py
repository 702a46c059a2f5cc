"""PatchMatch (Barnes et al. 2009), with all patches updated in parallel.

A source's cost is its squared error, multiplied by one factor for each penalty. Tensors here have
candidates as their first dimension and patches as their second.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.control_flow import sum_in_order
from inpaint_tf.pipeline.indexing import find_coordinates, gather_pixels, get_size, ravel_indices
from inpaint_tf.pipeline.patches.grid import PATCH_SIZE, PATCH_STRIDE, PatchGrid
from inpaint_tf.pipeline.window_image import WindowImage

TAPS = np.flatnonzero(np.indices((PATCH_SIZE, PATCH_SIZE)).sum(0) % 2)  # a checkerboard suffices
NEIGHBORS = np.array([[(0, 1)], [(1, 0)], [(0, -1)], [(-1, 0)]], np.int32)
SEARCH_RADII = np.array([1.5, 1.5, 1.5, 2 * PATCH_SIZE], np.float32)[:, None, None]  # pixels
SAMPLED_PAIR_COUNT = 100_000  # comparisons between all patches and a random sample of sources

NOISE_VARIANCE = 4.0  # squared levels that count as a perfect match
UNKNOWN_PIXEL_WEIGHT = 0.05  # in the error, relative to a known pixel
# The fraction of a source's mean error that is subtracted. Illumination varies more than hue.
BRIGHTNESS_COMPENSATION, HUE_COMPENSATION = 0.85, 0.6

# Each penalty is added to 1 to give a factor.
DISTANCE_PENALTY = 0.2  # for each inradius between a patch and its source
VERTICAL_PENALTY = 1.2  # added for each inradius of height, since depth varies with the row
BRIGHTNESS_SIGMA, HUE_SIGMA = 38.0, 7.0  # a mean color error that gives a penalty of 1
DUPLICATE_PENALTY = 1.0  # for each neighbor with nearly the same source, which would look tiled
COHERENCE_PENALTY = -0.1  # for each neighbor with the same offset
INFINITE_COST = 1e9


class Matches(NamedTuple):
    """The best source of each patch."""

    offsets: tf.Tensor  # int32 [patches, 2]
    patches: tf.Tensor  # [patches, taps, channels], with their color compensated
    votes: tf.Tensor  # [patches, 1]: high for a close match to known pixels


class PatchMatch:
    """A nearest-neighbor search in a window whose first three channels are color.

    Args:
        grid: The patches that need a source.
        window: The image to search.
        expected_values: `values` whose mean in each patch is the color expected of its source.
        source_penalties: For the patch at each corner. At least one must be below `INFINITE_COST`.
    """

    def __init__(
        self,
        grid: PatchGrid,
        window: WindowImage,
        expected_values: tf.Tensor,
        source_penalties: tf.Tensor,
    ) -> None:
        self._grid, self._window, self._channel_count = grid, window, window.image.shape[-1]
        self._source_penalties = source_penalties
        self._valid_corners = find_coordinates(source_penalties < INFINITE_COST)

        is_unknown = grid.gather_values(window.compute_masks().unknown)
        pixel_weights = grid.gather_patches(tf.where(is_unknown, UNKNOWN_PIXEL_WEIGHT, 1.0), TAPS)
        self._confidence = tf.reduce_sum(pixel_weights, 1, keepdims=True)
        self._weights = tf.repeat(pixel_weights / self._confidence, self._channel_count, axis=1)
        expected = self._flatten_patches(grid.gather_patches(expected_values, TAPS))
        self._expected_colors = self._sum_colors(expected) / len(TAPS)
        # The direction in RGB along which a shadow moves each color.
        self._brightness_axes = tf.math.l2_normalize(self._expected_colors + 16, -1)

    def update_offsets(self, values: tf.Tensor, offsets: tf.Tensor, seed: tf.Tensor) -> Matches:
        """Runs one iteration of propagation and random search for the patches of `values`."""
        grid, queries = self._grid, self._flatten_patches(self._grid.gather_patches(values, TAPS))
        patch_count, propagated = tf.shape(offsets)[0], self._gather_neighbors(offsets)
        sampled = self._search_random_sample(queries, seed + 1) - grid.corners
        noise = tf.random.stateless_uniform([len(SEARCH_RADII), patch_count, 2], seed, -1, 1)
        jittered = tf.stack([offsets] * (len(SEARCH_RADII) - 1) + [sampled])
        jittered += tf.cast(tf.round(noise * SEARCH_RADII), tf.int32)
        corners = grid.find_sources(
            tf.concat([tf.stack([offsets, sampled]), propagated, jittered], 0)
        )

        candidates, sources = corners - grid.corners, self._extract_sources(corners)
        errors, color_shifts = self._compute_errors(queries - sources)
        costs = self._apply_penalties(errors, corners, sources)
        costs *= _compute_neighbor_factors(candidates, propagated, self._gather_neighbors(sampled))
        best = tf.stack([tf.argmin(costs, 0, tf.int32), tf.range(patch_count)], 1)
        offsets, color_shifts, errors = (
            tf.gather_nd(tensor, best) for tensor in (candidates, color_shifts, errors)
        )
        patches = grid.extract_patches(self._window.image, grid.corners + offsets)
        patches += tf.expand_dims(self._pad_channels(color_shifts), 1)
        return Matches(offsets, patches, self._confidence / tf.expand_dims(errors, 1))

    def _gather_neighbors(self, offsets: tf.Tensor) -> tf.Tensor:
        field = self._grid.to_field(offsets)
        return gather_pixels(field, ravel_indices(self._grid.cells + NEIGHBORS, get_size(field)))

    def _compute_errors(self, differences: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the mean squared error after color compensation, and that color shift."""
        weighted, axes = differences * self._weights, self._brightness_axes
        means = self._sum_colors(weighted)
        brightness = axes * tf.reduce_sum(axes * means, -1, keepdims=True)
        shifts = BRIGHTNESS_COMPENSATION * brightness + HUE_COMPENSATION * (means - brightness)
        compensated = tf.reduce_sum(shifts * (2 * means - shifts), -1)
        errors = tf.reduce_sum(weighted * differences, -1) - compensated
        return errors + NOISE_VARIANCE * self._channel_count, shifts

    def _search_random_sample(self, queries: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Returns each query's best corner, with `_compute_errors` as matrix products."""
        sample_size = tf.clip_by_value(SAMPLED_PAIR_COUNT // tf.shape(queries)[0], 16, 1024)
        corner_count = tf.shape(self._valid_corners)[0]
        indices = tf.random.stateless_uniform([sample_size], seed, 0, corner_count, tf.int32)
        corners = tf.gather(self._valid_corners, indices)
        sources = self._extract_sources(corners)

        weighted = self._weights * queries
        squares = tf.matmul(sources * sources, self._weights, transpose_b=True)
        squares += tf.reduce_sum(weighted * queries, 1)
        products = tf.matmul(sources, 2 * weighted, transpose_b=True)
        axes = self._weights * tf.tile(self._pad_channels(self._brightness_axes), [1, len(TAPS)])
        brightness = tf.matmul(sources, axes, transpose_b=True) - tf.reduce_sum(axes * queries, 1)
        compensated = (
            BRIGHTNESS_COMPENSATION * (2 - BRIGHTNESS_COMPENSATION) * tf.square(brightness)
        )
        errors = tf.nn.relu(squares - products - compensated) + NOISE_VARIANCE * self._channel_count
        costs = self._apply_penalties(errors, corners[:, None], sources[:, None])
        # Jitter keeps similar patches from all taking the same source.
        jitter = tf.random.stateless_uniform(tf.shape(costs), seed + 1, 1, 2)
        return tf.gather(corners, tf.argmin(costs * jitter, 0))

    def _apply_penalties(
        self, errors: tf.Tensor, corners: tf.Tensor, sources: tf.Tensor
    ) -> tf.Tensor:
        """Multiplies `errors` by the factors that do not depend on the neighbors."""
        offsets = _subtract_components(
            tf.cast(corners, tf.float32), tf.cast(self._grid.corners, tf.float32)
        )
        lengths = tf.sqrt(_compute_dot_product(offsets, offsets))
        # Where sources may be partly invalid, a patch at the boundary would match itself.
        distance = tf.where(
            lengths < PATCH_SIZE / 2,
            INFINITE_COST,
            (DISTANCE_PENALTY * lengths + VERTICAL_PENALTY * tf.abs(offsets[0]))
            / self._window.inradius,
        )
        penalties = self._source_penalties
        source = gather_pixels(penalties, ravel_indices(corners, get_size(penalties)))
        shift = _subtract_components(self._sum_colors(sources) / len(TAPS), self._expected_colors)
        axes = tf.unstack(self._brightness_axes, axis=-1)
        brightness = tf.square(_compute_dot_product(shift, axes))
        hue = _compute_dot_product(shift, shift) - brightness
        color = brightness / BRIGHTNESS_SIGMA**2 + hue / HUE_SIGMA**2
        return errors * (1 + distance) * (1 + source) * (1 + color)

    def _extract_sources(self, corners: tf.Tensor) -> tf.Tensor:
        return self._flatten_patches(self._grid.extract_patches(self._window.image, corners, TAPS))

    def _flatten_patches(self, patches: tf.Tensor) -> tf.Tensor:
        leading_shape = tf.unstack(tf.shape(patches))[:-2]
        return tf.reshape(patches, [*leading_shape, len(TAPS) * self._channel_count])

    def _sum_colors(self, flat_patches: tf.Tensor) -> tf.Tensor:
        selector = np.tile(np.eye(self._channel_count, 3, dtype=np.float32), [len(TAPS), 1])
        sums = tf.reshape(flat_patches, [-1, len(selector)]) @ selector
        return tf.reshape(sums, [*tf.unstack(tf.shape(flat_patches))[:-1], 3])

    def _pad_channels(self, colors: tf.Tensor) -> tf.Tensor:
        return tf.pad(colors, [(0, 0), (0, self._channel_count - 3)])


def _compute_neighbor_factors(
    candidates: tf.Tensor, current: tf.Tensor, sampled: tf.Tensor
) -> tf.Tensor:
    """Returns the factors of `candidates`, given the neighbors' current and sampled offsets."""

    def count_matches(offsets: tf.Tensor, tolerance: int) -> tf.Tensor:
        rows, columns = _subtract_components(tf.expand_dims(candidates, 1), offsets)
        is_match = tf.maximum(tf.abs(rows), tf.abs(columns)) <= tolerance
        return tf.reduce_sum(tf.cast(is_match, tf.float32), 1)

    same_source = [offsets + NEIGHBORS * PATCH_STRIDE for offsets in (current, sampled)]
    duplicate_count = count_matches(tf.concat(same_source, 0), PATCH_STRIDE // 2)
    coherence = 1 + COHERENCE_PENALTY * count_matches(current, 0)
    return coherence * (1 + DUPLICATE_PENALTY * duplicate_count)


def _subtract_components(first: tf.Tensor, second: tf.Tensor) -> list[tf.Tensor]:
    """Returns a list over the last dimension, which is too short to broadcast quickly."""
    components = tf.unstack(first, axis=-1), tf.unstack(second, axis=-1)
    return list(map(tf.subtract, *components, strict=True))


def _compute_dot_product(first: list[tf.Tensor], second: list[tf.Tensor]) -> tf.Tensor:
    return sum_in_order(map(tf.multiply, first, second, strict=True))
