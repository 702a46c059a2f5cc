"""Random mask generators: (rng, size) to bool [size, size], true in the hole.

Lengths are in pixels at `REFERENCE_SIZE`, and are scaled to `size` when drawn.
"""

import cmath
import functools
import itertools
import math
import os
import string
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.collection import ImageCollection
from inpaint_core.masks.binarization import validate_mask_ratio
from inpaint_core.masks.mask_files import read_mask
from inpaint_core.masks.preprocessing import resize_mask

REFERENCE_SIZE = 256
MASK_RATIO_BINS = ((0.1, 0.2), (0.2, 0.3), (0.3, 0.4), (0.4, 0.5))
POLARITY_SAMPLE_COUNT = 64

MaskGenerator = Callable[[Random, int], np.ndarray]
Point = tuple[float, float]
Polyline = tuple[list[Point], float]  # vertices and line width


def generate_stroke_mask(rng: Random, size: int) -> np.ndarray:
    """Returns the PEPSI authors' training mask, which covers about 45% of the image."""
    canvas = _create_canvas(size)
    for _ in range(rng.randint(3, 5)):
        step_count = rng.randint(5, 15)
        steps = [(rng.uniform(20, 50), rng.uniform(0, math.tau)) for _ in range(step_count)]
        _draw_polyline(canvas, (_sample_walk(rng, steps), 2 * rng.randint(15, 30)))
    return canvas.view(bool)


def generate_free_form_mask(rng: Random, size: int) -> np.ndarray:
    """Returns Yu et al.'s free-form mask, which covers about 15% of the image."""
    canvas = _create_canvas(size)
    for _ in range(rng.randint(1, 3)):
        _draw_polyline(canvas, _sample_brush_stroke(rng))
    return canvas.view(bool)


def generate_square_mask(rng: Random, size: int) -> np.ndarray:
    """Returns a mask with a square hole of side `size // 2` at a random position."""
    hole_size = size // 2
    top, left = rng.randint(0, size - hole_size), rng.randint(0, size - hole_size)
    mask = np.zeros((size, size), bool)
    mask[top : top + hole_size, left : left + hole_size] = True
    return mask


def generate_mask_with_ratio(
    min_ratio: float, max_ratio: float, rng: Random, size: int
) -> np.ndarray:
    """Returns a free-form mask that covers a fraction in [min_ratio, max_ratio) of the image."""
    while True:
        canvas, target_ratio = _create_canvas(size), rng.uniform(min_ratio, max_ratio)
        for segment in _iterate_brush_segments(rng):
            _draw_polyline(canvas, segment)
            if (ratio := np.count_nonzero(canvas) / canvas.size) >= target_ratio:
                break
        if ratio < max_ratio:
            return canvas.view(bool)


def generate_binned_ratio_mask(rng: Random, size: int) -> np.ndarray:
    """Returns a free-form mask in a random one of `MASK_RATIO_BINS`."""
    return generate_mask_with_ratio(*rng.choice(MASK_RATIO_BINS), rng, size)


def generate_object_mask(rng: Random, size: int) -> np.ndarray:
    """Returns one to three compact, object-like shapes, which cover about 15% of the image."""
    canvas = _create_canvas(size)
    for _ in range(rng.choice([1, 1, 2, 3])):
        x, y = (rng.uniform(0.1, 0.9) * REFERENCE_SIZE for _ in range(2))
        radius, orientation = rng.uniform(14, 56), rng.uniform(0, math.pi)
        for _ in range(rng.randint(3, 10)):  # segments from the center, mostly along one axis
            length, angle = rng.gauss(0, 0.7 * radius), rng.gauss(orientation, 0.5)
            end = x + length * math.cos(angle), y + length * math.sin(angle)
            _draw_polyline(canvas, ([(x, y), end], radius * rng.uniform(0.5, 1.6)))
    return canvas.view(bool)


def generate_mixed_mask(rng: Random, size: int) -> np.ndarray:
    """Returns a stroke, free-form, square or binned-ratio mask, with equal probability."""
    return MASK_GENERATORS[rng.choice(["strokes", "free_form", "square", "by_ratio"])](rng, size)


def generate_blob_mask(rng: Random, size: int) -> np.ndarray:
    """Returns one to three rectangles or elongated unions of disks."""
    canvas = _create_canvas(size)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        center = np.array([rng.uniform(20, REFERENCE_SIZE - 20) for _ in range(2)])
        radius = rng.uniform(12, 58)
        if rng.random() < 0.25:
            extent = radius * np.array([rng.uniform(0.5, 1.5) for _ in range(2)])
            corners = np.array([center - extent, center + extent]) * (size / REFERENCE_SIZE)
            cv2.rectangle(canvas, *corners.astype(int).tolist(), 1, cv2.FILLED)
            continue
        orientation, spread = cmath.rect(1, rng.uniform(0, math.pi)), rng.uniform(0.18, 0.96)
        for _ in range(rng.randint(3, 14)):
            offset = radius * orientation * complex(rng.gauss(0, spread), rng.gauss(0, 0.25))
            point = center[0] + offset.real, center[1] + offset.imag
            _draw_polyline(canvas, ([point, point], radius * rng.uniform(0.6, 1.6)))
    return canvas.view(bool)


def generate_scratch_mask(rng: Random, size: int) -> np.ndarray:
    """Returns thin lines, spots and lettering, like wires, dust and watermarks."""
    canvas, scale = _create_canvas(size), size / REFERENCE_SIZE

    def sample_point(margin: int = 0) -> Point:
        x, y = (rng.uniform(-margin, REFERENCE_SIZE + margin) for _ in range(2))
        return x, y

    for _ in range(rng.randint(2, 10)):
        line_width = rng.choice([1, 2, 3, 4, 6, 9, 14])
        _draw_polyline(canvas, ([sample_point(60), sample_point(60)], line_width))
    for _ in range(rng.randint(0, 25)):
        _draw_polyline(canvas, ([sample_point()] * 2, 2 * rng.randint(1, 9)))
    for _ in range(rng.choice([0, 0, 1, 3])):
        text = "".join(rng.choices(string.ascii_letters + string.digits, k=12))
        origin = round(scale * rng.uniform(-20, 100)), round(scale * rng.uniform(20, 256))
        font_scale, thickness = scale * rng.uniform(0.6, 1.6), math.ceil(scale * rng.randint(2, 7))
        cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, font_scale, 255, thickness)
    return canvas > 0


def generate_border_mask(rng: Random, size: int) -> np.ndarray:
    """Returns a strip along one edge, as in outpainting, with a blob half of the time."""
    mask = generate_blob_mask(rng, size) if rng.random() < 0.5 else np.zeros((size, size), bool)
    np.rot90(mask, rng.randrange(4))[: math.ceil(rng.randint(4, 56) * size / REFERENCE_SIZE)] = True
    return mask


def generate_diverse_mask(rng: Random, size: int) -> np.ndarray:
    """Returns a mask from a mixture of editing tasks, which covers 1 to 65% of the image."""
    weights = {
        generate_blob_mask: 36,
        generate_binned_ratio_mask: 28,
        generate_scratch_mask: 9,
        generate_free_form_mask: 8,
        generate_square_mask: 8,
        generate_stroke_mask: 6,
        generate_border_mask: 5,
    }
    while True:
        [generate_mask] = rng.choices(list(weights), list(weights.values()))
        if 0.01 < (mask := generate_mask(rng, size)).mean() < 0.65:
            return mask


MASK_GENERATORS: dict[str, MaskGenerator] = {
    "strokes": generate_stroke_mask,
    "free_form": generate_free_form_mask,
    "square": generate_square_mask,
    "by_ratio": generate_binned_ratio_mask,
    "objects": generate_object_mask,
    "mixed": generate_mixed_mask,
    "diverse": generate_diverse_mask,
}


def parse_mask_kinds(masks: str) -> list[str]:
    """Returns the comma-separated keys of `MASK_GENERATORS` in `masks`, or [] for a directory."""
    kinds = [kind.strip() for kind in masks.split(",")]
    return kinds if set(kinds) <= MASK_GENERATORS.keys() else []


def create_mask_generator(masks: str) -> MaskGenerator:
    """Creates the mask generator that a configuration names.

    Args:
        masks: A key of `MASK_GENERATORS`, comma-separated keys to choose from uniformly, or a
            directory of mask files.

    Returns:
        A function from (rng, size) to bool [size, size], true in the hole.
    """
    if masks in MASK_GENERATORS:
        return MASK_GENERATORS[masks]
    if kinds := parse_mask_kinds(masks):
        return lambda rng, size: MASK_GENERATORS[rng.choice(kinds)](rng, size)
    if not os.path.isdir(directory := os.path.expanduser(masks)):
        raise UserError(
            f"`masks` must be a directory or one of {', '.join(MASK_GENERATORS)}, got {masks!r}."
        )
    files = ImageCollection.from_directory(Path(directory))
    _validate_polarity(files)

    def sample_mask_file(rng: Random, size: int) -> np.ndarray:
        _, mask = files.read_first_valid(_read_dataset_mask, start=rng.randrange(len(files)))
        return resize_mask(mask, size, size)

    return sample_mask_file


# A dataset may have large holes, so polarity is validated over the directory and not per file.
_read_dataset_mask = functools.partial(read_mask, allow_ambiguous_alpha=True)


def _validate_polarity(files: ImageCollection) -> None:
    """Raises `UserError` if a quarter of a sample of the masks look inverted."""
    indices = range(0, len(files), math.ceil(len(files) / POLARITY_SAMPLE_COUNT))
    masks = [files.read_first_valid(_read_dataset_mask, index)[1] for index in indices]
    upper_quartile_mask = sorted(masks, key=np.mean)[3 * len(masks) // 4]
    validate_mask_ratio(upper_quartile_mask, f"invert the masks in `masks={files.label}`")


def _sample_brush_stroke(rng: Random) -> Polyline:
    mean_length = math.hypot(REFERENCE_SIZE, REFERENCE_SIZE) / 8
    min_angle, max_angle = (math.tau / 5 + sign * rng.uniform(0, math.tau / 15) for sign in (-1, 1))
    steps = [
        (
            min(max(rng.gauss(mean_length, mean_length / 2), 0), 2 * mean_length),
            (-1) ** index * rng.uniform(min_angle, max_angle),
        )
        for index in range(rng.randint(4, 11))
    ]
    vertices = _sample_walk(rng, steps)
    if rng.random() < 0.5:  # the zigzag always moves right, so mirror half of the strokes
        vertices = [(REFERENCE_SIZE - x, y) for x, y in vertices]
    return vertices, rng.randint(12, 39)


def _iterate_brush_segments(rng: Random) -> Iterator[Polyline]:
    while True:
        vertices, line_width = _sample_brush_stroke(rng)
        yield from ((list(pair), line_width) for pair in itertools.pairwise(vertices))


def _sample_walk(rng: Random, steps: list[tuple[float, float]]) -> list[Point]:
    """Follows (length, angle) steps from a random start, clamped to the image."""
    x, y = rng.uniform(0, REFERENCE_SIZE), rng.uniform(0, REFERENCE_SIZE)
    vertices = [(x, y)]
    for length, angle in steps:
        x = min(max(x + length * math.cos(angle), 0), REFERENCE_SIZE)
        y = min(max(y + length * math.sin(angle), 0), REFERENCE_SIZE)
        vertices.append((x, y))
    return vertices


def _create_canvas(size: int) -> np.ndarray:
    return np.zeros((size, size), np.uint8)


def _draw_polyline(canvas: np.ndarray, polyline: Polyline) -> None:
    """OpenCV's thick lines have round caps and joins."""
    vertices, line_width = polyline
    scale = len(canvas) / REFERENCE_SIZE
    points = (np.array(vertices) * scale).astype(np.int32)
    cv2.polylines(canvas, [points], False, 1, max(round(line_width * scale), 1))
