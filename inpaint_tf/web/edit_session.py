"""The in-memory state of one open image: its canvas, undo history and version number."""

import contextlib
import dataclasses
import hashlib
import itertools
import threading
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import convert_to_uint8
from inpaint_core.image_io.image_file import ImageFile
from inpaint_tf.files.inpaint_image import InpaintFunction, inpaint_image
from inpaint_tf.inpaint_options import InpaintOptions
from inpaint_tf.web.canvas import Box, Canvas, Patch
from inpaint_tf.web.strokes import Stroke

MAX_HISTORY_BYTES = 512 * 10**6


class StaleVersionError(UserError):
    """The request names a version other than the session's current one."""


@dataclasses.dataclass
class _HistoryStep:
    """One inpainting operation."""

    box: Box
    mask: np.ndarray  # cropped to `box`; all retries of an operation share this array
    result_key: tuple[int, bytes]  # the seed, and a digest of the avoid mask
    # The state that the session does not currently have, so undo and redo are the same swap.
    other_state: Patch | Canvas

    @property
    def nbytes(self) -> int:
        return self.mask.nbytes + self.other_state.nbytes


class EditSession:
    """An image under edit. Edits must run one at a time, and previews may run beside them.

    Every method takes the `version` that its caller last saw, and raises `StaleVersionError` if
    that is not the current one. A method that changes the image increments `version`, and returns
    the `Box` that contains all changed pixels.
    """

    def __init__(self, image: ImageFile, name: str, inpainter: InpaintFunction) -> None:
        self.name, self.version, self.canvas = name, 0, Canvas.from_image(image)
        self.opened_pixels = image.pixels
        self._inpainter = inpainter
        self._undo_stack: list[_HistoryStep] = []
        self._redo_stack: list[_HistoryStep] = []
        self._lock = threading.Lock()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    @property
    def nbytes(self) -> int:
        return self.canvas.nbytes + sum(step.nbytes for step in self._undo_stack + self._redo_stack)

    @contextlib.contextmanager
    def lock_canvas(self, version: int) -> Iterator[Canvas]:
        """Yields the canvas at `version`, which no other thread changes inside the block."""
        with self._lock:
            if version != self.version:
                raise StaleVersionError(
                    f"The version of {self.name} is {self.version}, got a request for {version}."
                )
            yield self.canvas

    def get_canvas(self, version: int) -> Canvas:
        """Returns the canvas at `version`. Its arrays are valid until the next edit."""
        with self.lock_canvas(version) as canvas:
            return canvas

    def inpaint_strokes(self, version: int, strokes: Sequence[Stroke], seed: int) -> Box:
        """Inpaints the pixels under `strokes` with `seed`, and returns their bounding box."""
        canvas = self.get_canvas(version)
        mask, avoid = canvas.rasterize_masks(strokes)
        if not mask.any():
            raise UserError("The strokes cover no pixel: paint over the object to remove.")
        if mask.all():
            raise UserError("The strokes cover the whole photo: leave a part to fill from.")
        return self._push_step(version, self._inpaint_mask(canvas, mask, avoid, seed))

    def retry_inpainting(self, version: int, strokes: Sequence[Stroke], seed: int) -> Box:
        """Inpaints the last step's mask again. Only the avoid mask of `strokes` is used.

        The last step need not be undone first, because the pixels under a mask are never read.
        """
        canvas = self.get_canvas(version)
        last_step = _get_last_step(self._undo_stack, "try again")
        mask = np.zeros_like(canvas.inpainted_mask)
        mask[last_step.box.slices] = last_step.mask
        avoid = canvas.rasterize_masks(strokes)[1] & ~mask
        result_key = _compute_result_key(seed, avoid)
        # Each retry stores the result of the step before it, so that result is not recomputed.
        for step, next_step in itertools.pairwise(self._undo_stack):
            if step.mask is next_step.mask is last_step.mask and step.result_key == result_key:
                retry = dataclasses.replace(step, other_state=next_step.other_state)
                break
        else:
            retry = self._inpaint_mask(canvas, mask, avoid, seed)
            retry.mask = last_step.mask
        return self._push_step(version, retry)

    def extend_canvas(
        self, version: int, margins: Sequence[int], strokes: Sequence[Stroke], seed: int
    ) -> Box:
        """Adds and inpaints `margins`: left, top, right and bottom, in pixels.

        Only the avoid mask of `strokes` is used. The result is a box around the whole new canvas.
        """
        if not any(margins):
            raise UserError(f"At least one margin must be positive, got {tuple(margins)}.")
        canvas, mask = self.get_canvas(version).add_margins(*margins)
        step = self._inpaint_mask(canvas, mask, canvas.rasterize_masks(strokes)[1] & ~mask, seed)
        assert isinstance(step.other_state, Patch)
        canvas.swap_patch(step.other_state)
        step.other_state = canvas
        return self._push_step(version, step)

    def undo_step(self, version: int) -> Box:
        """Reverts the last step."""
        with self.lock_canvas(version):
            box = self._swap_state(_get_last_step(self._undo_stack, "undo"))
            self._redo_stack.append(self._undo_stack.pop())
        return box

    def redo_step(self, version: int) -> Box:
        """Reapplies the last reverted step."""
        with self.lock_canvas(version):
            box = self._swap_state(_get_last_step(self._redo_stack, "redo"))
            self._undo_stack.append(self._redo_stack.pop())
        return box

    def encode_preview(self, version: int, box: Box, shrink: int, is_original: bool) -> bytes:
        """Encodes a part of the image for display.

        Args:
            version: The expected version.
            box: The part to encode. It is clipped to the canvas.
            shrink: Each output pixel averages `shrink` x `shrink` pixels.
            is_original: Whether to encode the image as it was opened.

        Returns:
            An 8-bit PNG with the image's color profile.
        """
        with self.lock_canvas(version) as canvas:
            crop = (canvas.original.pixels if is_original else canvas.pixels)[box.slices]
            if not crop.size:
                raise UserError(f"The box must overlap the photo, got {box}.")
            crop = convert_to_uint8(crop)
            preview = Image.fromarray(crop[..., 0] if crop.shape[-1] == 1 else crop).reduce(shrink)
        return canvas.original.replace_pixels(np.atleast_3d(preview)).encode("PNG")

    def encode_mask(self, version: int, strokes: Sequence[Stroke]) -> bytes:
        """Returns a PNG that is white at every inpainted pixel and under `strokes`."""
        canvas = self.get_canvas(version)
        mask = canvas.inpainted_mask | canvas.rasterize_masks(strokes)[0]
        return cv2.imencode(".png", mask * np.uint8(255))[1].tobytes()

    def _inpaint_mask(
        self, canvas: Canvas, mask: np.ndarray, avoid: np.ndarray, seed: int
    ) -> _HistoryStep:
        """Runs the inpainter without the lock, so that previews are served in the meantime."""
        options = InpaintOptions(seed=seed, allow_large_mask=True)
        result = inpaint_image(
            canvas.image, mask, self._inpainter, options, avoid if avoid.any() else None
        )
        box = Box.from_mask(mask)
        mask = mask[box.slices].copy()
        patch = Patch(
            box, result.pixels[box.slices].copy(), canvas.inpainted_mask[box.slices] | mask
        )
        return _HistoryStep(box, mask, _compute_result_key(seed, avoid), patch)

    def _push_step(self, version: int, step: _HistoryStep) -> Box:
        with self.lock_canvas(version):
            box, steps = self._swap_state(step), self._undo_stack
            steps.append(step)
            self._redo_stack.clear()
            while len(steps) > 1 and sum(step.nbytes for step in steps) > MAX_HISTORY_BYTES:
                del steps[0]
        return box

    def _swap_state(self, step: _HistoryStep) -> Box:
        self.version += 1
        if isinstance(step.other_state, Patch):
            step.other_state = self.canvas.swap_patch(step.other_state)
            return step.box
        self.canvas, step.other_state = step.other_state, self.canvas
        height, width = self.canvas.inpainted_mask.shape
        return Box(0, 0, width, height)


def _compute_result_key(seed: int, avoid: np.ndarray) -> tuple[int, bytes]:
    return seed, hashlib.sha256(np.packbits(avoid).tobytes()).digest()


def _get_last_step(steps: Sequence[_HistoryStep], action: str) -> _HistoryStep:
    if not steps:
        raise UserError(f"There is no fill to {action}.")
    return steps[-1]
