"""Finds a window's warps in three steps: proposal, fitting and selection."""

import numpy as np
import tensorflow as tf

from inpaint_tf.pipeline.indexing import compute_area, count_pixels
from inpaint_tf.pipeline.resampling import divide_size, resize_area
from inpaint_tf.pipeline.warps.band import ANCHOR_COUNT, sample_band, select_anchors
from inpaint_tf.pipeline.warps.fitting import fit_warps
from inpaint_tf.pipeline.warps.geometry import Frame, compute_proximity
from inpaint_tf.pipeline.warps.proposal import SHIFTS_PER_ANCHOR, propose_shifts
from inpaint_tf.pipeline.warps.selection import WarpField, select_warps
from inpaint_tf.pipeline.window_image import WindowImage

# The target's inradius in pixels at each step's scale, and limits that bound the step's cost.
FIT_INRADIUS = 40.0
PROPOSAL_INRADIUS, MAX_PROPOSAL_AREA = 14.0, 256**2
LABEL_INRADIUS, MAX_LABEL_COUNT = 12.0, 2000
# In inradii, around an anchor: the part of the band that a shift or a warp must match.
PROPOSAL_SIGMA, FIT_SIGMA = 0.9, 1.25
GLOBAL_SIGMA_FACTOR = 100.0
MULTIPLES = np.array([-1, 2, -2], np.float32)[:, None, None]


def find_warp_field(guide: WindowImage, lines: tf.Tensor, seed: tf.Tensor) -> WarpField:
    """Returns the warps that explain the target's surroundings, and where each applies.

    Args:
        guide: A window whose target is inpainted, with an inradius of at most `FIT_INRADIUS`.
        lines: [height, width, 1] like `guide`: the fraction of each pixel on a drawn line.
        seed: An int32 scalar that selects the anchors.
    """

    def downsample_guide(inradius: float, area_ratio: tf.Tensor) -> WindowImage:
        factor = tf.maximum(guide.inradius / inradius, tf.sqrt(tf.maximum(area_ratio, 1.0)))
        return guide.downsample_to(divide_size(guide.size, factor))

    frame = Frame(tf.cast(guide.size, tf.float32) / guide.inradius, tf.zeros(2))
    points = frame.to_points(sample_band(guide), guide.image)
    frame = frame._replace(origin=tf.reduce_mean(points, 0))
    # The first anchor matches the whole band.
    anchors = tf.concat([frame.origin[None], select_anchors(points, seed)], 0)
    sigma_factors = np.array([GLOBAL_SIGMA_FACTOR] + [1] * ANCHOR_COUNT, np.float32)

    small = downsample_guide(PROPOSAL_INRADIUS, compute_area(guide.size) / MAX_PROPOSAL_AREA)
    shifts = propose_shifts(small, frame, anchors, PROPOSAL_SIGMA * sigma_factors)
    weights = compute_proximity(points, anchors, FIT_SIGMA * sigma_factors)
    # What repeats at one shift also repeats at its multiples, which reach other parts of the hole.
    shifts = tf.reshape(tf.concat([shifts, MULTIPLES * shifts[:1]], 0), [-1, 2])
    weights = tf.concat([weights, tf.tile(weights[:1], [len(MULTIPLES), 1])], 0)
    warps = fit_warps(guide, frame, points, tf.repeat(weights, SHIFTS_PER_ANCHOR, 0), shifts)

    target_area = count_pixels(guide.compute_masks().target)
    grid = downsample_guide(LABEL_INRADIUS, target_area / MAX_LABEL_COUNT)
    return select_warps(guide, grid, resize_area(lines, grid.size), frame, points, warps)
