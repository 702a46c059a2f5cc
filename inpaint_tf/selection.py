"""Selects the object at a point with Segment Anything 2. It needs the `select` extra.

PyTorch is imported on first use, and by no other module.
"""

import functools
import importlib.util
import os
import threading
from collections.abc import Sequence
from typing import Any

import cv2
import huggingface_hub
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import convert_to_uint8
from inpaint_core.masks.binarization import MAX_MASK_RATIO
from inpaint_core.masks.preprocessing import finalize_mask
from inpaint_core.storage.hub import download_hub_file

MODEL_ID = "facebook/sam2.1-hiera-tiny"
MODEL_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
MODEL_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
INPUT_SIZE = 1024  # the model stretches every image to this square
MIN_PREDICTED_IOU = 0.2  # whole objects score far lower than their parts
# The mask grows by a fraction of the longer side, because the model predicts a 256 x 256 grid.
DILATION_FRACTION = 0.012

_encoder_lock = threading.Lock()  # loads the model once, and bounds the encoder's memory


def is_selection_installed() -> bool:
    """Returns whether the `select` extra is installed, without importing it."""
    return all(map(importlib.util.find_spec, ("torch", "torchvision", "transformers")))


def is_model_cached() -> bool:
    """Returns whether the weights can be loaded without a download."""
    return all(
        isinstance(
            huggingface_hub.try_to_load_from_cache(MODEL_ID, name, None, MODEL_REVISION), str
        )
        for name in MODEL_FILES
    )


class ObjectSelector:
    """One image's embedding. Construction takes seconds, and a selection a fraction of one."""

    def __init__(self, pixels: np.ndarray) -> None:
        """Encodes `pixels`, uint8 or uint16 [height, width, 1 to 4 channels].

        Raises:
            UserError: If the extra is not installed, or the weights cannot be downloaded.
        """
        self._height, self._width, channel_count = pixels.shape
        square = cv2.resize(pixels, (INPUT_SIZE, INPUT_SIZE), interpolation=cv2.INTER_AREA)
        rgb_channels = [0, 1, 2] if channel_count > 2 else [0, 0, 0]
        rgb = convert_to_uint8(np.atleast_3d(square))[..., rgb_channels]
        with _encoder_lock:
            self._model, processor = _load_model()
            inputs = processor(rgb, return_tensors="pt")
            self._embedding = self._model.get_image_embeddings(inputs.pixel_values)

    def select_object(self, x: float, y: float, prefer_part: bool = False) -> np.ndarray:
        """Segments the object at a point.

        Args:
            x: The point's column, in pixels.
            y: The point's row, in pixels.
            prefer_part: The model proposes three nested masks. If true, the one with the highest
                score is used, which is often a part of the object. Otherwise, the largest is.

        Returns:
            bool [height, width]: a connected region around the point, dilated to cover its edge.
        """
        validate_point(x, y, self._height, self._width)
        # The mask is refined at a size that does not depend on the image's.
        scale = INPUT_SIZE / max(self._height, self._width)
        size = [max(round(length * scale), 1) for length in (self._width, self._height)]
        logits = self._predict_logits(x / self._width, y / self._height, prefer_part)
        mask = cv2.resize(logits, size, interpolation=cv2.INTER_LINEAR) > 0
        point = int(y / self._height * size[1]), int(x / self._width * size[0])
        mask[point] = True
        mask = finalize_mask(mask, DILATION_FRACTION * INPUT_SIZE, allow_large_mask=True)
        _, labels = cv2.connectedComponents(mask.view(np.uint8))
        levels = (labels == labels[point]) * np.uint8(255)
        return cv2.resize(levels, (self._width, self._height), interpolation=cv2.INTER_LINEAR) > 127

    def _predict_logits(
        self, x_fraction: float, y_fraction: float, prefer_part: bool
    ) -> np.ndarray:
        point = self._embedding[0].new_tensor([[[[x_fraction, y_fraction]]]]) * INPUT_SIZE
        outputs = self._model(image_embeddings=self._embedding, input_points=point)
        candidates, scores = outputs.pred_masks[0, 0].numpy(), outputs.iou_scores[0, 0].numpy()
        areas = (candidates > 0).mean((1, 2))
        is_plausible = (scores >= MIN_PREDICTED_IOU) & (areas <= MAX_MASK_RATIO)
        if prefer_part or not is_plausible.any():
            return candidates[scores.argmax()]
        return candidates[(areas * is_plausible).argmax()]


def select_objects(pixels: np.ndarray, points: Sequence[Sequence[float]]) -> np.ndarray:
    """Segments the objects at several points of one image.

    Args:
        pixels: uint8 or uint16 [height, width, 1 to 4 channels].
        points: (x, y) in pixels. They are validated before the model is loaded.

    Returns:
        bool [height, width]: the union of the objects' masks.
    """
    for x, y in points:
        validate_point(x, y, *pixels.shape[:2])
    selector = ObjectSelector(pixels)
    return functools.reduce(np.logical_or, (selector.select_object(x, y) for x, y in points))


def validate_point(x: float, y: float, height: int, width: int) -> None:
    """Raises `UserError` if (`x`, `y`) is outside an image of `height` and `width`."""
    if not (0 <= x < width and 0 <= y < height):
        raise UserError(f"`select` must be inside the {width}x{height} image, got {x:g},{y:g}.")


@functools.cache
def _load_model() -> tuple[Any, Any]:
    if not is_selection_installed():
        raise UserError("Selecting objects needs the `select` extra: pip install '.[select]'")
    hint = "The first selection needs a network connection."
    config_path, *_ = [download_hub_file(MODEL_ID, n, MODEL_REVISION, hint) for n in MODEL_FILES]
    # OpenMP's busy-waiting makes a click ten times slower while other work occupies the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import transformers

    # It would warn that the checkpoint also has the weights of the video model.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.Sam2Model.from_pretrained(config_path.parent).requires_grad_(False)
    return model, transformers.Sam2ImageProcessor.from_pretrained(config_path.parent)
