"""The networks that an evaluation runs, traced as functions of uint8 NumPy arrays."""

import functools
from collections.abc import Collection

import numpy as np
import tensorflow as tf

from inpaint_core.backbones.vgg import Activations, Vgg16
from inpaint_core.errors import UserError
from inpaint_core.metrics.lpips import LAYER_NAMES, compute_lpips, extract_lpips_activations
from inpaint_core.model import Generator, predict_uint8
from inpaint_core.tensor_ops import to_float
from inpaint_tf.evaluation.tiling import Region, iterate_tiles

IMAGES_SPEC = tf.TensorSpec([None, None, None, 3], tf.uint8)
MASKS_SPEC = tf.TensorSpec([None, None, None, 1], tf.bool)
# VGG-16's receptive field extends 90 pixels beyond a cell of its last layer. The margin is a
# multiple of that layer's stride, 16, so that a tile has the same pooling grid as the image.
LPIPS_MARGIN = 96


class BareNetwork:
    """One forward pass of `generator` over whole images, as the papers evaluate it."""

    def __init__(self, generator: Generator) -> None:
        self._predict = tf.function(
            functools.partial(predict_uint8, generator),
            input_signature=[IMAGES_SPEC, MASKS_SPEC],
            autograph=False,
        )

    def __call__(self, images: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Inpaints a batch.

        Args:
            images: uint8 [batch, height, width, 3].
            masks: Bool [batch, height, width], true in the hole.

        Returns:
            uint8 [batch, height, width, 3], equal to `images` outside the masks.
        """
        try:
            return self._predict(images, masks[..., None]).numpy()
        except tf.errors.ResourceExhaustedError as error:
            raise UserError(
                f"The generator ran out of memory at `batch_size={len(images)}` and "
                f"`image_size={images.shape[1]}`: lower one of them, or pass `whole_fill=True`."
            ) from error


class Lpips:
    """The LPIPS metric. `weights_file` is VGG-16's safetensors file, downloaded if empty."""

    def __init__(self, weights_file: str = "") -> None:
        self._vgg = Vgg16(weights_file=weights_file)
        self._extract_activations = tf.function(
            self._run_backbone, input_signature=[IMAGES_SPEC], autograph=False
        )

    def __call__(self, predictions: Collection[np.ndarray], ground_truth: np.ndarray) -> np.ndarray:
        """Computes the distance of each prediction from one ground truth, a tile at a time.

        Args:
            predictions: uint8 [height, width, 3] each.
            ground_truth: uint8 [height, width, 3].

        Returns:
            Float [prediction_count], equal to the untiled distances except for rounding.
        """
        distances = np.zeros(len(predictions))
        for region, core in iterate_tiles(ground_truth.shape, LPIPS_MARGIN):
            target, target_activations = ground_truth[region], None
            for index, prediction in enumerate(predictions):
                if np.array_equal(prediction[region], target):  # as in most of a large image
                    continue
                target_activations = target_activations or self._extract_activations(target[None])
                distances[index] += _compute_tile_distance(
                    self._extract_activations(prediction[region][None]),
                    target_activations,
                    core,
                    ground_truth.shape,
                )
        return distances

    def _run_backbone(self, images: tf.Tensor) -> Activations:
        activations = extract_lpips_activations(self._vgg, to_float(images))
        return {name: activations[name] for name in LAYER_NAMES}


def _compute_tile_distance(
    activations: Activations,
    target_activations: Activations,
    core: Region,
    image_shape: tuple[int, ...],
) -> float:
    """Returns the part of the whole image's distance that the cells in `core` contribute."""
    distance = 0.0
    for pooling_count, name in enumerate(LAYER_NAMES):
        stride = 2**pooling_count
        rows, columns = (slice(axis.start // stride, axis.stop // stride) for axis in core)
        if cell_count := (rows.stop - rows.start) * (columns.stop - columns.start):
            crops = ({name: x[name][:, rows, columns]} for x in (activations, target_activations))
            image_cell_count = (image_shape[0] // stride) * (image_shape[1] // stride)
            distance += float(compute_lpips(*crops)[0]) * cell_count / image_cell_count
    return distance
