"""Aggregates per-sample metrics into means, confidence intervals and paired differences."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from inpaint_core.metrics import kid
from inpaint_core.metrics.frechet import compute_frechet_distance
from inpaint_tf.evaluation.intervals import Estimate, estimate_mean, linearize_ratio
from inpaint_tf.evaluation.scoring import SampleMetrics

POOLED_GROUP = "all"
KID_SCALE = 1000


class GroupSummary(NamedTuple):
    """One method's statistics on one group of samples.

    Attributes:
        sample_count: The number of samples in the group.
        means: The estimate of each metric, by key.
        differences: This method minus the baseline, paired by image. Empty for the baseline.
    """

    sample_count: int
    means: dict[str, Estimate]
    differences: dict[str, Estimate]


type MethodSummary = dict[str, GroupSummary]  # by group name


class _Observations(NamedTuple):
    image_indices: np.ndarray  # [sample_count]
    values: dict[str, np.ndarray]  # [sample_count] by key, with the metric as their mean
    fid: float | None


def summarize_methods(
    metrics_by_method: Sequence[Sequence[SampleMetrics]], distribution_metrics: Collection[str] = ()
) -> list[MethodSummary]:
    """Summarizes each method, and compares it with the first, which is the baseline.

    Args:
        metrics_by_method: Each method's metrics on the same samples, in the same order.
        distribution_metrics: Any of "fid" and "kid". They require the samples' `features`.

    Returns:
        One summary per method. If there are several groups, the last one is `POOLED_GROUP`.
    """
    baseline, *others = (
        _group_observations(metrics, distribution_metrics) for metrics in metrics_by_method
    )
    return [
        {group: _summarize_group(baseline[group], None) for group in baseline},
        *(
            {group: _summarize_group(other[group], baseline[group]) for group in baseline}
            for other in others
        ),
    ]


def _group_observations(
    samples: Sequence[SampleMetrics], distribution_metrics: Collection[str]
) -> dict[str, _Observations]:
    samples_by_group = {
        group: [sample for sample in samples if sample.group == group]
        for group in sorted({sample.group for sample in samples})
    }
    groups = {
        group: _collect_observations(group_samples, distribution_metrics)
        for group, group_samples in samples_by_group.items()
    }
    if len(groups) == 1:
        return groups
    # The pooled samples repeat ground truths, so FID and KID are averaged over the groups instead.
    pooled = _collect_observations(sorted(samples, key=lambda sample: sample.group), ())
    if all("kid" in group.values for group in groups.values()):
        pooled.values["kid"] = np.concatenate([group.values["kid"] for group in groups.values()])
    fids = [group.fid for group in groups.values() if group.fid is not None]
    return groups | {POOLED_GROUP: pooled._replace(fid=sum(fids) / len(fids) if fids else None)}


def _collect_observations(
    samples: Sequence[SampleMetrics], distribution_metrics: Collection[str]
) -> _Observations:
    values = {
        key: np.array([sample.values[key] for sample in samples]) for key in samples[0].values
    }
    predicted_detail, ground_truth_detail = values.pop("result_detail"), values.pop("truth_detail")
    if ground_truth_detail.any():
        values["detail"] = linearize_ratio(predicted_detail, ground_truth_detail)
    fid = None
    if distribution_metrics and len(samples) >= kid.MIN_SAMPLE_COUNT:
        real, fake = np.array([sample.features for sample in samples]).swapaxes(0, 1)
        if "kid" in distribution_metrics:
            values["kid"] = KID_SCALE * kid.compute_kid_pseudovalues(real, fake)
        if "fid" in distribution_metrics:
            fid = compute_frechet_distance(real, fake)
    return _Observations(np.array([sample.image_index for sample in samples]), values, fid)


def _summarize_group(observations: _Observations, baseline: _Observations | None) -> GroupSummary:
    _, cluster_indices, cluster_sizes = np.unique(
        observations.image_indices, return_inverse=True, return_counts=True
    )

    def estimate_over_images(values: np.ndarray) -> Estimate:
        """Samples of the same image are correlated, so their mean is one observation."""
        return estimate_mean(np.bincount(cluster_indices, values) / cluster_sizes)

    means = {key: estimate_over_images(values) for key, values in observations.values.items()}
    differences = {
        key: estimate_over_images(observations.values[key] - baseline_values)
        for key, baseline_values in (baseline.values if baseline else {}).items()
        if key in observations.values and key != "hole_percent"
    }
    if observations.fid is not None:
        means["fid"] = Estimate(observations.fid)
        if baseline and baseline.fid is not None:
            differences["fid"] = Estimate(observations.fid - baseline.fid)
    return GroupSummary(len(observations.image_indices), means, differences)
