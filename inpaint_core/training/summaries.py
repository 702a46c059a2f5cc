"""TensorBoard summaries."""

import contextlib
import json
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from inpaint_core.errors import UserError
from inpaint_core.losses.objective import SummaryRows
from inpaint_core.tensor_ops import to_uint8


class SummaryWriter:
    """Writes events to `directory`, and flushes each so that a killed process loses none."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._writer = tf.summary.create_file_writer(str(directory))

    def write_config(self, values: Mapping[str, Any], step: int) -> None:
        """Writes `values` as JSON text."""
        with self._open_step(step):
            # Indentation makes it a code block, so TensorBoard does not render it as Markdown.
            tf.summary.text("configuration", textwrap.indent(json.dumps(values, indent=2), "    "))

    def write_scalars(self, prefix: str, values: Mapping[str, Any], step: int) -> None:
        """Writes each of `values` with the tag `prefix/name`."""
        with self._open_step(step):
            for name, value in values.items():
                tf.summary.scalar(f"{prefix}/{name}", value)

    def write_images(self, rows: SummaryRows, panel_size: int, step: int) -> None:
        """Writes one grid for each tag, with a row of square panels for each image of the batch."""
        with self._open_step(step):
            for tag, panels in rows.items():
                grid = tf.concat([_render_panel(panel, panel_size) for panel in panels], axis=2)
                tf.summary.image(tag, tf.reshape(grid, [1, -1, grid.shape[2], 3]))

    @contextlib.contextmanager
    def _open_step(self, step: int) -> Iterator[None]:
        try:
            with self._writer.as_default(step):
                yield
            self._writer.flush()
        except (tf.errors.ResourceExhaustedError, tf.errors.DataLossError) as error:
            message = f"Cannot write events in {self._directory}: is the disk full?"
            raise UserError(message) from error


def _render_panel(images: tf.Tensor, size: int) -> tf.Tensor:
    images = tf.image.resize(to_uint8(tf.cast(images, tf.float32)), (size, size), "nearest")
    return tf.broadcast_to(images, [len(images), size, size, 3])
