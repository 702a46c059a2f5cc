"""The JSON report of an evaluation. Its keys are a public format."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inpaint_core.storage.atomic import write_atomically
from inpaint_tf.evaluation.intervals import Estimate
from inpaint_tf.evaluation.methods import Method
from inpaint_tf.evaluation.scoring import SampleMetrics
from inpaint_tf.evaluation.summary import MethodSummary

DEFINITIONS = {
    "sizing": "the central square, scaled by area averaging (bicubic if it is enlarged); "
    "the whole image at its own size if image_size is null",
    "scores": "per image, on the 8-bit composite of the fill and the known pixels, then averaged",
    "margin": "the 95% interval over images is the mean, plus or minus this",
    "differences": "this method's score minus the first method's, paired by image",
    "l1_percent": "mean absolute error on RGB in [0, 1], times 100",
    "local_psnr": "on RGB, over the hole",
    "psnr": "on RGB, over the whole image",
    "ssim": "on BT.601 luma, Gaussian window of 11 with sigma 1.5",
    "ssim_uniform": "on RGB, uniform window of 51",
    "detail": "the sum of result_detail over the sum of truth_detail; each is the mean distance "
    "from a 3x3 box blur, in the hole eroded by 3 pixels",
    "lpips": "version 0.1 on VGG-16, over the whole image",
    "kid": "times 1000, on FID's features, leaving out each result's pairing with its own truth",
    "fid": "torchvision Inception-v3 (timm/inception_v3.tv_in1k), not the standard FID network; "
    "each row's results against the same images' truths",
    "milliseconds": "wall time for one image, after one batch of warm-up",
}


def write_report(
    path: Path,
    protocol: Mapping[str, Any],
    methods: Sequence[Method],
    summaries: Sequence[MethodSummary],
    metrics_by_method: Sequence[Sequence[SampleMetrics]],
) -> None:
    """Writes the report atomically.

    Args:
        path: The output file.
        protocol: The evaluation's settings, which are stored with `DEFINITIONS`.
        methods: The evaluated methods.
        summaries: One summary per method.
        metrics_by_method: Each method's per-sample metrics.
    """
    report = {
        "protocol": {**protocol, "definitions": DEFINITIONS},
        "methods": list(map(_serialize_method, methods, summaries, metrics_by_method, strict=True)),
    }
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(report, indent=2) + "\n")


def read_sample_metrics(path: Path) -> list[list[SampleMetrics]]:
    """Returns each method's per-sample metrics from the report at `path`, without features."""
    return [
        [
            SampleMetrics(entry.pop("position"), entry.pop("name"), entry.pop("row"), entry)
            for entry in method["images"]
        ]
        for method in json.loads(path.read_text())["methods"]
    ]


def _serialize_method(
    method: Method, summary: MethodSummary, samples: Sequence[SampleMetrics]
) -> dict[str, Any]:
    return {
        "name": method.name,
        **method.metadata,
        "results": {
            name: {"images": group.sample_count, **_serialize_estimates(group.means)}
            for name, group in summary.items()
        },
        "differences": {
            name: _serialize_estimates(group.differences)
            for name, group in summary.items()
            if group.differences
        },
        "images": [
            {"name": sample.name, "position": sample.image_index, "row": sample.group}
            | sample.values
            for sample in samples
        ],
    }


def _serialize_estimates(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {key: estimate._asdict() for key, estimate in estimates.items()}
