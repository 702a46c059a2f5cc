"""The SavedModel's signatures, over the same pipeline as `Inpainter`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from inpaint_core.masks.binarization import MAX_MASK_RATIO, validate_mask_ratio
from inpaint_tf.serving import graph_codecs, graph_masks
from inpaint_tf.serving.checks import format_label, require_condition, require_image_size
from inpaint_tf.serving.request_schema import (
    ENCODED_INPUTS,
    PIXEL_INPUTS,
    SIGNATURE_INPUTS,
    RequestLimits,
)

type Pipeline = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
type Tensors = dict[str, tf.Tensor]

INPUT_SPECS = {
    "image": tf.TensorSpec([None, None, None, 3], tf.uint8, "image"),
    **{name: tf.TensorSpec([None, None, None, 1], tf.uint8, name) for name in ("mask", "avoid")},
    **{
        name: tf.TensorSpec([None], tf.string, name)
        for name in ("image_bytes", "mask_bytes", "avoid_bytes")
    },
    **{name: tf.TensorSpec([None], tf.int32, name) for name in ("seed", "jpeg_quality", "dilate")},
}
MASK_INPUTS = "mask", "avoid"
OPTION_MAXIMUMS = {"jpeg_quality": 100, "dilate": graph_masks.MAX_DILATE}


class SignatureBuilder:
    """Wraps an `InpaintingPipeline` in request validation, decoding and encoding."""

    def __init__(self, pipeline: Pipeline, limits: RequestLimits, allow_large_mask: bool) -> None:
        self._pipeline, self._limits, self._allow_large_mask = pipeline, limits, allow_large_mask

    def build_signatures(self, names: Sequence[str]) -> dict[str, Any]:
        """Returns a `tf.function` for each of `names`, which are keys of `SIGNATURE_INPUTS`."""
        # Each of the two is traced at most once, however many signatures call it.
        inpaint_pixels = _share_trace(self._inpaint_pixel_batch, PIXEL_INPUTS)
        inpaint_files = _share_trace(self._inpaint_encoded_batch, ENCODED_INPUTS)
        return {
            name: _define_signature(inpaint_pixels if "image" in inputs else inpaint_files, inputs)
            for name, inputs in SIGNATURE_INPUTS.items()
            if name in names
        }

    def _inpaint_pixel_batch(self, inputs: Tensors) -> Tensors:
        inputs = self._validate_batch(inputs, "image")
        shape = tf.shape(inputs["image"], tf.int64)
        shape = require_image_size(shape, shape[1:3], "image", self._limits.max_image_pixels)
        images = self._require_pixel_count(inputs["image"], tf.reduce_prod(shape[:3]))

        def inpaint_images() -> tf.Tensor:
            masks, avoid = tf.cond(
                _needs_mask_rule(inputs),
                lambda: _map_batch(self._prepare_pixel_masks, inputs, (tf.bool, tf.bool)),
                lambda: tuple(tf.cast(inputs[name][..., 0], tf.bool) for name in MASK_INPUTS),
            )
            masks, avoid = (tf.ensure_shape(x, [None] * 3) for x in (masks, avoid))
            return self._pipeline(images, masks, avoid, inputs["seed"])

        output = tf.cond(tf.size(images) == 0, lambda: images, inpaint_images)
        return {"output": tf.ensure_shape(output, INPUT_SPECS["image"].shape)}

    def _prepare_pixel_masks(self, index: tf.Tensor, element: Tensors) -> tuple[tf.Tensor, ...]:
        labels = [format_label(name, index) for name in MASK_INPUTS]
        mask, avoid = (
            graph_masks.binarize_grayscale(tf.cast(element[name], tf.uint16), label)
            for name, label in zip(MASK_INPUTS, labels, strict=True)
        )
        return self._finalize_masks(element["image"], mask, avoid, element["dilate"], labels)

    def _inpaint_encoded_batch(self, inputs: Tensors) -> Tensors:
        def count_pixels(index: tf.Tensor, element: Tensors) -> tf.Tensor:
            label, max_pixels = format_label("image_bytes", index), self._limits.max_image_pixels
            size = graph_codecs.read_image_size(element["image_bytes"], label, max_pixels)
            size = graph_codecs.require_encodable_size(size, element["jpeg_quality"], label)
            return tf.reduce_prod(size)

        inputs = self._validate_batch(inputs, "image_bytes")
        pixel_count = tf.reduce_sum(_map_batch(count_pixels, inputs, tf.int64))
        inputs = {name: self._require_pixel_count(v, pixel_count) for name, v in inputs.items()}
        return {"output_bytes": _map_batch(self._inpaint_encoded_element, inputs, tf.string)}

    def _inpaint_encoded_element(self, index: tf.Tensor, element: Tensors) -> tf.Tensor:
        labels = {name: format_label(name, index) for name in ENCODED_INPUTS[:3]}

        def open_input(name: str) -> graph_codecs.EncodedImage:
            return graph_codecs.open_image(
                element[name], labels[name], self._limits.max_image_pixels
            )

        image = open_input("image_bytes")
        rgba = graph_codecs.apply_orientation(graph_codecs.decode_rgba(image), image.orientation)
        mask = graph_masks.binarize_file(open_input("mask_bytes"), self._allow_large_mask)
        avoid = tf.cond(
            element["avoid_bytes"] == b"",
            lambda: tf.constant([[False]]),
            lambda: graph_masks.binarize_file(open_input("avoid_bytes"), True),
        )
        mask_labels = labels["mask_bytes"], labels["avoid_bytes"]
        masks = self._finalize_masks(rgba, mask, avoid, element["dilate"], mask_labels)
        outputs = self._pipeline(*(tf.expand_dims(x, 0) for x in (rgba, *masks, element["seed"])))
        return graph_codecs.encode_image(tf.squeeze(outputs, 0), image, element["jpeg_quality"])

    def _finalize_masks(
        self,
        pixels: tf.Tensor,
        mask: tf.Tensor,
        avoid: tf.Tensor,
        radius: tf.Tensor,
        labels: Sequence[tf.Tensor],
    ) -> tuple[tf.Tensor, ...]:
        """Validates `mask` and `avoid`, whose errors start with `labels`, and dilates `mask`."""
        mask_label, avoid_label = labels
        size = tf.shape(pixels)[:2]
        mask = _require_size(mask, size, mask_label)
        avoid = _require_size(avoid, tf.where(tf.size(avoid) == 1, 1, size), avoid_label)
        final_mask = tf.cond(
            radius > 0, lambda: graph_masks.dilate_mask(mask, radius), lambda: mask
        )
        if not self._allow_large_mask:
            ops = graph_masks.create_ops(mask_label)
            final_mask = validate_mask_ratio(final_mask, graph_masks.LARGE_MASK_HINT, ops)
        return final_mask, avoid

    def _validate_batch(self, inputs: Tensors, image_name: str) -> Tensors:
        """Returns `inputs` once their batch sizes and option values are valid."""
        count, max_count = tf.shape(inputs[image_name])[0], self._limits.max_request_images
        message = f"A request must have <= {max_count} images (max_request_images), got "
        count = require_condition(count, count <= max_count, message, count, ".")
        for name, values in inputs.items():
            size = tf.shape(values)[0]
            message = f"{name} must have one element for each of the "
            count = require_condition(count, size == count, message, count, " images, got ", size)
        for name, maximum in OPTION_MAXIMUMS.items():
            if name in inputs:
                count = _require_range(count, inputs[name], name, maximum)
        with tf.control_dependencies([count]):
            return {name: tf.identity(values) for name, values in inputs.items()}

    def _require_pixel_count(self, value: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        limit = self._limits.max_request_pixels
        message = f"A request must have <= {limit:,} pixels in total (max_request_megapixels), got "
        return require_condition(value, count <= limit, message, count, ".")


def _needs_mask_rule(inputs: Tensors) -> tf.Tensor:
    """Returns false if no element can fail a check, and each mask is simply its nonzero pixels.

    Such a batch skips the loop over its elements, which would take longer than a GPU's inpainting.
    """
    size = tf.shape(inputs["image"])[1:3]
    conditions = [tf.reduce_all(inputs["dilate"] == 0)]
    for name in MASK_INPUTS:
        levels = tf.cast(inputs[name], tf.float32)
        maxima = tf.reduce_max(levels, [1, 2], keepdims=True)
        conditions.append(tf.reduce_max(levels * (maxima - levels)) == 0)
    mask_size, avoid_size = (tf.shape(inputs[name])[1:3] for name in MASK_INPUTS)
    ratios = tf.reduce_mean(tf.sign(tf.cast(inputs["mask"], tf.float32)), [1, 2])
    conditions += [
        tf.reduce_all(mask_size == size),
        tf.reduce_all(avoid_size == size) | tf.reduce_all(avoid_size == 1),
        tf.reduce_max(ratios) < MAX_MASK_RATIO,
    ]
    return ~tf.reduce_all(conditions)


def _require_size(mask: tf.Tensor, size: tf.Tensor, label: tf.Tensor) -> tf.Tensor:
    actual = tf.shape(mask)
    message = ": the height and width must be the image's ", size, ", got ", actual, "."
    return require_condition(mask, tf.reduce_all(actual == size), label, *message)


def _require_range(value: tf.Tensor, options: tf.Tensor, name: str, maximum: int) -> tf.Tensor:
    """Returns `value` once every element of `options` [batch] is from 0 to `maximum`."""
    options = tf.pad(options, [(0, 1)])  # argmax needs an element
    is_invalid = (options < 0) | (options > maximum)
    index = tf.argmax(tf.cast(is_invalid, tf.int32))
    message = format_label(name, index), f" must be from 0 to {maximum}, got ", options[index], "."
    return require_condition(value, ~is_invalid[index], *message)


def _map_batch(function: Callable[[tf.Tensor, Tensors], Any], inputs: Tensors, dtype: Any) -> Any:
    """Calls `function(index, element)` sequentially, so memory does not grow with the batch."""
    indices = tf.range(tf.shape(inputs["seed"])[0])
    return tf.map_fn(
        lambda arguments: function(*arguments),
        (indices, inputs),
        fn_output_signature=dtype,
        parallel_iterations=1,
    )


def _share_trace(
    function: Callable[[Tensors], Tensors], names: Sequence[str]
) -> Callable[[Tensors], Tensors]:
    """Traces `function` once for the inputs `names`. An omitted one is zero or empty."""
    specs = {name: INPUT_SPECS[name] for name in names}
    traced = tf.function(function, input_signature=[specs], autograph=False)
    return functools.partial(_call_with_defaults, traced, specs)


def _call_with_defaults(
    function: Callable[[Tensors], Tensors], specs: Mapping[str, tf.TensorSpec], inputs: Tensors
) -> Tensors:
    batch_size = tf.shape(next(iter(inputs.values())))[0]
    defaults = {
        name: tf.zeros([batch_size, *[1] * (spec.shape.rank - 1)], spec.dtype)
        for name, spec in specs.items()
        if name not in inputs
    }
    return function(inputs | defaults)


def _define_signature(function: Callable[[Tensors], Tensors], names: Sequence[str]) -> Any:
    def serve_request(*values: tf.Tensor) -> Tensors:
        return function(dict(zip(names, values, strict=True)))

    specs = [INPUT_SPECS[name] for name in names]
    return tf.function(serve_request, input_signature=specs, autograph=False)
