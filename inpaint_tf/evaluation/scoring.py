"""Runs several methods on the same samples, and computes each prediction's metrics."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inpaint_core.metrics import pixel_metrics
from inpaint_tf.evaluation.methods import Method, Prediction
from inpaint_tf.evaluation.samples import EvaluationSample
from inpaint_tf.evaluation.tiling import iterate_tiles


class SampleMetrics(NamedTuple):
    """One method's metrics on one sample.

    Attributes:
        image_index: The image's index in the dataset.
        name: The sample's name.
        group: The sample's table row.
        values: The metrics, by their keys in the JSON report.
        features: The Inception features of the ground truth and the prediction, if computed.
    """

    image_index: int
    name: str
    group: str
    values: dict[str, float]
    features: tuple[np.ndarray, np.ndarray] | None = None


def predict_samples(
    samples: Iterable[EvaluationSample], methods: Sequence[Method], batch_size: int = 1
) -> Iterator[tuple[EvaluationSample, Sequence[Prediction]]]:
    """Runs every method on every sample.

    Args:
        samples: The inputs, which are consumed one batch at a time.
        methods: The methods to run.
        batch_size: The maximum number of samples per call of a method. They have equal shapes.

    Yields:
        Each sample with its predictions, in the order of `methods`.
    """
    for _, equal_size_samples in itertools.groupby(samples, lambda sample: sample.mask.shape):
        for batch in itertools.batched(equal_size_samples, batch_size, strict=False):
            predictions_by_sample = zip(*(method.predict(batch) for method in methods), strict=True)
            yield from zip(batch, predictions_by_sample, strict=True)


@dataclasses.dataclass
class SampleScorer:
    """Computes the pixel metrics, and optionally LPIPS and the features for FID and KID.

    Attributes:
        lpips: Maps several predictions and one ground truth to distances.
        inception: Maps a batch of uint8 images to features.
    """

    lpips: Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray] | None = None
    inception: Callable[[np.ndarray], np.ndarray] | None = None
    # An image's samples are consecutive, so one (image index, features) entry is enough.
    _ground_truth_cache: tuple[int, np.ndarray] | None = None

    def __call__(
        self, sample: EvaluationSample, predictions: Sequence[Prediction]
    ) -> list[SampleMetrics]:
        """Returns the metrics of each of `predictions` for `sample`, in order."""
        metrics = [
            SampleMetrics(
                sample.image_index,
                sample.name,
                sample.group,
                _compute_pixel_metrics(sample, prediction),
                self._extract_features(sample, prediction),
            )
            for prediction in predictions
        ]
        if self.lpips:
            images = [prediction.image for prediction in predictions]
            distances = self.lpips(images, sample.ground_truth)
            for method_metrics, distance in zip(metrics, distances, strict=True):
                method_metrics.values["lpips"] = float(distance)
        return metrics

    def _extract_features(
        self, sample: EvaluationSample, prediction: Prediction
    ) -> tuple[np.ndarray, np.ndarray] | None:
        if not self.inception:
            return None
        if not self._ground_truth_cache or self._ground_truth_cache[0] != sample.image_index:
            features = self.inception(sample.ground_truth[None])[0]
            self._ground_truth_cache = sample.image_index, features
        return self._ground_truth_cache[1], self.inception(prediction.image[None])[0]


def _compute_pixel_metrics(sample: EvaluationSample, prediction: Prediction) -> dict[str, float]:
    image, ground_truth, mask = prediction.image, sample.ground_truth, sample.mask
    values = {
        "hole_percent": 100 * float(mask.mean()),
        "l1_percent": pixel_metrics.compute_l1_percent(image, ground_truth),
        "local_psnr": pixel_metrics.compute_psnr(image, ground_truth, mask),
        "psnr": pixel_metrics.compute_psnr(image, ground_truth),
        "ssim": _compute_tiled_ssim(
            pixel_metrics.compute_gaussian_ssim,
            pixel_metrics.GAUSSIAN_WINDOW_SIZE,
            image,
            ground_truth,
        ),
        "ssim_uniform": _compute_tiled_ssim(
            pixel_metrics.compute_uniform_ssim,
            pixel_metrics.UNIFORM_WINDOW_SIZE,
            image,
            ground_truth,
        ),
        "result_detail": _compute_tiled_detail(image, mask),
        "truth_detail": _compute_tiled_detail(ground_truth, mask),
    }
    if prediction.milliseconds is not None:
        values["milliseconds"] = prediction.milliseconds
    return values


def _compute_tiled_ssim(
    compute_ssim: Callable[[np.ndarray, np.ndarray], float],
    window_size: int,
    image: np.ndarray,
    ground_truth: np.ndarray,
) -> float:
    """Weights each tile by its number of windows, which are those centered in its core."""
    margin = (min(window_size, *image.shape[:2]) - 1) // 2
    values, window_counts = [], []
    for region, _ in iterate_tiles(image.shape, margin):
        row_count, column_count = (length - 2 * margin for length in image[region].shape[:2])
        if row_count > 0 and column_count > 0:
            values.append(compute_ssim(image[region], ground_truth[region]))
            window_counts.append(row_count * column_count)
    return float(np.average(values, weights=window_counts))


def _compute_tiled_detail(image: np.ndarray, mask: np.ndarray) -> float:
    total, count = 0.0, 0
    for region, core in iterate_tiles(mask.shape, pixel_metrics.DETAIL_EROSION_RADIUS):
        if mask[region].any():
            detail_map, interior = pixel_metrics.compute_detail_map(image[region], mask[region])
            values = detail_map[core][interior[core]]
            total, count = total + float(values.sum(dtype=np.float64)), count + values.size
    return total / max(count, 1)
