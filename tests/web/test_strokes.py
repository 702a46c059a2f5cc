"""Stroke rasterization, against per-pixel references."""

from unittest import mock

import cv2
import numpy as np
import pytest

from inpaint_core.errors import UserError
from inpaint_tf.web.strokes import Stroke, rasterize_strokes

SHAPE = (40, 60)
PIXEL_CENTERS = np.add.outer(1j * np.arange(SHAPE[0]), np.arange(SHAPE[1])) + (0.5 + 0.5j)
TOLERANCE = 2  # pixels; OpenCV rounds the width and the end points


def generate_points(rng, count):
    """Some points are near the image, and the others up to 1e7 pixels away."""
    points = np.round(rng.uniform(-10, 70, (count, 2)) * 2) / 2
    return points * rng.choice([1, 1, 1, -1e5, 1e5], (count, 2))


def compute_path_distance(points):
    vertices = points @ [1, 1j]
    offsets, directions = PIXEL_CENTERS[..., None] - vertices[:-1], np.diff(vertices)
    return np.abs(offsets - (offsets / directions).real.clip(0, 1) * directions).min(-1)


@pytest.mark.parametrize("seed", range(20))
def test_brush_random_path_covers_pixels_within_radius(seed):
    rng = np.random.default_rng(seed)
    points, size = generate_points(rng, 5), int(rng.integers(1, 30))
    mask = rasterize_strokes([Stroke(tool="brush", size=size, points=points.tolist())], SHAPE)
    distance = compute_path_distance(points)
    assert mask[distance < size / 2 - TOLERANCE].all()
    assert not mask[distance > size / 2 + TOLERANCE].any()


@pytest.mark.parametrize("seed", range(20))
def test_lasso_random_polygon_covers_nonzero_winding_numbers(seed):
    points = generate_points(np.random.default_rng(seed), 9)
    mask = rasterize_strokes([Stroke(tool="lasso", points=points.tolist())], SHAPE)
    closed_path = np.concatenate([points, points[:1]])
    rays = closed_path @ [1, 1j] - PIXEL_CENTERS[..., None]
    is_inside = np.abs(np.angle(rays[..., 1:] * rays[..., :-1].conj()).sum(-1)) > np.pi
    is_off_outline = compute_path_distance(closed_path) > TOLERANCE
    np.testing.assert_array_equal(mask[is_off_outline], is_inside[is_off_outline])


@pytest.mark.parametrize("tool", ["brush", "eraser", "lasso"])
def test_rasterize_distant_points_are_clipped_before_drawing(tool):
    stroke = Stroke(tool=tool, size=10, points=[(-1e7, -1e7), (1e7, 1e7), (20, -1e7), (20, 1e7)])
    with mock.patch.object(cv2, "polylines", wraps=cv2.polylines) as polylines:
        rasterize_strokes([stroke], SHAPE)
    coordinates = np.array(polylines.call_args.args[1]) / 2 ** polylines.call_args.kwargs["shift"]
    assert np.abs(coordinates).max() <= max(SHAPE) + stroke.size


@pytest.mark.parametrize(
    ("tool", "size", "point_count", "stroke_count"),
    [("brush", 10_000, 2000, 1), ("lasso", 1, 4000, 1), ("box", 1, 2, 4000)],
)
def test_rasterize_excessive_length_raises_error(tool, size, point_count, stroke_count):
    stroke = Stroke(tool=tool, size=size, points=[(0, 0), (4000, 4000)] * (point_count // 2))
    with pytest.raises(UserError, match="total length of the strokes"):
        rasterize_strokes([stroke] * stroke_count, (4000, 4000))


@pytest.mark.parametrize("seed", range(5))
def test_spans_random_masks_add_and_erase_exactly(seed):
    added, erased = np.random.default_rng(seed).random((2, *SHAPE)) < 0.2 * seed + 0.01
    strokes = [Stroke.from_mask(added, (0, 0)), Stroke.from_mask(erased, (0, 0), is_eraser=True)]
    np.testing.assert_array_equal(rasterize_strokes(strokes, SHAPE), added & ~erased)


def test_from_mask_too_many_spans_raises_error():
    with pytest.raises(UserError, match="got 500000"):
        Stroke.from_mask(np.tile([True, False], (1000, 500)), (0, 0))
