"""The inpainting pipeline that `Inpainter` and the SavedModel's signatures share."""

import contextlib
import threading
from collections.abc import Callable, Sequence

import tensorflow as tf

from inpaint_core.hardware import Target
from inpaint_tf.pipeline.coarse_prediction import Generate
from inpaint_tf.pipeline.control_flow import disable_lowering, map_chunks, repeat_while
from inpaint_tf.pipeline.pixel_values import split_alpha
from inpaint_tf.pipeline.small_images import inpaint_small_images
from inpaint_tf.pipeline.window_inpainting import WindowInpainter
from inpaint_tf.pipeline.window_planning import WindowPlanner

type Branch = Callable[..., tf.Tensor]
type Tracer = Callable[[Branch, Sequence[tf.TensorSpec]], Branch]

GPU_CHUNK_PIXEL_COUNT = 32 * 256**2  # bounds the memory of a batch


def compute_chunk_size(target: Target, training_size: int) -> int:
    """Returns how many small images run together. A CPU is fastest on one, cropped to its hole."""
    return 1 if target == "cpu" else max(GPU_CHUNK_PIXEL_COUNT // training_size**2, 1)


def trace_branch(branch: Branch, specs: Sequence[tf.TensorSpec]) -> Branch:
    """Returns the graph of `branch` for the inputs `specs`."""
    return tf.function(branch, specs, autograph=False).get_concrete_function()


class InpaintingPipeline:
    """Inpaints a batch of images of any size.

    Called eagerly, it traces only the branches that its inputs take, each once for all sizes.

    Args:
        generate: The generator.
        training_size: The side length of the generator's training images.
        network_only: Whether to copy nothing from the image. Up to the training size, the result
            is then the generator's own.
        target: "cpu" confines the pipeline to the CPU, and "gpu" lets it use any device.
        tracer: Returns a branch's graph.
    """

    def __init__(
        self,
        generate: Generate,
        training_size: int,
        network_only: bool,
        target: Target,
        tracer: Tracer = trace_branch,
    ) -> None:
        self._chunk_size = compute_chunk_size(target, training_size)
        self._is_cpu_only = target == "cpu"
        specs = [tf.TensorSpec([None, None, None, channels]) for channels in (3, 1)]
        self._generate = tf.function(lambda *pair: generate(*pair), specs, autograph=False)
        self._training_size, self._network_only = training_size, network_only
        self._tracer, self._trace_lock = tracer, threading.Lock()
        self._traces: dict[tuple[object, ...], Branch] = {}

    def __call__(
        self, images: tf.Tensor, masks: tf.Tensor, avoid: tf.Tensor, seeds: tf.Tensor
    ) -> tf.Tensor:
        """Returns `images` with their masked pixels inpainted, alpha included.

        Args:
            images: uint8 or uint16 [batch, height, width, 3 or 4]: RGB, then any alpha. The batch
                is not empty.
            masks: Bool [batch, height, width], true in the hole.
            avoid: Bool [batch, height, width], or [batch, 1, 1]: the pixels not to copy.
            seeds: int32 [batch], each of which selects one of the possible results.
        """

        def inpaint_small_chunk(
            images: tf.Tensor, masks: tf.Tensor, avoid: tf.Tensor, seeds: tf.Tensor
        ) -> tf.Tensor:
            return self._call_traced(self._inpaint_small_images, images, masks, avoid, seeds[0])

        def inpaint_large_chunk(*chunk: tf.Tensor) -> tf.Tensor:
            return tf.expand_dims(self._inpaint_with_alpha(*(tf.squeeze(x, 0) for x in chunk)), 0)

        inputs = images, masks, avoid, seeds
        # A seed changes the size of the generator's input, so a chunk must share one.
        chunk_size = tf.where(tf.reduce_all(seeds == seeds[0]), self._chunk_size, 1)
        return tf.cond(
            tf.reduce_max(tf.shape(images)[1:3]) <= self._training_size,
            lambda: map_chunks(inpaint_small_chunk, inputs, chunk_size),
            lambda: map_chunks(inpaint_large_chunk, inputs, 1),
        )

    def _inpaint_with_alpha(
        self, image: tf.Tensor, mask: tf.Tensor, avoid: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        def inpaint_channels(image: tf.Tensor) -> tf.Tensor:
            return self._call_traced(self._inpaint_large_image, image, mask, avoid, seed)

        color, alpha = split_alpha(image)
        if alpha is None:
            return inpaint_channels(image)
        # An opaque image gets the same result with an alpha channel as without.
        opaque = tf.constant(image.dtype.max, image.dtype)
        return tf.cond(
            tf.reduce_all(mask | (alpha[..., 0] == opaque)),
            lambda: tf.concat([inpaint_channels(color), tf.fill(tf.shape(alpha), opaque)], -1),
            lambda: inpaint_channels(image),
        )

    def _call_traced(self, branch: Branch, pixels: tf.Tensor, *arguments: tf.Tensor) -> tf.Tensor:
        shape = [None] * (len(pixels.shape) - 1) + [pixels.shape[-1]]
        pixel_spec = tf.TensorSpec(shape, pixels.dtype)
        with self._trace_lock:
            if (key := (branch, pixel_spec)) not in self._traces:
                specs = [tf.TensorSpec([None] * len(x.shape), x.dtype) for x in arguments]
                with disable_lowering() if self._is_cpu_only else contextlib.nullcontext():
                    self._traces[key] = self._tracer(branch, [pixel_spec, *specs])
        with tf.device("CPU") if self._is_cpu_only else contextlib.nullcontext():
            return tf.ensure_shape(self._traces[key](pixels, *arguments), shape)

    def _inpaint_small_images(self, *inputs: tf.Tensor) -> tf.Tensor:
        return inpaint_small_images(
            self._generate, self._training_size, self._network_only, *inputs
        )

    def _inpaint_large_image(
        self, image: tf.Tensor, mask: tf.Tensor, avoid: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """Inpaints the windows in sequence, so that each continues the earlier ones."""
        planner, avoid = WindowPlanner(mask), tf.broadcast_to(avoid, tf.shape(mask))
        inpainter = WindowInpainter(
            self._generate, self._training_size, self._network_only, avoid, seed
        )

        def inpaint_next_window(state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
            image, pending_cells = state
            plan = planner.plan_window(pending_cells)
            return inpainter.inpaint_window(image, plan), pending_cells & ~plan.target_cells

        return repeat_while(
            lambda state: tf.reduce_any(state[1]),
            inpaint_next_window,
            (image, planner.masked_cells),
        )[0]
