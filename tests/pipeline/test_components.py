"""The pipeline's components, run eagerly on seeded random inputs."""

import itertools

import cv2
import numpy as np
import pytest
import scipy.ndimage
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from inpaint_tf.pipeline import morphology, resampling
from inpaint_tf.pipeline.coarse_prediction import run_generator
from inpaint_tf.pipeline.color_bleed import erase_bleed
from inpaint_tf.pipeline.color_bounds import ColorBounds
from inpaint_tf.pipeline.lines import draw_lines
from inpaint_tf.pipeline.patches.grid import PatchGrid
from inpaint_tf.pipeline.patches.outliers import detect_outliers
from inpaint_tf.pipeline.warps.fitting import fit_warps
from inpaint_tf.pipeline.warps.geometry import Frame
from inpaint_tf.pipeline.warps.rendering import WarpRenderer
from inpaint_tf.pipeline.warps.selection import WarpField
from inpaint_tf.pipeline.window_image import WindowImage
from inpaint_tf.pipeline.window_planning import WindowPlanner
from tests.helpers import generate_line_mask
from tests.pipeline.samples import create_box_mask, generate_texture


def iterate_windows(mask):
    planner = WindowPlanner(tf.constant(mask))
    pending_cells = planner.masked_cells
    while np.any(pending_cells):
        plan = planner.plan_window(pending_cells)
        window, pending_cells = plan.crop_window(32.0), pending_cells & ~plan.target_cells
        start, stop = window.box.start.numpy(), window.box.stop.numpy()
        yield tuple(map(slice, start, stop, strict=True)), window


def count_windows_per_pixel(mask):
    counts, window_count = np.zeros(mask.shape, np.uint8), 0
    for box, window in iterate_windows(mask):
        np.testing.assert_array_equal(window.unknown, mask[box] & (counts[box] == 0))
        counts[box] += window.target.numpy()
        window_count += 1
    return counts, window_count


@pytest.mark.parametrize("seed", range(8))
def test_planner_covers_each_masked_pixel_once(seed):
    rng = np.random.default_rng(seed)
    mask = generate_line_mask(rng, *rng.integers(200, 2600, 2))
    np.testing.assert_array_equal(count_windows_per_pixel(mask)[0], mask)


def test_planner_groups_dust_into_tiles():
    mask = np.zeros((2000, 3000), np.uint8)
    for center in np.random.default_rng(0).integers((3000, 2000), size=(500, 2)).tolist():
        cv2.circle(mask, center, 6, 1, -1)
    counts, window_count = count_windows_per_pixel(mask.view(bool))
    np.testing.assert_array_equal(counts, mask)
    assert window_count <= 6


def test_planner_separates_scratch_from_object():
    mask = np.zeros((2000, 3000), np.uint8)
    cv2.circle(mask, (1500, 1000), 300, 1, -1)
    cv2.line(mask, (0, 0), (2999, 1999), 1, 6)
    inradii = np.full(mask.shape, -1.0)
    for box, window in iterate_windows(mask.view(bool)):
        inradii[box][window.target.numpy()] = 0 if window.is_thin else window.inradius
    assert 200 < inradii[1000, 1500] <= 300
    assert inradii[100, 150] == inradii[1900, 2850] == 0


@pytest.mark.parametrize("side_length", [1, 2, 5, 12])
def test_pooling_matches_sliding_windows(side_length):
    mask = np.random.default_rng(side_length).random((30, 41)) < 0.02
    squares = sliding_window_view(mask, (side_length, side_length))
    pooled = morphology.pool_any(tf.constant(mask), side_length)
    np.testing.assert_array_equal(pooled, squares.any((2, 3)))
    np.testing.assert_allclose(morphology.pool_mean(mask, side_length), squares.mean((2, 3)), 1e-6)


@pytest.mark.parametrize("channel_count", [1, 3, 20])
def test_box_blur_matches_opencv_in_interior(channel_count):
    image = np.random.default_rng(0).random((9, 11, channel_count), np.float32)
    expected = np.atleast_3d(cv2.blur(image, (3, 3)))
    actual = resampling.apply_box_blur(tf.constant(image))
    np.testing.assert_allclose(actual[1:-1, 1:-1], expected[1:-1, 1:-1], 1e-5)


def test_bilinear_sampling_matches_scipy():
    rng = np.random.default_rng(0)
    image, positions = rng.random((9, 11, 1), np.float32), np.float32(rng.uniform(-2, 12, (50, 2)))
    expected = scipy.ndimage.map_coordinates(image[..., 0], positions.T, order=1, mode="nearest")
    actual = resampling.sample_bilinear(tf.constant(image), tf.constant(positions))
    np.testing.assert_allclose(actual[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_membrane_stays_within_boundary_range(seed):
    rng = np.random.default_rng(seed)
    mask = generate_line_mask(rng, 90, 120)
    boundary = cv2.dilate(mask.view(np.uint8), np.ones((3, 3))).view(bool) & ~mask
    values = np.where(boundary[..., None], rng.uniform(10, 20, (90, 120, 2)), 99).astype(np.float32)
    output = resampling.interpolate_membrane(tf.constant(values), tf.constant(mask)).numpy()
    np.testing.assert_array_equal(output[~mask], values[~mask])
    assert 10 <= output[mask].min() <= output[mask].max() <= 20


@pytest.mark.parametrize("seed", range(4))
def test_patch_grid_with_zero_offsets_reconstructs_target(seed):
    rng = np.random.default_rng(seed)
    target = generate_line_mask(rng, *rng.integers(12, 80, 2))
    image = tf.constant(rng.random((*target.shape, 3), np.float32))
    grid = PatchGrid(tf.constant(target))
    votes = rng.uniform(0.1, 1, (len(grid.corners), 1)).astype(np.float32)
    values = grid.average_patches(grid.extract_patches(image, grid.corners), votes)
    np.testing.assert_allclose(grid.scatter_values(values)[target], image[target], 1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_run_generator_undoes_flip_and_shift(seed):
    image = np.float32(generate_texture(20, 30))
    mask = tf.constant(create_box_mask(image, 2, 3, 9, 8))
    [output] = run_generator(lambda x, masks: x * (1 - masks), image[None], mask[None], seed)
    np.testing.assert_allclose(output, np.where(mask[..., None], 127.5, image), atol=1e-3)


def test_outliers_include_isolated_blob_but_not_edge_line_or_lattice():
    image = np.float32(generate_texture(200, 240)) / 10 + 100
    image[150:] += 80
    image[130:133] += 80
    for y, x in [(40, 40), *itertools.product(range(10, 100, 12), range(130, 240, 12))]:
        cv2.circle(image, (x, y), 2, (250, 250, 250), -1)
    window = WindowImage(tf.constant(image), tf.zeros([200, 240, 3]), tf.constant(20.0))
    outliers = detect_outliers(window).numpy()[..., 0]
    assert outliers[40, 40]
    assert not outliers[115:].any()
    assert not outliers[20:85, 140:230].any()


def create_window(image, mask):
    fractions = np.float32(np.dstack([mask, mask, np.zeros_like(mask)]))
    erased = np.float32(image) * ~mask[..., None]
    return WindowImage(tf.constant(erased), tf.constant(fractions), tf.constant(25.0))


@pytest.mark.parametrize("seed", range(5))
def test_draw_lines_continues_edge_at_any_angle_and_adds_none_to_texture(seed):
    rng, texture = np.random.default_rng(seed), generate_texture(140, 160, sigma=1, seed=seed)
    angle, (y, x) = rng.uniform(0, 2 * np.pi), np.mgrid[-70:70, -80:80]
    distances = y * np.sin(angle) + x * np.cos(angle) - rng.uniform(-15, 15)
    image = texture / 4 + 120 * np.clip(distances + 0.5, 0, 1)[..., None]
    mask = np.hypot(y, x) < 30

    drawn, is_line = (tensor.numpy() for tensor in draw_lines(create_window(image, mask)))

    assert is_line[mask & (np.abs(distances) < 1.5)].all()
    assert not is_line[~mask | (np.abs(distances) > 8)].any()
    assert np.abs(drawn - image)[is_line].mean() < 15
    assert not draw_lines(create_window(texture, mask))[1].numpy().any()


@pytest.mark.parametrize(("tint", "expected_fraction"), [((0, 0, 0), 0), ((25, -20, 10), 1)])
def test_erase_bleed_erases_band_only_if_tinted(tint, expected_fraction):
    """The detection is statistical, so its rate is measured over several textures."""
    fractions = []
    for seed in range(12):
        image = np.float32(generate_texture(140, 160, 1, sigma=1, seed=seed)).repeat(3, -1)
        mask = create_box_mask(image, 50, 40, 110, 100)
        band = create_box_mask(image, 48, 38, 112, 102) & ~mask
        image[band] += tint
        unknown = erase_bleed(create_window(image, mask)).compute_masks().unknown.numpy()
        np.testing.assert_array_equal(unknown[~band], mask[~band])
        fractions.append(unknown[band].mean())
    assert np.mean(fractions) == pytest.approx(expected_fraction, abs=0.05)


def test_color_bounds_are_separate_for_distant_holes():
    pixels = np.uint8([[[10, 200, 30]] * 150 + [[250, 0, 90]] * 150] * 60)
    mask = create_box_mask(pixels, 20, 20, 40, 40) | create_box_mask(pixels, 260, 20, 280, 40)
    bounds = ColorBounds.from_boundary(tf.constant(pixels), mask, mask, tf.zeros(2, tf.int32), 16)
    values = np.random.default_rng(0).uniform(0, 255, (mask.sum(), 3)).astype(np.float32)
    clipped = bounds.clip_values(tf.constant(values), np.int32(np.argwhere(mask)))
    np.testing.assert_allclose(clipped, pixels[mask], atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_fit_recovers_quadratic_warp(seed):
    """The image's left half is its right half, warped."""
    rng, frame = np.random.default_rng(seed), Frame(np.float32([5, 10]), np.float32([2.5, 2.5]))
    expected = np.float32(rng.uniform(-0.04, 0.04, (1, 6, 2)))
    expected[0, 0, 1] += 5
    image = np.float32(generate_texture(200, 400, seed=seed))
    grid = frame.to_points(np.argwhere(np.ones((200, 200))), image)
    positions = frame.to_positions(frame.warp_points(grid, expected)[:, 0], image)
    image[:, :200] = resampling.sample_bilinear(image, positions).numpy().reshape(200, 200, 3)

    window = WindowImage(tf.constant(image), tf.zeros([200, 400, 3]), tf.constant(40.0))
    points = tf.constant(rng.uniform(1, 4, (1000, 2)), tf.float32)
    actual = fit_warps(window, frame, points, tf.ones([1, 1000]), tf.constant([[0.0, 5.0]]))
    errors = 40 * (frame.warp_points(points, actual) - frame.warp_points(points, expected))
    assert np.abs(errors).mean() < 0.2  # pixels


def test_renderer_copies_valid_sources_only():
    pixels = generate_texture(40, 60)
    warps = np.zeros((2, 6, 2), np.float32)
    warps[1, 0] = 0.5, 2  # 5 and 20 pixels
    frame, labels = Frame(np.float32([4, 6]), np.float32([0, 0])), tf.ones([4, 6], tf.int32)
    field = WarpField(frame, warps, labels, tf.ones([4, 6, 3]))
    renderer = WarpRenderer(field, tf.constant(pixels), create_box_mask(pixels, 0, 30, 60, 40))
    # The second source is invalid, and the third is outside the image.
    actual = renderer.sample_values(tf.constant([(10, 10), (26, 10), (10, 50)]))
    expected = pixels[15, 30] + 1.0, pixels[26, 10], pixels[10, 50]
    np.testing.assert_allclose(actual, expected, atol=1e-2)
