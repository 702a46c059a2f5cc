"""The rule that decides which pixels of a mask are the hole, for NumPy arrays and graph tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from inpaint_core.errors import UserError

Channel = Any  # [height, width], as an array or a tensor
Scalar = Any

MAX_MASK_RATIO = 0.75  # a larger hole is probably an inverted mask
SAMPLING_GRID_SIZE = 1024  # a larger mask is validated on a grid of about this size
NEIGHBOR_DISTANCE = 4  # even a wide soft edge gets brighter within this many pixels
NEIGHBOR_OFFSETS = [
    (y * distance, x * distance)
    for distance in (1, NEIGHBOR_DISTANCE)
    for y, x in ((0, 1), (1, 0), (0, -1), (-1, 0))
]
NEGLIGIBLE_FRACTION = 0.05
MAX_TEXTURED_FRACTION = 0.2  # of the opaque pixels of a layer of strokes

NOT_BINARY_MESSAGE = (
    "The mask looks like a photo, or has several labels: paint the hole in white on plain black, "
    "or on a transparent layer."
)
AMBIGUOUS_ALPHA_MESSAGE = (
    "The mask looks like an image with an erased region, so it is probably inverted (opaque is "
    "the hole)"
)


class Ops(NamedTuple):
    """The operations that the rule needs besides operators and slices, for one array library."""

    maximum: Callable[[Channel, Channel], Channel]
    minimum: Callable[[Channel, Channel], Channel]
    compute_min_max: Callable[[Channel], tuple[Scalar, Scalar]]
    compute_true_fraction: Callable[[Channel], Scalar]
    get_max_dimension: Callable[[Channel], Scalar]
    apply_mask: Callable[[Channel, Channel], Channel]  # zero where the second is false
    cond: Callable[[Scalar, Callable[[], Any], Callable[[], Any]], Any]
    require_condition: Callable[[Channel, Scalar, str], Channel]


def _require_condition(mask: np.ndarray, condition: bool, message: str) -> np.ndarray:
    if not condition:
        raise UserError(message)
    return mask


NUMPY_OPS = Ops(
    maximum=np.maximum,
    minimum=np.minimum,
    compute_min_max=lambda channel: (channel.min(), channel.max()),
    compute_true_fraction=lambda mask: np.float64(np.count_nonzero(mask) / max(mask.size, 1)),
    get_max_dimension=lambda channel: max(channel.shape),
    apply_mask=np.multiply,
    cond=lambda condition, if_true, if_false: if_true() if condition else if_false(),
    require_condition=_require_condition,
)


class _Binarization(NamedTuple):
    mask: Channel
    is_binary: Scalar  # whether the input has only two levels, apart from edges and noise


def binarize_mask(
    pixels: Any,
    ops: Ops = NUMPY_OPS,
    *,
    allow_ambiguous_alpha: bool = False,
    hint: str = "paint the hole in white on plain black",
) -> Channel:
    """Selects the strokes on a transparent layer, or else the brighter of a mask's two levels.

    Args:
        pixels: uint8 or uint16 [height, width, channels]: gray or RGB, then optionally alpha.
        ops: The operations of the library that `pixels` belongs to.
        allow_ambiguous_alpha: Whether to accept a mask whose opaque region is textured or covers
            over half of it. Such a mask may be a copy of the image with the hole erased.
        hint: The fix that the error for such a mask suggests.

    Returns:
        bool [height, width], true in the hole.
    """
    channels = [pixels[..., index] for index in range(pixels.shape[-1])]
    if len(channels) % 2:
        return ops.require_condition(*_binarize_colors(channels, ops), NOT_BINARY_MESSAGE)
    *colors, alpha = channels

    def binarize_layer() -> _Binarization:
        (mask, is_binary), is_ambiguous = _binarize_alpha(colors, alpha, ops)
        if not allow_ambiguous_alpha:
            message = f"{AMBIGUOUS_ALPHA_MESSAGE}: {hint}."
            mask = ops.require_condition(mask, ~(is_binary & is_ambiguous), message)
        return _Binarization(mask, is_binary)

    min_alpha, max_alpha = ops.compute_min_max(alpha)
    mask, is_binary = ops.cond(
        min_alpha > max_alpha // 2, lambda: _binarize_colors(colors, ops), binarize_layer
    )
    return ops.require_condition(mask, is_binary, NOT_BINARY_MESSAGE)


def validate_mask_ratio(mask: Channel, hint: str, ops: Ops = NUMPY_OPS) -> Channel:
    """Rejects a mask that covers over `MAX_MASK_RATIO` of the image.

    Args:
        mask: bool [height, width].
        hint: The fix that the error suggests.
        ops: The operations of the library that `mask` belongs to.

    Returns:
        `mask`. In a graph, it depends on the assertion.
    """
    message = (
        f"The mask covers over {MAX_MASK_RATIO:.0%} of the image, so it is probably inverted "
        f"(white is the hole): {hint}."
    )
    return ops.require_condition(mask, ops.compute_true_fraction(mask) <= MAX_MASK_RATIO, message)


def _binarize_alpha(
    colors: Sequence[Channel], alpha: Channel, ops: Ops
) -> tuple[_Binarization, Scalar]:
    """Also returns whether the transparent region could be the hole instead."""
    by_alpha = _threshold_channel(alpha, ops)
    is_opaque = by_alpha.mask
    opaque_fraction = ops.compute_true_fraction(is_opaque)

    def binarize_mostly_opaque() -> tuple[_Binarization, Scalar]:
        """A white-on-black mask may have a few transparent pixels, which are not the hole."""
        by_color = _binarize_colors([ops.apply_mask(color, is_opaque) for color in colors], ops)
        has_background = ops.compute_true_fraction(is_opaque & ~by_color.mask) > NEGLIGIBLE_FRACTION
        is_color_mask = (
            by_color.is_binary & has_background & (ops.compute_true_fraction(by_color.mask) > 0)
        )
        is_ambiguous = ~is_color_mask | (opaque_fraction < 1 - NEGLIGIBLE_FRACTION)
        return ops.cond(is_color_mask, lambda: by_color, lambda: by_alpha), is_ambiguous

    return ops.cond(
        opaque_fraction > 0.5,
        binarize_mostly_opaque,
        lambda: (by_alpha, _is_textured(colors, alpha, is_opaque, ops)),
    )


def _is_textured(colors: Sequence[Channel], alpha: Channel, is_opaque: Channel, ops: Ops) -> Scalar:
    """Whether nearby opaque pixels often differ in color, as in an image but not in a stroke."""
    step = 1 + ops.get_max_dimension(alpha) // SAMPLING_GRID_SIZE

    def sample_pairs(channel: Channel) -> tuple[Channel, Channel]:
        grid = channel[::step, ::step]
        return grid[:, NEIGHBOR_DISTANCE:], grid[:, :-NEIGHBOR_DISTANCE]

    # Pairs of unequal alpha lie on a soft edge, where a stroke's color may vary too.
    left_alpha, right_alpha = sample_pairs(alpha)
    is_interior = sample_pairs(is_opaque)[0] & (left_alpha == right_alpha)
    differences = [ops.maximum(*pair) - ops.minimum(*pair) for pair in map(sample_pairs, colors)]
    noise_level = ops.compute_min_max(alpha)[1] // 64
    is_different = functools.reduce(ops.maximum, differences) > noise_level
    return ops.compute_true_fraction(
        is_interior & is_different
    ) > MAX_TEXTURED_FRACTION * ops.compute_true_fraction(is_interior)


def _binarize_colors(colors: Sequence[Channel], ops: Ops) -> _Binarization:
    """On a dark background any color is the hole. If no pixel is dark, only white is."""
    brightness = functools.reduce(ops.maximum, colors)
    min_brightness, max_brightness = ops.compute_min_max(brightness)

    def threshold_whiteness() -> _Binarization:
        whiteness = functools.reduce(ops.minimum, colors)
        min_whiteness, max_whiteness = ops.compute_min_max(whiteness)
        value_ranges = [high - low for low, high in map(ops.compute_min_max, colors)]
        is_constant = functools.reduce(ops.maximum, value_ranges) == 0
        return ops.cond(
            min_whiteness < max_whiteness,
            lambda: _threshold_channel(whiteness, ops),
            lambda: _Binarization(brightness > 0, is_constant),
        )

    return ops.cond(
        min_brightness <= max_brightness // 2,
        lambda: _threshold_channel(brightness, ops),
        threshold_whiteness,
    )


def _threshold_channel(channel: Channel, ops: Ops) -> _Binarization:
    """Thresholds at the midrange."""
    low, high = ops.compute_min_max(channel)
    mask = channel > low + (high - low) // 2

    step, margin = 1 + ops.get_max_dimension(channel) // SAMPLING_GRID_SIZE, NEIGHBOR_DISTANCE
    levels, *neighbor_levels = (
        channel[margin + y : y - margin or None : step, margin + x : x - margin or None : step]
        for y, x in [(0, 0), *NEIGHBOR_OFFSETS]
    )
    is_binary = ops.cond(
        ops.compute_true_fraction((levels > low) & (levels < high)) > 0,
        lambda: _has_two_levels(levels, neighbor_levels, low, high, mask, ops),
        lambda: low <= high,  # true, in the array library's type
    )
    return _Binarization(mask, is_binary)


def _has_two_levels(
    levels: Channel,
    neighbor_levels: Sequence[Channel],
    low: Scalar,
    high: Scalar,
    mask: Channel,
    ops: Ops,
) -> Scalar:
    """Whether the `levels` between `low` and `high` are only edges or noise.

    A soft edge gets brighter toward the hole, so it has no local maxima. A photo's texture has
    many, and every pixel of a flat label is one. Those of JPEG artifacts are few and faint.
    """

    def is_intermediate(divisor: int) -> Channel:
        """Whether each level is more than 1 / `divisor` of the range from both extremes."""
        tolerance = (high - low) // divisor
        return (levels > low + tolerance) & (levels < high - tolerance)

    is_dim = (levels > low) & (levels <= low + (high - low) // 2)
    is_local_maximum = is_dim & (levels >= functools.reduce(ops.maximum, neighbor_levels))
    mask_ratio, dim_fraction = ops.compute_true_fraction(mask), ops.compute_true_fraction(is_dim)
    noise_fraction = ops.minimum(0.02 * ops.minimum(mask_ratio, 1 - mask_ratio), 0.001)

    has_no_flat_background = ops.compute_true_fraction(is_intermediate(32)) > 0.5
    has_gray_regions = (
        ops.compute_true_fraction(is_local_maximum & is_intermediate(4)) > noise_fraction
    )
    has_faint_labels = (
        (
            ops.compute_true_fraction(is_local_maximum)
            > ops.maximum(dim_fraction / 2, noise_fraction)
        )
        & (
            dim_fraction < ops.compute_true_fraction(levels == low)
        )  # else it is a background that JPEG brightened
    )
    return ~(has_no_flat_background | has_gray_regions | has_faint_labels)
