"""Properties of the summary statistics and the report, on random metrics."""

import numpy as np
import pytest

from inpaint_tf.evaluation.methods import Method
from inpaint_tf.evaluation.report import read_sample_metrics, write_report
from inpaint_tf.evaluation.scoring import SampleMetrics
from inpaint_tf.evaluation.summary import summarize_methods
from inpaint_tf.evaluation.tables import format_markdown_table

METRIC_KEYS = ("psnr", "result_detail", "truth_detail")


@pytest.fixture(params=range(3))
def samples(request):
    """Random metrics for six images, each with a sample in two groups."""
    rng = np.random.default_rng(request.param)
    return [
        SampleMetrics(index, f"{index}{group}", group, {k: rng.uniform(1, 9) for k in METRIC_KEYS})
        for index in range(6)
        for group in "ba"
    ]


def test_summarize_methods_with_constant_offset_has_zero_margin(samples):
    shifted_samples = [
        sample._replace(values=sample.values | {"psnr": sample.values["psnr"] + 2})
        for sample in samples
    ]
    _, summary = summarize_methods([samples, shifted_samples])
    assert list(summary) == ["a", "b", "all"]
    for group in summary.values():
        assert tuple(group.differences["psnr"]) == pytest.approx((2, 0))


def test_summarize_methods_with_repeated_samples_keeps_the_interval(samples):
    [expected], [actual] = summarize_methods([samples]), summarize_methods([samples * 3])
    assert actual["all"].sample_count == 36
    for key in ("psnr", "detail"):
        assert actual["all"].means[key] == pytest.approx(expected["all"].means[key])


def test_read_sample_metrics_after_write_report_returns_the_samples(samples, tmp_path):
    path, method = tmp_path / "report.json", Method("name", {}, predict=None)
    write_report(path, {}, [method], summarize_methods([samples]), [samples])
    assert read_sample_metrics(path) == [samples]


def test_format_markdown_table_escapes_pipes():
    assert format_markdown_table([["x"], ["a|b"]]) == "|    x |\n| ---- |\n| a\\|b |"
