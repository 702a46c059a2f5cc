"""Coarse-to-fine patch synthesis with a texture feature (Newson et al. 2014)."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_tf.pipeline.control_flow import repeat_times
from inpaint_tf.pipeline.indexing import get_size
from inpaint_tf.pipeline.morphology import dilate_mask, pool_any, pool_mean
from inpaint_tf.pipeline.patches.grid import PATCH_SIZE, PatchGrid
from inpaint_tf.pipeline.patches.outliers import detect_outliers
from inpaint_tf.pipeline.patches.patch_match import INFINITE_COST, PatchMatch
from inpaint_tf.pipeline.pixel_values import compute_luma, to_weights
from inpaint_tf.pipeline.resampling import (
    apply_box_blur,
    apply_low_pass,
    divide_size,
    interpolate_membrane,
    resize_area,
    resize_bilinear,
)
from inpaint_tf.pipeline.window_image import WindowImage

COARSEST_INRADIUS = 12.0  # pixels, approximately
# Schedules have a value for each level from the coarsest. The last serves all finer levels.
ITERATION_COUNTS = (4, 3, 2, 1)
SYNTHESIS_WEIGHTS = (0.5, 0.7, 0.7, 0.7)  # in a query, against the guide image
# A coarse patch is wider than many a strip of floor or hedge, so its source may overlap the hole.
# The finest level allows no overlap.
MAX_INVALID_FRACTIONS = (0.7, 0.5, 0.35, 0.25)
INVALID_PENALTY = 3.0  # times a source's invalid fraction
OUTLIER_PENALTY = 4.0  # for a source that has part of an isolated object

# The expected color follows the synthesis less than a query does, so that an object which was too
# small to see on a coarser level is rejected when it appears.
COLOR_DRIFT = 0.1
TEXTURE_WEIGHT = 3.5  # in a match, relative to color
TEXTURE_GAIN = 0.5  # a hole requests this fraction more than its boundary has: matches fall short
MAX_SEAM_CORRECTION = 8.0  # levels. A larger boundary error is a misaligned edge, not a color bias


class Synthesis(NamedTuple):
    """An inpainted window at the working scale."""

    image: tf.Tensor  # [height, width, channels]
    offsets: tf.Tensor  # int32 [height, width, 2] to the source of each pixel's detail, or zeros

    @classmethod
    def from_image(cls, image: tf.Tensor) -> Synthesis:
        """Returns a synthesis that has no sources."""
        return cls(image, tf.zeros([*tf.unstack(get_size(image)), 2], tf.int32))


class Level(NamedTuple):
    """The result of one pyramid level."""

    synthesis: Synthesis
    residual: tf.Tensor  # the patches minus the guide, also on the known pixels that they cover
    field: tf.Tensor  # the nearest-neighbor field

    @classmethod
    def from_guide(cls, guide: WindowImage) -> Level:
        """Returns a level that leaves `guide` unchanged."""
        synthesis = Synthesis.from_image(guide.image)
        return cls(synthesis, tf.zeros_like(guide.image), synthesis.offsets)


def synthesize_patches(guide: WindowImage, seed: tf.Tensor) -> tuple[Synthesis, tf.Tensor]:
    """Redraws the target from patches of the known image.

    Args:
        guide: A window with a coarse prediction in its holes, which stays if no source is valid.
        seed: An int32 scalar.

    Returns:
        The synthesis, and the patches minus `guide.image` wherever they cover it.
    """
    guide = guide._replace(image=tf.concat([guide.image, _compute_texture_feature(guide)], -1))
    outliers = detect_outliers(guide)
    reduction = tf.maximum(guide.inradius / COARSEST_INRADIUS, 1.0)
    last_index = tf.cast(tf.round(tf.math.log(reduction) / tf.math.log(2.0)), tf.int32)

    def downsample_guide(index: tf.Tensor | int) -> WindowImage:
        factor = 2 ** tf.cast(last_index - index, tf.float32)
        return guide.downsample_to(divide_size(guide.size, factor))

    def refine_level(index: tf.Tensor, coarser: Level) -> Level:
        window = downsample_guide(index)
        masks = window.compute_masks()
        # Dilated, because detail upsampling reads one pixel beyond a source.
        fractions = pool_mean(dilate_mask(masks.invalid_source, 1), PATCH_SIZE)
        fractions = tf.where(pool_any(masks.avoided, PATCH_SIZE), 1.0, fractions)
        limit = tf.where(index < last_index, _get_scheduled(MAX_INVALID_FRACTIONS, index), 0.0)
        outlier_fractions = pool_mean(resize_area(outliers, window.size)[..., 0] > 0, PATCH_SIZE)
        penalties = INVALID_PENALTY * fractions
        # One row of outlier pixels gives the full penalty.
        penalties += OUTLIER_PENALTY * tf.minimum(outlier_fractions * PATCH_SIZE, 1)
        penalties = tf.where(fractions <= limit, penalties, INFINITE_COST)
        return tf.cond(
            tf.reduce_any(fractions <= limit),
            lambda: _synthesize_level(window, coarser, index, penalties, seed),
            lambda: Level.from_guide(window),
        )

    finest = repeat_times(last_index + 1, refine_level, Level.from_guide(downsample_guide(0)))
    (image, offsets), residual = finest.synthesis, finest.residual[..., :-1]
    mask = guide.compute_masks().unknown
    bias = interpolate_membrane(MAX_SEAM_CORRECTION * tf.tanh(residual / MAX_SEAM_CORRECTION), mask)
    # The patches extend beyond the hole, where compositing measures their error.
    return Synthesis(image[..., :-1] + residual * to_weights(~mask) - bias, offsets), residual


def _synthesize_level(
    guide: WindowImage,
    coarser: Level,
    index: tf.Tensor,
    source_penalties: tf.Tensor,
    seed: tf.Tensor,
) -> Level:
    """Starts from the coarser level's sources, with the detail that they have at this scale."""
    masks = guide.compute_masks()
    grid = PatchGrid(masks.target)
    offsets = grid.upsample_field(coarser.field)
    upsampled = resize_bilinear(coarser.synthesis.image, guide.size)
    detail = grid.extract_patches(guide.image - upsampled, grid.find_sources(offsets))
    initial_values = grid.gather_values(upsampled) + grid.average_patches(detail, 1.0)

    guide_values = grid.gather_values(guide.image)
    weights = to_weights(grid.gather_values(masks.unknown))
    weights *= _get_scheduled(SYNTHESIS_WEIGHTS, index)

    def blend_with_guide(values: tf.Tensor) -> tf.Tensor:
        return guide_values + weights * (values - guide_values)

    expected_values = guide_values + COLOR_DRIFT * weights * (initial_values - guide_values)
    search = PatchMatch(grid, guide, expected_values, source_penalties)

    def search_and_vote(
        iteration: tf.Tensor, state: tuple[tf.Tensor, ...]
    ) -> tuple[tf.Tensor, ...]:
        values, offsets, _ = state
        stream = tf.stack([seed, 100 * index + 4 * iteration])
        offsets, patches, votes = search.update_offsets(blend_with_guide(values), offsets, stream)
        return grid.average_patches(patches, votes), offsets, votes

    values, offsets, votes = repeat_times(
        _get_scheduled(ITERATION_COUNTS, index),
        search_and_vote,
        (initial_values, offsets, tf.zeros([0, 1])),
    )
    residual = grid.scatter_values(values - guide_values)
    pixel_offsets = grid.scatter_values(tf.gather(offsets, grid.find_dominant_patches(votes)))
    synthesis = Synthesis(guide.add_residual(residual, masks.unknown).image, pixel_offsets)
    return Level(synthesis, residual, grid.to_field(offsets))


def _get_scheduled(schedule: tuple[float, ...], index: tf.Tensor) -> tf.Tensor:
    return tf.gather(schedule, tf.minimum(index, len(schedule) - 1))


def _compute_texture_feature(window: WindowImage) -> tf.Tensor:
    """Returns the local contrast, interpolated into the holes, so that sand does not match sky."""
    luma = compute_luma(window.image)
    fine, coarse = luma - apply_box_blur(luma), luma - apply_low_pass(luma, 4.0)
    contrast = apply_box_blur(1.4 * tf.abs(fine) + 0.3 * tf.abs(coarse))
    mask = dilate_mask(window.compute_masks().unknown, 2)
    # On a log scale, one edge beside a hole in the sky does not give all of that hole texture.
    expected = 10 * tf.math.expm1(interpolate_membrane(tf.math.log1p(contrast / 10), mask))
    return TEXTURE_WEIGHT * tf.maximum(contrast, expected * (1 + TEXTURE_GAIN * to_weights(mask)))
