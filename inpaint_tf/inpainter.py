"""`Inpainter`: inpaints arrays and PIL images of any size."""

import os
from typing import Any

import cv2
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from PIL import Image

from inpaint_core.errors import UserError
from inpaint_core.hardware import KernelConfig, get_local_target
from inpaint_core.image_io import decoding
from inpaint_core.masks.preprocessing import MAX_CHANNEL_COUNT, finalize_mask, prepare_mask
from inpaint_core.model import Generator
from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.graph_cache import GraphCache
from inpaint_tf.inpaint_options import InpaintOptions
from inpaint_tf.model_loading import StoredModel
from inpaint_tf.pipeline.pipeline import InpaintingPipeline

EMPTY_AVOID_MASK = np.zeros((1, 1), bool)  # the pipeline broadcasts it

ImageLike = npt.ArrayLike | Image.Image


class Inpainter:
    """Inpaints images. One instance handles every image size, and is thread-safe.

    Args:
        generator: The network. Its weights must not change afterward.
        training_size: The side length of the images that `generator` was trained on.
        network_only: Whether to use only the network's prediction, and copy no patches.
    """

    def __init__(
        self, generator: Generator, training_size: int, network_only: bool = False
    ) -> None:
        self.training_size = training_size
        target = get_local_target()
        self._pipeline = InpaintingPipeline(generator, training_size, network_only, target)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        network_only: bool = False,
        precision: str = "float32",
    ) -> Inpainter:
        """Loads a trained model.

        Args:
            model: "pepsi" or "structure" (bundled), a run directory, a weights file, an export
                directory or "hf:OWNER/REPO".
            network_only: Whether to use only the network's prediction, and copy no patches.
            precision: "float32", or "bfloat16", which is faster on processors that support it.
        """
        stored_model = StoredModel.read(model)
        kernels, size = KernelConfig(get_local_target(), precision), stored_model.config.image_size
        cache = GraphCache(stored_model, kernels, options=network_only)
        inpainter = cls.__new__(cls)  # `__init__` needs a generator, which takes a second to build
        inpainter.training_size = size
        inpainter._pipeline = InpaintingPipeline(
            cache.generate, size, network_only, kernels.target, cache.load_function
        )
        return inpainter

    def __call__(
        self,
        image: ImageLike,
        mask: ImageLike,
        *,
        dilate: float = 0,
        seed: int = 0,
        avoid: ImageLike | None = None,
        invert_mask: bool = False,
        allow_large_mask: bool = False,
    ) -> Any:
        """Inpaints the masked region of an image or a batch, in color and in alpha.

        Args:
            image: uint8 or uint16 (H, W), (H, W, C) or (B, H, W, C), where the channels are gray
                or RGB, then optionally alpha. Or a PIL image, whose EXIF orientation is applied.
            mask: White in the hole. (H, W) or (H, W, C), or N of them as (N, H, W), (N, H, W, C)
                or (N, 1, H, W), where N is 1 or B. A mask of another size with the image's aspect
                ratio is resized.
            dilate: The radius by which to dilate the mask, in pixels.
            seed: Selects one of the possible results.
            avoid: A mask, shaped like `mask`, of regions not to copy from.
            invert_mask: Whether black or transparent is the hole.
            allow_large_mask: Whether to accept a mask that covers over 75% of the image after
                dilation, or that looks inverted.

        Returns:
            A new array with the shape and dtype of `image`, or a PIL image for a PIL image.

        Raises:
            UserError: If an argument is invalid.
        """
        options = InpaintOptions(
            dilate=dilate, seed=seed, invert_mask=invert_mask, allow_large_mask=allow_large_mask
        )
        pixels = _convert_to_array(image)
        _validate_image(pixels)
        images = pixels if pixels.ndim == 4 else np.atleast_3d(pixels)[None]
        masks = [
            finalize_mask(prepared_mask, options.dilate, allow_large_mask)
            for prepared_mask in _prepare_masks(
                "mask", mask, images, invert_mask=invert_mask, allow_large_mask=allow_large_mask
            )
        ]
        avoid_masks = [EMPTY_AVOID_MASK]
        if avoid is not None:
            avoid_masks = _prepare_masks("avoid", avoid, images, allow_large_mask=True)

        outputs = self._run_pipeline(images, masks, avoid_masks, options.seed).reshape(pixels.shape)
        return _convert_to_pil(outputs, image) if isinstance(image, Image.Image) else outputs

    def _run_pipeline(
        self, images: np.ndarray, masks: list[np.ndarray], avoid: list[np.ndarray], seed: int
    ) -> np.ndarray:
        batch_size, *_, channel_count = images.shape
        if not batch_size:
            return images.copy()
        is_gray = channel_count < 3
        inputs = (
            images[..., [0, 0, *range(channel_count)]] if is_gray else images,
            *(np.stack(arrays * (batch_size // len(arrays))) for arrays in (masks, avoid)),
            np.full(batch_size, seed, np.int32),
        )
        outputs = self._pipeline(*map(tf.constant, inputs)).numpy()
        if is_gray:
            gray = np.stack([cv2.cvtColor(x[..., :3], cv2.COLOR_RGB2GRAY) for x in outputs])
            return np.concat([gray[..., None], outputs[..., 3:]], -1)
        return outputs


def _convert_to_array(image: ImageLike) -> np.ndarray:
    return decoding.convert_to_array(image) if isinstance(image, Image.Image) else np.asarray(image)


def _convert_to_pil(pixels: np.ndarray, original: Image.Image) -> Image.Image:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    is_converted_to_srgb = original.mode in ("CMYK", "LAB")
    if "icc_profile" in original.info and not is_converted_to_srgb:
        image.info["icc_profile"] = original.info["icc_profile"]
    return image


def _validate_image(image: np.ndarray) -> None:
    if image.dtype not in (np.uint8, np.uint16):
        raise UserError(f"`image` must be uint8 or uint16, got {image.dtype}.")
    *_, height, width, channel_count = np.atleast_3d(image).shape
    is_empty = 0 in (height, width, channel_count)
    if image.ndim not in (2, 3, 4) or channel_count > MAX_CHANNEL_COUNT or is_empty:
        raise UserError(
            "`image` must have shape (H, W), (H, W, C) or (B, H, W, C) with 1 to "
            f"{MAX_CHANNEL_COUNT} channels, got {image.shape}."
        )
    decoding.validate_image_size(height, width, "The image")


def _prepare_masks(
    name: str, mask: ImageLike, images: np.ndarray, **options: bool
) -> list[np.ndarray]:
    """Returns one bool (H, W) mask for all of `images` (B, H, W, C), or one for each."""
    array = _convert_to_array(mask)
    batch_size, height, width = images.shape[:3]
    has_valid_batch_axis = array.ndim > 2 and len(array) in (1, batch_size)
    is_last_axis_width = array.ndim > 2 and (
        array.shape[-1] > MAX_CHANNEL_COUNT
        or (has_valid_batch_axis and array.shape[-2:] == (height, width))
    )
    if array.ndim < 4 and not is_last_axis_width:
        masks = array[None]
    elif has_valid_batch_axis:
        is_channels_first = array.ndim == 4 and is_last_axis_width and array.shape[1] == 1
        masks = array[:, 0] if is_channels_first else array
    else:
        raise UserError(
            f"`{name}` must hold one mask, or one for each of the {batch_size} images, got shape "
            f"{array.shape}."
        )
    return [prepare_mask(single_mask, height, width, **options) for single_mask in masks]
