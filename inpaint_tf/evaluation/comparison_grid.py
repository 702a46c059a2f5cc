"""A qualitative figure, with labeled columns for the input, each method and the ground truth."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from inpaint_core.image_io.image_file import get_output_format
from inpaint_core.storage.atomic import write_atomically
from inpaint_tf.evaluation.labels import abbreviate_names
from inpaint_tf.evaluation.methods import Prediction
from inpaint_tf.evaluation.samples import EvaluationSample
from inpaint_tf.evaluation.tiling import Region

MAX_ROW_COUNT = 8
MIN_CELL_SIZE = 128  # smaller images are upscaled by an integer factor, so the labels are legible
CELL_SPACING = 4
ZOOMED_CELL_SIZE = 384  # for samples at full size
ZOOM_CONTEXT_FACTOR = 1.5  # the side length of a zoomed cell's region, relative to the hole's
FONT_SIZE_FRACTION = 0.08  # of the cell size


class ComparisonGrid:
    """Collects one sample from each of the first `MAX_ROW_COUNT` images.

    Args:
        method_names: The names of the prediction columns.
        samples_per_image: The number of consecutive samples that have the same image. Successive
            rows cycle through them, so that the grid shows every mask ratio bin.
        image_size: The samples' side length. If None, they have any size, and each cell shows the
            region around the hole.
    """

    def __init__(
        self, method_names: Sequence[str], samples_per_image: int, image_size: int | None
    ) -> None:
        method_labels, self._legend = abbreviate_names(method_names)
        self._labels = ["Input", *method_labels, "Truth"]
        self._samples_per_image, self._is_zoomed = samples_per_image, image_size is None
        size = image_size or ZOOMED_CELL_SIZE
        self._cell_size = size * math.ceil(MIN_CELL_SIZE / size)
        self._rows: list[list[Image.Image]] = []
        self._sample_count = 0

    def add_sample(self, sample: EvaluationSample, predictions: Sequence[Prediction]) -> None:
        """Takes the next `sample` with its `predictions`, and stores them if they are selected."""
        row_index, mask_index = divmod(self._sample_count, self._samples_per_image)
        self._sample_count += 1
        if row_index < MAX_ROW_COUNT and mask_index == row_index % self._samples_per_image:
            predicted_images = (prediction.image for prediction in predictions)
            images = sample.masked_image, *predicted_images, sample.ground_truth
            region = _select_hole_region(sample.mask) if self._is_zoomed else np.s_[:, :]
            self._rows.append([self._render_cell(image[region]) for image in images])

    def write_image(self, path: Path) -> None:
        """Renders the grid to `path`, in the format that its extension names."""
        cell_size, stride = self._cell_size, self._cell_size + CELL_SPACING
        width, font_size = stride * len(self._labels) - CELL_SPACING, cell_size * FONT_SIZE_FRACTION
        font, line_height = ImageFont.load_default(font_size), font_size + CELL_SPACING
        legend_width = width - 2 * CELL_SPACING
        legend = [line for entry in self._legend for line in _wrap_text(entry, font, legend_width)]
        labels = [_wrap_text(label, font, cell_size) for label in self._labels]
        legend_height = round(line_height * len(legend))
        header_height = legend_height + round(line_height * (max(map(len, labels)) + 0.5))
        height = header_height + stride * len(self._rows) - CELL_SPACING

        grid = Image.new("RGB", (width, height), "white")
        draw = ImageDraw.Draw(grid)
        for line_index, line in enumerate(legend):
            draw.text((CELL_SPACING, line_height * line_index), line, "dimgray", font)
        for column_index, lines in enumerate(labels):
            left = stride * column_index
            label_center = left + cell_size / 2, (legend_height + header_height) / 2
            draw.text(label_center, "\n".join(lines), "black", font, "mm", align="center")
            for row_index, cells in enumerate(self._rows):
                grid.paste(cells[column_index], (left, header_height + stride * row_index))
        with write_atomically(path) as temporary_path:
            grid.save(temporary_path, get_output_format(path), quality=95)

    def _render_cell(self, image: np.ndarray) -> Image.Image:
        is_reduced = max(image.shape[:2]) > self._cell_size
        resampling = Image.Resampling.LANCZOS if is_reduced else Image.Resampling.NEAREST
        return ImageOps.pad(Image.fromarray(image), (self._cell_size,) * 2, resampling, "white")


def _select_hole_region(mask: np.ndarray) -> Region:
    """Returns a square around the hole, shifted into the image and clipped to it."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    size = max(round(ZOOM_CONTEXT_FACTOR * max(height, width)), ZOOMED_CELL_SIZE)

    def select_range(center: int, length: int) -> slice:
        start = max(min(center - size // 2, length - size), 0)
        return slice(start, start + size)

    return select_range(top + height // 2, len(mask)), select_range(
        left + width // 2, mask.shape[1]
    )


def _wrap_text(
    text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, max_width: int
) -> list[str]:
    """Wraps `text` to `max_width` pixels. The font is proportional, so each line is measured."""
    for character_count in range(len(text), 0, -1):
        lines = textwrap.wrap(text, character_count)
        if all(font.getlength(line) <= max_width for line in lines):
            return lines
    return [text]
