"""The stages that inpaint one window: the generator, patch synthesis, then warps."""

import dataclasses

import tensorflow as tf

from inpaint_core.bounding_box import BoundingBox
from inpaint_tf.pipeline.coarse_prediction import CoarsePrediction, Generate, predict_coarse_image
from inpaint_tf.pipeline.color_bleed import erase_bleed
from inpaint_tf.pipeline.color_bounds import ColorBounds
from inpaint_tf.pipeline.compositing import composite_window
from inpaint_tf.pipeline.indexing import compute_area, count_pixels
from inpaint_tf.pipeline.patches.detail_upsampling import DetailUpsampler
from inpaint_tf.pipeline.patches.synthesis import Synthesis, synthesize_patches
from inpaint_tf.pipeline.patches.thin_holes import estimate_thin_holes
from inpaint_tf.pipeline.pixel_values import to_weights
from inpaint_tf.pipeline.resampling import divide_size, resize_bilinear
from inpaint_tf.pipeline.warps.rendering import WarpRenderer
from inpaint_tf.pipeline.warps.search import FIT_INRADIUS, find_warp_field
from inpaint_tf.pipeline.window_image import WindowImage
from inpaint_tf.pipeline.window_planning import Window, WindowPlan

# Margins around the target, in inradii. A line or lattice may match only far from the hole.
PATCH_CONTEXT, WARP_CONTEXT = 2.5, 5.5
MIN_CONTEXT = 32.0  # pixels
# A window is downsampled until its target and its whole area are within these pixel counts.
MAX_TARGET_AREA, MAX_WINDOW_AREA = 80_000.0, 500_000.0
MAX_DENSE_TARGET_AREA = 30_000.0  # scattered pixels need several times as many patches
MIN_SAMPLES_PER_SIDE = 3  # of each pixel that the warp search sees
MIN_WARP_INRADIUS = 14.0  # pixels. Patches alone span a smaller hole
MIN_BOUNDS_CELL_SIZE = 16  # pixels


@dataclasses.dataclass(frozen=True)
class WindowInpainter:
    """Inpaints the windows of one image. The attributes are `InpaintingPipeline`'s arguments."""

    generate: Generate
    training_size: int
    network_only: bool
    avoid: tf.Tensor  # bool, of the image's size
    seed: tf.Tensor

    def inpaint_window(self, image: tf.Tensor, plan: WindowPlan) -> tf.Tensor:
        """Returns `image` with the plan's target inpainted."""
        window = plan.crop_window(tf.maximum(PATCH_CONTEXT * plan.inradius, MIN_CONTEXT))
        pixels, avoid = window.box.crop_image(image), window.box.crop_image(self.avoid)
        cell_size = tf.maximum(tf.cast(plan.inradius, tf.int32), MIN_BOUNDS_CELL_SIZE)
        bounds = ColorBounds.from_boundary(
            pixels, window.target, window.unknown, window.box.start, cell_size
        )
        area_ratio = count_pixels(window.target) / tf.where(
            plan.is_dense, MAX_DENSE_TARGET_AREA, MAX_TARGET_AREA
        )
        masks = [window.unknown, window.target, avoid]
        size = _compute_working_size(window, tf.sqrt(area_ratio))
        working = WindowImage.from_pixels(pixels, masks[0], masks, plan.inradius, size)
        guide, line_mask = self._predict_guide(working, window.is_thin)
        if self.network_only:
            synthesis = Synthesis.from_image(guide.image)
        else:
            synthesis = self._synthesize_window(guide, window.is_thin)
        upsampler = DetailUpsampler(pixels, working.image, synthesis)
        image = composite_window(image, window, pixels, upsampler.sample_values, bounds)
        if self.network_only:
            return image
        return tf.cond(
            (plan.inradius > MIN_WARP_INRADIUS) & ~plan.is_dense,
            lambda: self._apply_warps(image, plan, bounds, line_mask, window.box),
            lambda: image,
        )

    def _predict_guide(self, working: WindowImage, is_thin: tf.Tensor) -> CoarsePrediction:
        def predict(window: WindowImage) -> CoarsePrediction:
            return predict_coarse_image(
                self.generate, self.training_size, window, self.seed, not self.network_only
            )

        if self.network_only:
            return predict(tf.cond(is_thin, lambda: working, lambda: erase_bleed(working)))
        unchanged = CoarsePrediction(working, tf.zeros([1, 1], tf.bool))
        return tf.cond(is_thin, lambda: unchanged, lambda: predict(erase_bleed(working)))

    def _synthesize_window(self, guide: WindowImage, is_thin: tf.Tensor) -> Synthesis:
        synthesis, residual = synthesize_patches(guide, self.seed)
        image = tf.cond(
            is_thin,
            lambda: estimate_thin_holes(guide, synthesis.image, residual),
            lambda: synthesis.image,
        )
        return synthesis._replace(image=image)

    def _apply_warps(
        self,
        image: tf.Tensor,
        plan: WindowPlan,
        bounds: ColorBounds,
        line_mask: tf.Tensor,
        line_box: BoundingBox,
    ) -> tf.Tensor:
        """Replaces the parts of the inpainted target that a warp explains better.

        `line_mask` spans `line_box`, and marks the edges that a warp must keep.
        """
        window = plan.crop_window(WARP_CONTEXT * plan.inradius)
        pixels, avoid = window.box.crop_image(image), window.box.crop_image(self.avoid)
        size = _compute_working_size(window, plan.inradius / FIT_INRADIUS)
        # The search may miss a thin mask between these samples, since the renderer checks them all.
        stride = tf.maximum(tf.reduce_min(window.box.size // size) // MIN_SAMPLES_PER_SIDE, 1)
        rows, columns = (tf.range(stride // 2, n, stride) for n in tf.unstack(window.box.size))
        samples, unknown, target, avoided = (
            tf.gather(tf.gather(tensor, rows), columns, axis=1)
            for tensor in (pixels, window.unknown, window.target, avoid)
        )
        inradius, masks = plan.inradius / tf.cast(stride, tf.float32), [unknown, target, avoided]
        guide = WindowImage.from_pixels(samples, unknown & ~target, masks, inradius, size)
        lines = _resample_crop(to_weights(line_mask), line_box.to_relative(window.box), size)
        renderer = WarpRenderer(
            find_warp_field(guide, lines, self.seed), pixels, window.unknown | avoid
        )
        return composite_window(image, window, pixels, renderer.sample_values, bounds)


def _resample_crop(crop: tf.Tensor, box: BoundingBox, size: tf.Tensor) -> tf.Tensor:
    """Returns the image of `box` at a `size`, given its `crop` at any scale and zeros elsewhere."""
    start, stop = (
        tf.cast(tf.round(x / box.image_size * tf.cast(size, tf.float64)), tf.int32) for x in box[:2]
    )
    start = tf.clip_by_value(start, 0, size - 1)
    box = BoundingBox(start, tf.clip_by_value(stop, start + 1, size), size)
    return box.pad_to_image(resize_bilinear(crop, box.size))


def _compute_working_size(window: Window, min_factor: tf.Tensor) -> tf.Tensor:
    factor = tf.maximum(min_factor, tf.sqrt(compute_area(window.box.size) / MAX_WINDOW_AREA))
    return divide_size(window.box.size, tf.maximum(factor, 1.0))
