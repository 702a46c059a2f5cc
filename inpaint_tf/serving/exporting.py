"""Writes a model as the next version in a directory that TF Serving watches."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from inpaint_core.errors import UserError
from inpaint_core.hardware import KernelConfig, Target
from inpaint_core.storage.archive import dump_versioned_json
from inpaint_core.storage.atomic import write_atomically
from inpaint_core.storage.variables import get_named_variables
from inpaint_tf.model_loading import EXPORT_CONFIG, StoredModel, list_export_versions
from inpaint_tf.pipeline.pipeline import InpaintingPipeline
from inpaint_tf.serving.request_schema import DEFAULT_SIGNATURES, SIGNATURE_INPUTS, RequestLimits
from inpaint_tf.serving.signatures import SignatureBuilder
from inpaint_tf.serving.xla import BatchShape, compile_for_shapes, list_compiled_shapes

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
DEFAULT_LIMITS = RequestLimits()


def export_saved_model(
    model: StoredModel,
    export_directory: Path,
    precision: str = "float32",
    xla_sizes: Sequence[int] = (),
    *,
    target: Target = "cpu",
    network_only: bool = False,
    allow_large_mask: bool = False,
    limits: RequestLimits = DEFAULT_LIMITS,
    signature_names: Sequence[str] = DEFAULT_SIGNATURES,
) -> Path:
    """Exports the whole inpainting pipeline as a SavedModel.

    Args:
        model: The configuration and weights.
        export_directory: The parent of the numbered versions.
        precision: The generator's compute dtype.
        xla_sizes: The side lengths of the square images for which XLA compiles the generator.
        target: The device type that the graph is optimized for. XLA implies "gpu".
        network_only: Whether to skip the patch-based stages of the pipeline.
        allow_large_mask: Whether the signatures accept a mask that looks inverted.
        limits: The bounds on one request.
        signature_names: The keys of `SIGNATURE_INPUTS` to export.

    Returns:
        The new version's directory, which appears only once it is complete.
    """
    generator = model.build_generator(KernelConfig("gpu" if xla_sizes else target, precision))
    training_size = model.config.image_size
    variables = get_named_variables(generator)
    root = tf.Module()
    # Saving the Keras layers themselves gives a model that loads, then fails in a session.
    root.weights = [variable.value for variable in variables.values()]
    xla_shapes = list_compiled_shapes(xla_sizes, training_size)
    generate = compile_for_shapes(generator, xla_shapes) if xla_shapes else generator
    pipeline = InpaintingPipeline(generate, training_size, network_only, generator.kernels.target)
    signatures = SignatureBuilder(pipeline, limits, allow_large_mask).build_signatures(
        signature_names
    )

    warmup_shapes = _list_warmup_shapes(xla_shapes or [(1, training_size)], limits)
    version = max(list_export_versions(export_directory), default=0) + 1
    version_directory = export_directory / str(version)
    with write_atomically(version_directory) as temporary_directory:
        try:
            tf.saved_model.save(root, str(temporary_directory), signatures)
            (temporary_directory / EXPORT_CONFIG).parent.mkdir()
            with tf.io.TFRecordWriter(str(temporary_directory / WARMUP_FILE)) as writer:
                for record in _generate_warmup_records(signatures, warmup_shapes):
                    writer.write(record)
        except tf.errors.ResourceExhaustedError as error:
            raise UserError(f"Cannot write {version_directory}: the disk is full.") from error
        header = model.header | {"weights": list(variables)}
        (temporary_directory / EXPORT_CONFIG).write_text(dump_versioned_json(header))
    return version_directory


def _list_warmup_shapes(shapes: Sequence[BatchShape], limits: RequestLimits) -> list[BatchShape]:
    """Reduces `shapes` to fit `limits`, because a refused warm-up request fails the version."""
    reduced_shapes = set()
    for batch_size, side_length in shapes:
        side_length = min(side_length, math.isqrt(limits.max_image_pixels))
        max_batch_size = min(limits.max_request_images, limits.max_request_pixels // side_length**2)
        reduced_shapes.add((min(batch_size, max_batch_size), side_length))
    return sorted(reduced_shapes)


def _generate_warmup_records(
    signature_names: Collection[str], shapes: Sequence[BatchShape]
) -> Iterator[bytes]:
    for batch_size, size in shapes:
        image, mask = np.zeros((size, size, 3), np.uint8), np.eye(size, dtype=np.uint8)[..., None]
        inputs = {
            "image": image,
            "mask": mask,
            "avoid": mask,
            "image_bytes": tf.io.encode_png(image),
            "mask_bytes": tf.io.encode_png(mask),
            "avoid_bytes": b"",
            **dict.fromkeys(("seed", "jpeg_quality", "dilate"), np.int32(0)),
        }
        for signature_name in signature_names:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = signature_name
            for name in SIGNATURE_INPUTS[signature_name]:
                batch = tf.stack([inputs[name]] * batch_size).numpy()
                request.inputs[name].CopyFrom(tf.make_tensor_proto(batch))
            yield log.SerializeToString()
