"""The generator alone as an ONNX graph, for phones, browsers and other runtimes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import tensorflow as tf
import tf2onnx

from inpaint_core.model import predict_uint8
from inpaint_core.storage.atomic import write_atomically
from inpaint_tf.serving.signatures import INPUT_SPECS

OPSET = 17

type GenerateFunction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def write_onnx(generate: GenerateFunction, path: Path) -> None:
    """Writes the result of `convert_to_onnx(generate)` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(convert_to_onnx(generate))


def convert_to_onnx(
    generate: GenerateFunction,
    input_specs: Sequence[tf.TensorSpec] = (INPUT_SPECS["image"], INPUT_SPECS["mask"]),
) -> bytes:
    """Converts one forward pass, with the names and types of the SavedModel's `serving_default`.

    Args:
        generate: A `Generator`, or a function with its signature.
        input_specs: The uint8 image [batch, height, width, 3] and mask [batch, height, width, 1].

    Returns:
        The serialized ONNX model.
    """

    @tf.function(autograph=False)
    def inpaint_batch(image: tf.Tensor, mask: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"output": predict_uint8(generate, image, mask)}

    model, _ = tf2onnx.convert.from_function(inpaint_batch, input_specs, OPSET)
    return model.SerializeToString()
