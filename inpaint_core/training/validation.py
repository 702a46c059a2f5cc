"""Metrics and images of a run in progress, on fixed validation images and masks."""

import functools
import itertools
import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from inpaint_core.backbones import vgg
from inpaint_core.data.datasets import ImageDataset
from inpaint_core.data.examples import create_rng, iterate_center_crops
from inpaint_core.losses.objective import SummaryRows
from inpaint_core.masks.generators import create_mask_generator
from inpaint_core.metrics import pixel_metrics
from inpaint_core.model import predict_uint8
from inpaint_core.tensor_ops import to_float
from inpaint_core.training.trainer import Trainer

SUMMARY_IMAGE_COUNT = 4
DETAIL_TOLERANCE, LPIPS_RELATIVE_TOLERANCE, PSNR_TOLERANCE = 0.05, 0.01, 0.1


class Validator:
    """Evaluates `trainer`'s inference generator on center crops of `dataset`, held in memory."""

    def __init__(self, dataset: ImageDataset, trainer: Trainer) -> None:
        data, max_count = trainer.config.data, trainer.config.loop.val_images
        generate_mask = create_mask_generator(data.masks)
        crops = itertools.islice(iterate_center_crops(dataset, data.image_size), max_count)
        self._images = np.stack([image for _, image in crops])
        rngs = (create_rng(data.seed, "validation", index) for index in range(len(self._images)))
        self._masks = np.stack([generate_mask(rng, data.image_size) for rng in rngs])
        self._objective = trainer.objective
        self._predict = tf.function(
            functools.partial(predict_uint8, trainer.inference_generator), autograph=False
        )
        recipe = trainer.config.recipe
        # LPIPS must not cause a download, so it is computed only if the losses have loaded VGG-16.
        self._has_lpips = recipe.needs_vgg and recipe.vgg_blocks == len(vgg.BLOCKS)
        self._compute_lpips = tf.function(self._run_lpips, autograph=False)

    def compute_metrics(self) -> dict[str, float]:
        """Scores the composited predictions.

        Returns:
            The mean "psnr" and "ssim", the mean "lpips" if VGG-16 is loaded, and "detail": the
            high-frequency amplitude in the holes, relative to the ground truth's.
        """
        rows = list(map(self._score_image, self._images, self._masks, strict=True))
        means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
        target_detail = means.pop("target_detail")
        return means | {"detail": means["detail"] / target_detail if target_detail else 0.0}

    def compute_baseline_psnr(self) -> float:
        """Returns the mean PSNR of filling each hole with the mean color of the known pixels."""
        pairs = zip(self._images, self._masks, strict=True)
        values = [pixel_metrics.compute_psnr(_fill_mean_color(*pair), pair[0]) for pair in pairs]
        return float(np.mean(values))

    def get_image_summaries(self) -> SummaryRows:
        """Returns the objective's image summaries for the first few images."""
        images = to_float(self._images[:SUMMARY_IMAGE_COUNT])
        masks = tf.cast(self._masks[:SUMMARY_IMAGE_COUNT, ..., None], tf.float32)
        return self._objective.get_image_summaries(images, masks)

    def _score_image(self, image: np.ndarray, mask: np.ndarray) -> dict[str, float]:
        result = self._predict(image[None], mask[None, ..., None])[0].numpy()
        metrics = {
            "psnr": pixel_metrics.compute_psnr(result, image),
            "ssim": pixel_metrics.compute_gaussian_ssim(result, image),
            "detail": pixel_metrics.compute_fine_detail(result, mask),
            "target_detail": pixel_metrics.compute_fine_detail(image, mask),
        }
        if self._has_lpips:
            metrics["lpips"] = float(self._compute_lpips(result[None], image[None]))
        return metrics

    def _run_lpips(self, results: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        terms = self._objective.image_losses(to_float(results), to_float(images), lpips=1.0)
        return terms["lpips"].value


def is_better(metrics: Mapping[str, float], other_metrics: Mapping[str, float]) -> bool:
    """Compares by LPIPS if `metrics` has it, and otherwise by PSNR. A missing value is worst."""
    if "lpips" in metrics:
        return metrics["lpips"] < other_metrics.get("lpips", math.inf)
    return metrics["psnr"] > other_metrics.get("psnr", 0)


def has_degraded(metrics: Mapping[str, float], initial_metrics: Mapping[str, float]) -> bool:
    """Returns whether `metrics` are worse or blurrier than `initial_metrics`, beyond noise."""
    if metrics["detail"] < min(initial_metrics["detail"], 1) - DETAIL_TOLERANCE:
        return True
    if "lpips" in metrics:
        return metrics["lpips"] > initial_metrics["lpips"] * (1 + LPIPS_RELATIVE_TOLERANCE)
    return metrics["psnr"] < initial_metrics["psnr"] - PSNR_TOLERANCE


def _fill_mean_color(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    color = image[~mask].sum(0) // max(np.count_nonzero(~mask), 1)
    return np.where(mask[..., None], color.astype(np.uint8), image)
