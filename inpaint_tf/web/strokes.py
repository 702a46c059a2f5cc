"""Converts between the user's strokes and masks at the image's resolution."""

import enum
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field

from inpaint_core.errors import UserError

SUBPIXEL_BITS = 4
MAX_TOTAL_LENGTH = 10**7  # in pixels; rasterization time is proportional to this length
MAX_SPAN_COUNT = 250_000  # so that a converted mask fits in a JSON request
SPAN_TOOLS = ("spans", "span_eraser")
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]


class Label(enum.IntEnum):
    """What the last stroke over a pixel has made of it."""

    KEEP = 0
    INPAINT = 1
    AVOID = 2


_LABELS_BY_TOOL = {"eraser": Label.KEEP, "span_eraser": Label.KEEP, "avoid": Label.AVOID}


class Stroke(BaseModel, extra="forbid"):
    """`points` are (x, y) from the opened image's top left corner, and may lie outside it."""

    tool: Literal["brush", "eraser", "avoid", "box", "lasso", "spans", "span_eraser"]
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1)
    size: int = Field(default=1, ge=1, le=10_000, description="The line width, in pixels.")

    @classmethod
    def from_mask(cls, mask: np.ndarray, origin: tuple[int, int], is_eraser: bool = False) -> Self:
        """Run-length encodes a mask.

        Args:
            mask: bool [height, width].
            origin: The (x, y) in `mask` that the stroke's points are relative to.
            is_eraser: Whether the stroke removes these pixels from the mask.

        Returns:
            A stroke in which each pair of points is the start and the end of a span of one row.
        """
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        crop = mask[top : top + height, left : left + width]
        is_boundary = np.diff(crop, prepend=False, append=False)
        span_count = np.count_nonzero(is_boundary) // 2
        if not 0 < span_count <= MAX_SPAN_COUNT:
            raise UserError(
                f"The mask must have from 1 to {MAX_SPAN_COUNT} horizontal runs of white pixels, "
                f"got {span_count}."
            )
        rows, columns = np.divmod(np.flatnonzero(is_boundary), width + 1)
        points = np.stack([columns + left, rows + top], 1) - origin
        return cls(tool="span_eraser" if is_eraser else "spans", points=points.tolist())


StrokeList = Annotated[list[Stroke], Field(max_length=10_000)]


def rasterize_strokes(strokes: Sequence[Stroke], shape: tuple[int, ...]) -> np.ndarray:
    """Returns the bool mask of `shape` (height, width) that `strokes` label `Label.INPAINT`."""
    return rasterize_labels(strokes, shape) == Label.INPAINT.value


def rasterize_labels(
    strokes: Sequence[Stroke], shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Draws `strokes` in order, each over the earlier ones.

    Args:
        strokes: The strokes. Their parts outside the image are clipped before drawing.
        shape: The image's (height, width).
        origin: The (x, y) in the image that the strokes' points are relative to.

    Returns:
        uint8 [height, width], with values of `Label`.

    Raises:
        UserError: If the clipped strokes are longer than `MAX_TOTAL_LENGTH`.
    """
    paths = [(stroke, np.add(stroke.points, origin)) for stroke in strokes]
    total_length = sum(_measure_length(stroke, points, shape) for stroke, points in paths)
    if total_length > MAX_TOTAL_LENGTH:
        raise UserError(
            f"The total length of the strokes must be at most {MAX_TOTAL_LENGTH} pixels, "
            f"got {total_length:.0f}: fill fewer strokes at a time."
        )
    canvas = np.zeros(shape, np.uint8)
    for stroke, points in paths:
        _draw_stroke(canvas, stroke, points)
    return canvas


def _measure_length(stroke: Stroke, points: np.ndarray, shape: tuple[int, ...]) -> float:
    """The path length within the image, plus `stroke.size` for the round cap at each point."""
    if stroke.tool in SPAN_TOOLS:  # a span is one memset, whatever its length
        return len(points)
    steps = np.diff(points.clip(0, shape[::-1]), axis=0)
    return np.abs(steps).max(1).sum() + len(points) * stroke.size


def _draw_stroke(canvas: np.ndarray, stroke: Stroke, points: np.ndarray) -> None:
    label = _LABELS_BY_TOOL.get(stroke.tool, Label.INPAINT).value
    pixel_corners = np.floor(points + 0.5).astype(int)
    if stroke.tool == "box":
        (left, top), (right, bottom) = pixel_corners.min(0).clip(0), pixel_corners.max(0).clip(0)
        canvas[top:bottom, left:right] = label
    elif stroke.tool in SPAN_TOOLS:
        columns, rows = pixel_corners.T
        _fill_spans(canvas, rows[:-1:2], columns[:-1:2], columns[1::2], label)
    elif stroke.tool == "lasso":
        closed_path = np.concatenate([points, points[:1]])
        _fill_polygon(canvas, closed_path, label)
        _draw_polyline(canvas, closed_path, label, thickness=1)
    else:
        _draw_polyline(canvas, points, label, stroke.size)


def _draw_polyline(canvas: np.ndarray, points: np.ndarray, value: int, thickness: int) -> None:
    # The first segment has zero length, which draws the dot of a single point.
    segments = np.stack([np.concatenate([points[:1], points[:-1]]), points], 1)
    # OpenCV iterates over the rows of a thick line even where they are outside the canvas.
    margin = thickness / 2 + 2
    segments = _clip_segments(segments, np.full(2, -margin), np.add(canvas.shape[::-1], margin))
    # Its origin is the center of the first pixel.
    fixed_point = np.rint((segments - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(canvas, list(fixed_point), False, value, thickness, shift=SUBPIXEL_BITS)


def _clip_segments(segments: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Liang-Barsky: clips `segments` [count, 2, 2] to a rectangle, and drops those outside it."""
    starts, directions = segments[:, :1], segments[:, 1:] - segments[:, :1]
    # The parameters at which each line crosses the bounds: infinite if it is parallel to them.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        crossings = (np.stack([lower, upper]) - starts) / directions
    entries, exits = crossings.min(1).max(1, initial=0), crossings.max(1).min(1, initial=1)
    is_inside = entries <= exits  # false for NaN, which is a line that lies on a bound
    parameters = np.stack([entries, exits], 1)[is_inside, :, None]
    return starts[is_inside] + parameters * directions[is_inside]


def _fill_polygon(canvas: np.ndarray, closed_path: np.ndarray, value: int) -> None:
    """Scanline fill by the nonzero winding rule. OpenCV has only the even-odd rule."""
    vertex_rows = np.ceil(closed_path[:, 1] - 0.5).astype(int).clip(0, len(canvas))
    row_counts = np.abs(np.diff(vertex_rows))
    # One element for each crossing of an edge with the center line of a row.
    edge_indices = np.repeat(np.arange(len(row_counts)), row_counts)
    row_offsets = np.maximum(vertex_rows[:-1], vertex_rows[1:]) - row_counts.cumsum()
    rows = np.arange(len(edge_indices)) + row_offsets[edge_indices]
    (x, y), (dx, dy) = closed_path[edge_indices].T, np.diff(closed_path, axis=0)[edge_indices].T
    columns = np.ceil(x + (rows + 0.5 - y) * dx / dy - 0.5).astype(int)
    order = np.lexsort((columns, rows))
    rows, columns = rows[order], columns[order]
    # The winding number returns to zero at the end of every row, so one running sum suffices.
    is_inside = np.sign(dy[order]).cumsum() != 0
    starts, stops = np.flatnonzero(np.diff(is_inside, prepend=False)).reshape(-1, 2).T
    _fill_spans(canvas, rows[starts], columns[starts], columns[stops], value)


def _fill_spans(
    canvas: np.ndarray, rows: np.ndarray, lefts: np.ndarray, rights: np.ndarray, value: int
) -> None:
    for row, left, right in zip(rows, lefts.clip(0), rights.clip(0), strict=True):
        if 0 <= row < len(canvas):
            canvas[row, left:right] = value
