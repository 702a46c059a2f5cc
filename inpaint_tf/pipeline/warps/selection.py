"""Labels each cell of a grid over the target with its best warp, or with the guide image."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_tf.pipeline.indexing import count_pixels, find_coordinates
from inpaint_tf.pipeline.morphology import dilate_mask, find_boundary
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import apply_box_blur, interpolate_push_pull
from inpaint_tf.pipeline.warps.geometry import Frame
from inpaint_tf.pipeline.warps.scoring import BandScores, sample_sources, score_warps
from inpaint_tf.pipeline.window_image import WindowImage

MAX_CORRECTION, CORRECTION_SIGMA = 25.0, 6.0  # levels
CONTRAST_FLOOR = 5.0  # levels

# A warp's cost is the logarithm of its mismatch plus these terms, and the guide's cost is 0. The
# weights were fitted to a structural and color error on the benchmark's tuning photos.
BASE_COST = 0.3
GLOBAL_WEIGHT = 0.7  # of the mean mismatch: a warp that fits only locally may do so by chance
SUPPORT_WEIGHT = 0.4  # times the fraction of the nearby band that has no valid source
LENGTH_WEIGHT = 0.125  # for each inradius of displacement
# Of the fraction of the outline that is on the image's border, where nothing constrains a warp.
BORDER_WEIGHT, BORDER_TOLERANCE = 5.0, 0.3
DENSITY_WEIGHT = 0.32  # the guide is most reliable near the band
GUIDE_WEIGHT = 0.5  # of the low-frequency difference from the guide
LINE_WEIGHT = 1.0  # of the difference from the guide on a drawn line
CONSENSUS_WEIGHT = 1.3  # of the difference from the other warps, which exposes a foreign object
INVALID_COST, INVALID_NEIGHBOR_WEIGHT = 100.0, 0.5

# The consensus is a softmin over the candidates' mismatches.
CONSENSUS_TEMPERATURE, GUIDE_MISMATCH, UNSUPPORTED_MISMATCH = 0.1, 0.7, 0.25


class WarpField(NamedTuple):
    """Warps, and a grid over the window that says where each applies."""

    frame: Frame
    warps: tf.Tensor  # [warps, 6, 2]
    labels: tf.Tensor  # int32 [height, width]: a warp's index, or -1 for the guide
    corrections: tf.Tensor  # [height, width, channels]: to add to that warp's colors


def select_warps(
    guide: WindowImage,
    grid: WindowImage,
    lines: tf.Tensor,
    frame: Frame,
    points: tf.Tensor,
    warps: tf.Tensor,
) -> WarpField:
    """Returns the labeling of least cost.

    Args:
        guide: The inpainted window, at the scale at which the band is compared.
        grid: The same window at the scale of the labels.
        lines: [height, width, 1] at that scale: the fraction of each cell on a drawn line.
        frame: Their coordinate system.
        points: [count, 2] samples of the band.
        warps: [warps, 6, 2] coefficients.
    """
    masks = grid.compute_masks()
    box = BoundingBox.from_mask(masks.target).expand_by(tf.cast(0.5 * grid.inradius, tf.int32) + 1)
    cells = frame.to_points(find_coordinates(tf.ones(box.size, tf.bool)) + box.start, grid.image)
    colors, is_valid = (
        tf.reshape(samples, [*tf.unstack(box.size), -1, samples.shape[-1]])
        for samples in sample_sources(grid, frame, cells, warps)
    )
    differences = colors - tf.expand_dims(box.crop_image(grid.image), 2)

    boundary = to_weights(box.crop_image(dilate_mask(masks.target, 1) & ~masks.unknown))
    # Cauchy weights, since a large error is a misaligned edge and not a color bias.
    boundary /= 1 + tf.reduce_mean(tf.square(differences), -1) / CORRECTION_SIGMA**2
    corrections = interpolate_push_pull(
        _merge_channels(tf.clip_by_value(-differences, -MAX_CORRECTION, MAX_CORRECTION)),
        tf.repeat(is_valid[..., 0] * boundary, colors.shape[-1], -1),
    )
    corrections = _split_channels(corrections, colors.shape[-1])

    scores = score_warps(guide, frame, points, warps, grid.image, box)
    costs = _compute_costs(
        scores, (differences + corrections) * is_valid, is_valid[..., 0], box.crop_image(lines)
    )
    costs += LENGTH_WEIGHT * tf.norm(warps[:, 0], axis=-1)
    costs += BORDER_WEIGHT * tf.nn.relu(_compute_border_fraction(masks.target) - BORDER_TOLERANCE)
    best = tf.argmin(costs, -1, tf.int32)
    labels = box.pad_to_image(tf.where(tf.reduce_min(costs, -1) < 0, best + 1, 0)) - 1
    corrections = box.pad_to_image(tf.gather(corrections, best, batch_dims=2))
    return WarpField(frame, warps, labels, corrections)


def _compute_costs(
    scores: BandScores, differences: tf.Tensor, is_valid: tf.Tensor, lines: tf.Tensor
) -> tf.Tensor:
    """Returns [height, width, warps], given the warps' corrected `differences` from the guide."""

    def compute_distance(values: tf.Tensor) -> tf.Tensor:
        squares = _blur_repeatedly(tf.reduce_mean(tf.square(values), -1), 2)
        return tf.math.log1p(tf.sqrt(squares) / (scores.contrast + CONTRAST_FLOOR))

    invalid_costs = INVALID_COST * (1 - is_valid)
    mismatches = scores.mismatch + UNSUPPORTED_MISMATCH * (1 - scores.support) + invalid_costs
    mismatches = tf.pad(mismatches, [(0, 0), (0, 0), (1, 0)], constant_values=GUIDE_MISMATCH)
    votes = tf.nn.softmax(mismatches / -CONSENSUS_TEMPERATURE)[..., 1:]
    consensus = tf.expand_dims(votes, 2) @ differences
    disagreement = compute_distance(differences - consensus) - compute_distance(consensus)

    low_pass = _blur_repeatedly(_merge_channels(differences), 3)
    costs = (
        tf.math.log(scores.mismatch)
        + GLOBAL_WEIGHT * tf.reduce_mean(scores.mismatch, [0, 1])
        + SUPPORT_WEIGHT * (1 - scores.support)
        + GUIDE_WEIGHT * compute_distance(_split_channels(low_pass, differences.shape[-1]))
        + CONSENSUS_WEIGHT * disagreement
        + LINE_WEIGHT * compute_distance(differences * lines[..., None])
        + (DENSITY_WEIGHT * scores.log_density + BASE_COST)
    )
    # Smoothing gives larger regions of one label, and so fewer seams.
    return _blur_repeatedly(costs + INVALID_NEIGHBOR_WEIGHT * (1 - is_valid), 3) + invalid_costs


def _compute_border_fraction(target: tf.Tensor) -> tf.Tensor:
    """Returns the fraction of the target's outline that is on the window's border."""
    outline = find_boundary(tf.pad(target, [(1, 1), (1, 1)]))
    return 1 - count_pixels(outline[1:-1, 1:-1]) / count_pixels(outline)


def _blur_repeatedly(image: tf.Tensor, count: int) -> tf.Tensor:
    for _ in range(count):
        image = apply_box_blur(image)
    return image


def _merge_channels(images: tf.Tensor) -> tf.Tensor:
    """[height, width, warps, channels] to one image of warps × channels."""
    return tf.reshape(images, [*tf.unstack(tf.shape(images))[:2], -1])


def _split_channels(image: tf.Tensor, channel_count: int) -> tf.Tensor:
    return tf.reshape(image, [*tf.unstack(tf.shape(image))[:2], -1, channel_count])
