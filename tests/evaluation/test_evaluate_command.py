"""`inpaint-evaluate`, run in this process."""

import hashlib
import json

import numpy as np
import pytest
import scipy.stats
from PIL import Image

from inpaint_tf.evaluation.comparison_grid import CELL_SPACING, MIN_CELL_SIZE
from inpaint_tf.evaluation.labels import abbreviate_names
from inpaint_tf.model_loading import BUNDLED_DIRECTORY
from tests.helpers import FIXTURE_DIRECTORY, SAMPLE_DIRECTORY, run_command

TINY_MODEL = FIXTURE_DIRECTORY / "format_1/weights.npz"  # trained at 32 px
OPENCV_FLAGS = {"model": "ns", "data": SAMPLE_DIRECTORY, "max_images": 1, "image_size": 64}


@pytest.fixture
def run_evaluation(tmp_path):
    """A function that evaluates models, and returns the report's `methods`."""

    def evaluate_models(*models, **flag_values):
        report_path = tmp_path / "report.json"
        defaults = {"data": SAMPLE_DIRECTORY, "image_size": 64, "max_images": 5, "fid": False}
        model_flags = [f"--model={model}" for model in models]
        error = run_command("evaluate", *model_flags, **defaults | flag_values, report=report_path)
        assert error is None
        report = json.loads(report_path.read_text())
        report_path.unlink()
        assert report["protocol"]["seed"] == flag_values.get("seed", 0)
        return report["methods"]

    return evaluate_models


def get_sample_values(method, key="psnr"):
    return [sample[key] for sample in method["images"]]


@pytest.mark.slow
def test_evaluate_metrics_depend_on_seed_but_not_batch_size(run_evaluation):
    [method] = run_evaluation(masks="square")
    group = method["results"]["square"]
    assert group["psnr"]["mean"] - group["local_psnr"]["mean"] == pytest.approx(10 * np.log10(4))
    expected = pytest.approx(get_sample_values(method), abs=1e-3)
    assert get_sample_values(*run_evaluation(masks="square", batch_size=3)) == expected
    assert get_sample_values(*run_evaluation(masks="square", seed=1)) != expected
    digest = hashlib.sha256((BUNDLED_DIRECTORY / "pepsi.npz").read_bytes()).hexdigest()
    assert (method["architecture"], method["sha256"]) == ("pepsi", digest)


@pytest.mark.slow
def test_evaluate_with_several_methods_pairs_them_by_image(run_evaluation, tmp_path, capsys):
    run_directory, grid_path = FIXTURE_DIRECTORY / "format_1/run", tmp_path / "grid.png"
    baseline, model, repeated_baseline = run_evaluation(
        "ns", run_directory, "ns", masks="objects", lpips=True, sheet=grid_path
    )
    assert (model["kind"], model["step"]) == ("bare network", 300)
    for key in ("psnr", "lpips"):
        t_test = scipy.stats.ttest_rel(
            get_sample_values(model, key), get_sample_values(baseline, key)
        )
        mean, margin = model["differences"]["objects"][key].values()
        assert (mean - margin, mean + margin) == pytest.approx(t_test.confidence_interval(), 1e-3)
        difference = repeated_baseline["differences"]["objects"][key]
        assert difference == pytest.approx({"mean": 0, "margin": 0})
    detail_sums = [sum(get_sample_values(baseline, k)) for k in ("result_detail", "truth_detail")]
    detail_ratio = baseline["results"]["objects"]["detail"]["mean"]
    assert detail_ratio == pytest.approx(detail_sums[0] / detail_sums[1])

    lines = capsys.readouterr().out.splitlines()
    rows = [line for line in lines if line.startswith("|")]
    kinds = [row.split("|")[5].strip() for row in rows[2:]]
    assert kinds == ["OpenCV", "bare network", "difference", "OpenCV", "difference"]
    [label], legend = abbreviate_names([str(run_directory)])
    assert rows[3].split("|")[4].strip() == label and set(legend) <= set(lines)
    assert model["name"] == str(run_directory)

    last_row = np.asarray(Image.open(grid_path))[-MIN_CELL_SIZE:]
    _, baseline_cell, model_cell, repeated_cell, _ = (
        last_row[:, left : left + MIN_CELL_SIZE]
        for left in range(0, last_row.shape[1], MIN_CELL_SIZE + CELL_SPACING)
    )
    assert (baseline_cell == repeated_cell).all() and (baseline_cell != model_cell).any()


@pytest.mark.slow
def test_evaluate_runs_pipeline_only_with_whole_fill(run_evaluation):
    flag_values = {"masks": "square", "max_images": 2, "image_size": 160}
    [network] = run_evaluation(TINY_MODEL, **flag_values)
    [pipeline] = run_evaluation(TINY_MODEL, **flag_values, whole_fill=True)
    assert (network["kind"], pipeline["kind"]) == ("bare network", "whole fill")
    assert get_sample_values(network) != pytest.approx(get_sample_values(pipeline), abs=1e-3)


def test_evaluate_by_ratio_groups_samples_by_ratio_bin(run_evaluation):
    [method] = run_evaluation("telea", masks="by_ratio")
    groups = method["results"]
    assert list(groups) == ["10-20%", "20-30%", "30-40%", "40-50%", "all"]
    assert [group["images"] for group in groups.values()] == [5, 5, 5, 5, 20]
    assert [group["hole_percent"]["mean"] // 10 for group in groups.values()][:4] == [1, 2, 3, 4]
    image_means = np.reshape(get_sample_values(method), (5, 4)).mean(1)  # 5 observations, not 20
    expected_margin = scipy.stats.sem(image_means) * scipy.stats.t.ppf(0.975, 4)
    assert groups["all"]["psnr"]["margin"] == pytest.approx(expected_margin, 1e-3)


@pytest.mark.slow
def test_evaluate_with_mask_directory_reports_fid_and_kid(run_evaluation, tmp_path, capsys):
    (tmp_path / "masks").mkdir()
    Image.fromarray(np.tri(128, k=-24, dtype=bool)).save(tmp_path / "masks/corner.png")
    [method] = run_evaluation("ns", masks=tmp_path / "masks", fid=True)
    assert method["results"]["30-40%"]["fid"]["mean"] > 1
    assert method["results"]["30-40%"]["kid"]["margin"] > 0
    assert "inception_v3.tv_in1k" in capsys.readouterr().out


@pytest.mark.slow
def test_evaluate_saved_results_of_inpaint_match_whole_fill(run_evaluation, tmp_path):
    run_evaluation("ns", save_inputs=tmp_path, max_images=1)
    inputs = {"image": tmp_path / "images", "mask": tmp_path / "masks"}
    assert run_command("inpaint", **inputs, output=tmp_path / "results") is None
    model, saved_results = run_evaluation(
        "pepsi", results=tmp_path / "results", max_images=1, whole_fill=True
    )
    assert get_sample_values(saved_results) == pytest.approx(get_sample_values(model), abs=0.01)
    assert saved_results["results"]["free_form"]["psnr"]["margin"] is None
    assert "milliseconds" not in saved_results["results"]["free_form"]


def test_evaluate_saved_results_for_other_inputs_are_rejected(tmp_path):
    assert run_command("evaluate", **OPENCV_FLAGS, save_inputs=tmp_path) is None
    flag_values = OPENCV_FLAGS | {"results": tmp_path / "images"}
    assert run_command("evaluate", **flag_values) is None
    assert "no result named" in run_command("evaluate", **flag_values, seed=1)
    [result_path] = (tmp_path / "images").iterdir()
    Image.new("RGB", (48, 32)).save(result_path)
    assert "64x64 pixels like its input, got 48x32" in run_command("evaluate", **flag_values)


@pytest.mark.parametrize("flag_name", ["report", "sheet", "save_inputs"])
def test_evaluate_replaces_existing_output_only_with_overwrite(flag_name, tmp_path):
    flag_values = OPENCV_FLAGS | {flag_name: tmp_path / "output.png"}
    assert run_command("evaluate", **flag_values) is None
    paths = [path for path in tmp_path.rglob("*") if path.is_file()]
    for path in paths:
        path.write_bytes(b"existing")
    assert "--overwrite" in run_command("evaluate", **flag_values)
    assert {path.read_bytes() for path in paths} == {b"existing"}
    assert run_command("evaluate", **flag_values, overwrite=True) is None
    assert b"existing" not in {path.read_bytes() for path in paths}


@pytest.mark.slow
def test_bundled_weights_exceed_opencv_psnr(run_evaluation):
    methods = run_evaluation(
        "telea", "ns", "pepsi", "structure", masks="by_ratio", max_images=8, image_size=256
    )
    telea_psnr, ns_psnr, *model_psnrs = (m["results"]["all"]["psnr"]["mean"] for m in methods)
    assert min(model_psnrs) > max(telea_psnr, ns_psnr) + 0.5
