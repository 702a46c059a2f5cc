"""`python -m benchmarks.ablations`, run as a subprocess."""

import json
import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT, SAMPLE_DIRECTORY, format_flags

pytestmark = pytest.mark.slow

DATASET_FLAGFILES = {"celeba", "paris", "places2", "imagenet"}  # recipes that are not ablations


def run_ablations(*arguments, **flag_values):
    defaults = {"train_data": SAMPLE_DIRECTORY, "val_data": SAMPLE_DIRECTORY}
    defaults |= {"steps": 2, "batch_size": 1, "seeds": 1}
    command = [sys.executable, "-m", "benchmarks.ablations", *arguments]
    command += format_flags(**defaults | flag_values)
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def read_mean_psnr(output_directory, variant):
    [report_path] = output_directory.glob(f"pepsi-{variant}-0-*/report.json")
    [method] = json.loads(report_path.read_text())["methods"]
    assert (method["step"], method["image_size"]) == (2, 64)
    return method["results"]["square"]["psnr"]["mean"]


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def test_ablations_dry_run_lists_a_distinct_configuration_per_flagfile(tmp_path):
    process = run_ablations("--dry_run", output_directory=tmp_path)
    assert process.returncode == 0, process.stderr
    runs = re.findall(r"--run_dir=.*(pepsi|structure)-(\w+)-0-(\w{8})", process.stdout)
    expected_variants = set()
    for architecture in ("pepsi", "structure"):
        stems = {path.stem for path in ROOT.glob(f"flags/{architecture}/*.flags")}
        expected_variants |= {(architecture, stem) for stem in stems - DATASET_FLAGFILES | {"full"}}
    assert {(architecture, variant) for architecture, variant, _ in runs} == expected_variants
    assert len({checksum for *_, checksum in runs}) == len(expected_variants)
    assert list(tmp_path.iterdir()) == []


def test_ablations_table_matches_reports_and_rerun_reuses_them(tmp_path):
    process = run_ablations(only="cosine", output_directory=tmp_path)
    assert process.returncode == 0, process.stderr
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")] for line in process.stdout.splitlines()
    )
    full_row, ablation_row = (dict(zip(header, row, strict=True)) for row in rows)
    full_psnr, ablation_psnr = (read_mean_psnr(tmp_path, name) for name in ("full", "cosine"))
    assert full_psnr != ablation_psnr
    assert full_row["PSNR"].startswith(f"{full_psnr:.2f} ±")
    assert ablation_row["PSNR by seed"] == f"{ablation_psnr - full_psnr:+.2f}"
    assert float(ablation_row["Images/s"]) > 0

    modification_times = get_modification_times(tmp_path)
    assert run_ablations(only="cosine", output_directory=tmp_path).stdout == process.stdout
    assert get_modification_times(tmp_path) == modification_times


def test_ablations_with_invalid_batch_size_exit_with_one_line_error(tmp_path):
    process = run_ablations(batch_size=0, output_directory=tmp_path)
    assert process.returncode == 1
    [message] = process.stderr.splitlines()
    assert "batch_size" in message
