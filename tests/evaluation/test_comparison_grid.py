"""The comparison grid's cells and labels."""

import numpy as np
import pytest
from PIL import Image

from inpaint_tf.evaluation.comparison_grid import (
    CELL_SPACING,
    MIN_CELL_SIZE,
    ZOOMED_CELL_SIZE,
    ComparisonGrid,
)
from inpaint_tf.evaluation.labels import MAX_LABEL_LENGTH, abbreviate_names
from inpaint_tf.evaluation.methods import Prediction
from inpaint_tf.evaluation.samples import EvaluationSample

RED = (255, 0, 0)


def render_grid(path, method_name, mask, image_size):
    """Returns the grid of one gray sample, whose prediction is red in the hole."""
    ground_truth = np.full((*mask.shape, 3), 128, np.uint8)
    prediction = Prediction(np.where(mask[..., None], np.uint8(RED), ground_truth))
    grid = ComparisonGrid([method_name], 1, image_size)
    grid.add_sample(EvaluationSample(0, "", ground_truth, mask), [prediction])
    grid.write_image(path)
    return np.asarray(Image.open(path))


def test_abbreviate_names_keeps_paths_with_equal_suffixes_distinct():
    first, second = (f"runs/{name}/checkpoints/step-000000300.npz" for name in "ab")
    labels, legend = abbreviate_names([first, "telea", second])
    assert labels == ["[1] ...ts/step-000000300.npz", "telea", "[2] ...ts/step-000000300.npz"]
    assert legend == [f"[1] {first}", f"[2] {second}"]


@pytest.mark.parametrize("name", ["W" * MAX_LABEL_LENGTH, "W" * 200], ids=len)
def test_grid_with_long_name_keeps_heading_inside_its_column(name, tmp_path):
    grid = render_grid(tmp_path / "grid.png", name, np.eye(64, dtype=bool), 64)
    is_heading = (grid[:-MIN_CELL_SIZE] < 100).all(-1)  # the legend is lighter
    assert not is_heading[:, MIN_CELL_SIZE : MIN_CELL_SIZE + CELL_SPACING - 1].any()
    assert 0 < np.ptp(np.flatnonzero(is_heading.any(1))) < MIN_CELL_SIZE / 3


@pytest.mark.parametrize(
    ("hole", "expected_fraction"),
    [
        (np.s_[-20:, -20:], (20 / ZOOMED_CELL_SIZE) ** 2),  # at the actual size
        (np.s_[100:500, 700:1100], 1 / 1.5**2),
        (np.s_[200:400, :], 200 / 1200),  # the whole image, padded to a square
    ],
)
def test_grid_at_full_size_shows_region_around_hole(hole, expected_fraction, tmp_path):
    mask = np.zeros((700, 1200), bool)
    mask[hole] = True
    grid = render_grid(tmp_path / "grid.png", "telea", mask, None)
    assert grid.shape[1] == 3 * ZOOMED_CELL_SIZE + 2 * CELL_SPACING
    red_count = np.count_nonzero(grid[-ZOOMED_CELL_SIZE:, :, 1] < 64)
    assert red_count / ZOOMED_CELL_SIZE**2 == pytest.approx(expected_fraction, rel=0.03)
