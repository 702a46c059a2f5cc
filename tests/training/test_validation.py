"""The comparison of validation metrics."""

import pytest

from inpaint_core.training.validation import has_degraded, is_better


def test_is_better_prefers_lpips_over_psnr():
    assert is_better({"psnr": 20, "lpips": 0.1}, {"psnr": 30, "lpips": 0.2})
    assert not is_better({"psnr": 30, "lpips": 0.2}, {"psnr": 20, "lpips": 0.1})
    assert is_better({"psnr": 20, "lpips": 0.9}, {"psnr": 30})
    assert [is_better({"psnr": 25}, {"psnr": psnr}) for psnr in (20, 30)] == [True, False]


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"psnr": 28, "detail": 0.07}, True),  # blur raises the PSNR
        ({"psnr": 26, "detail": 0.36}, True),
        ({"psnr": 27, "detail": 0.34}, False),
        ({"psnr": 28, "detail": 0.36, "lpips": 0.11}, True),
        ({"psnr": 26, "detail": 0.60, "lpips": 0.09}, False),
    ],
)
def test_has_degraded_detects_blur_and_worse_metrics(metrics, expected):
    assert has_degraded(metrics, {"psnr": 27, "detail": 0.36, "lpips": 0.1}) == expected
