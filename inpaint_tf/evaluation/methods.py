"""The methods under evaluation: a model, an OpenCV algorithm, or another tool's saved results."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.image_io.collection import list_images
from inpaint_core.image_io.decoding import read_rgb
from inpaint_tf.evaluation.samples import EvaluationSample
from inpaint_tf.model_loading import StoredModel

OPENCV_ALGORITHMS = {"telea": cv2.INPAINT_TELEA, "ns": cv2.INPAINT_NS}
OPENCV_RADIUS = 3

# Maps uint8 [batch, height, width, 3] images and bool [batch, height, width] masks to images.
type InpaintBatch = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Prediction(NamedTuple):
    """A uint8 [height, width, 3] inpainted image, and the wall time per image if measured."""

    image: np.ndarray
    milliseconds: float | None = None


class Method(NamedTuple):
    """An inpainting method.

    Attributes:
        name: The name in the report. The table and the comparison grid abbreviate it.
        metadata: Fields for the JSON report. `metadata["kind"]` is the type of method.
        predict: Returns one prediction per sample of a batch.
    """

    name: str
    metadata: dict[str, Any]
    predict: Callable[[Sequence[EvaluationSample]], list[Prediction]]


def load_method(name: str, whole_fill: bool = False) -> Method:
    """Loads a model or an OpenCV algorithm.

    Args:
        name: A MODEL, "telea" or "ns".
        whole_fill: Whether a model runs the full inpainting pipeline instead of one forward pass.

    Returns:
        A method whose predictions include their wall time.
    """
    if name in OPENCV_ALGORITHMS:
        inpaint_batch: InpaintBatch = np.vectorize(
            functools.partial(inpaint_with_opencv, name), signature="(h,w,c),(h,w)->(h,w,c)"
        )
        metadata = {"kind": "OpenCV", "radius": OPENCV_RADIUS}
    else:
        model = StoredModel.read(name)
        inpaint_batch = _build_inpaint_function(model, whole_fill)
        kind = "whole fill" if whole_fill else "bare network"
        metadata = {"kind": kind, "step": None, "sha256": model.compute_sha256()} | model.header
    return Method(name, metadata, _TimedPredictor(inpaint_batch))


def load_saved_results(results_directory: str) -> Method:
    """Loads another tool's results as a method.

    Args:
        results_directory: Holds one image per sample, with the sample's name as its file stem.

    Returns:
        A method that composites each result's masked pixels onto the ground truth.
    """
    directory = Path(results_directory).expanduser()
    paths_by_name = {Path(file).stem: directory / file for file in list_images(directory)}

    def read_prediction(sample: EvaluationSample) -> Prediction:
        if not (path := paths_by_name.get(sample.name)):
            raise UserError(
                f"{directory} has no result named {sample.name}: `data`, `masks`, `seed` and "
                "`image_size` must have the values with which the inputs were saved."
            )
        image, (height, width) = read_rgb(path), sample.mask.shape
        if image.shape != sample.ground_truth.shape:
            raise UserError(
                f"{path} must be {width}x{height} pixels like its input, "
                f"got {image.shape[1]}x{image.shape[0]}."
            )
        return Prediction(np.where(sample.mask[..., None], image, sample.ground_truth))

    return Method(
        results_directory,
        {"kind": "saved results"},
        lambda samples: [read_prediction(sample) for sample in samples],
    )


def inpaint_with_opencv(algorithm: str, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Inpaints one image with `cv2.inpaint`.

    Args:
        algorithm: "telea" or "ns".
        image: uint8 [height, width, 3].
        mask: Bool [height, width], true in the hole.

    Returns:
        uint8 [height, width, 3].
    """
    return cv2.inpaint(image, mask.view(np.uint8), OPENCV_RADIUS, OPENCV_ALGORITHMS[algorithm])


def _build_inpaint_function(model: StoredModel, whole_fill: bool) -> InpaintBatch:
    # These import TensorFlow, which `--help` must not load.
    from inpaint_core.hardware import KernelConfig
    from inpaint_tf.evaluation.networks import BareNetwork
    from inpaint_tf.inpainter import Inpainter

    generator = model.build_generator(KernelConfig.for_inference())
    if not whole_fill:
        return BareNetwork(generator)
    return functools.partial(Inpainter(generator, model.config.image_size), allow_large_mask=True)


class _TimedPredictor:
    """Times `inpaint_batch` on each batch. The first batch runs twice, to exclude the warm-up."""

    def __init__(self, inpaint_batch: InpaintBatch) -> None:
        self._inpaint_batch, self._is_warmed_up = inpaint_batch, False

    def __call__(self, samples: Sequence[EvaluationSample]) -> list[Prediction]:
        images = np.stack([sample.masked_image for sample in samples])
        masks = np.stack([sample.mask for sample in samples])
        if not self._is_warmed_up:
            self._inpaint_batch(images, masks)
            self._is_warmed_up = True
        start_time = time.perf_counter()
        inpainted_images = self._inpaint_batch(images, masks)
        milliseconds = (time.perf_counter() - start_time) * 1000 / len(samples)
        return [Prediction(image, milliseconds) for image in inpainted_images]
