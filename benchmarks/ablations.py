"""Trains and evaluates both papers' ablations at a small scale, and prints a table.

python -m benchmarks.ablations --train_data=SOURCE --val_data=SOURCE --steps=1000

Each run is an `inpaint-train` run directory with an `inpaint-evaluate` report. Running the same
command again resumes unfinished runs and reuses finished ones.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from inpaint_tf.commands.runner import import_tensorflow_quietly
from inpaint_tf.evaluation import tables
from inpaint_tf.evaluation.intervals import Estimate, is_significant
from inpaint_tf.evaluation.report import read_sample_metrics
from inpaint_tf.evaluation.scoring import SampleMetrics
from inpaint_tf.evaluation.summary import GroupSummary, summarize_methods

ROOT = Path(__file__).parent.parent
IMAGE_SIZE = 64
METRIC_KEYS = ("psnr", "l1_percent", "ssim", "detail")
FULL_MODEL = "full"


class AblationStudy(NamedTuple):
    """One paper's ablations.

    Attributes:
        flagfile: The full model's flagfile. An ablation's is `flags/ARCHITECTURE/VARIANT.flags`.
        reduced_flags: Flags that shrink the model. Losses and learning rates stay the paper's.
        evaluation_masks: The `--masks` of the evaluation.
        reported_differences: By variant, the paper's PSNR minus its full model's, if it has one.
    """

    flagfile: str
    reduced_flags: list[str]
    evaluation_masks: str
    reported_differences: dict[str, float | None]


STUDIES = {
    "pepsi": AblationStudy(
        "celeba.flags", [], "square", {"cosine": -0.41, "no_coarse_path": -0.4, "euclidean": None}
    ),
    "structure": AblationStudy(
        "flags/structure/celeba.flags",
        ["--width=16", "--rtv_iterations=40"],
        "by_ratio",
        {
            "main_stream_only": -1.00,
            "no_gated_unit": -0.29,
            "no_fusion_block": -0.21,
            "main_pyramid": -0.44,
            "main_perceptual": -0.19,
            "main_no_style": 0.02,
            "main_plain_l1": -0.05,
            "structure_plain_l1": -0.09,
            "structure_pyramid": -0.02,
        },
    ),
}


class Experiment(NamedTuple):
    """The commands that train and evaluate one variant with one seed, and their outputs."""

    run_directory: Path
    report_path: Path
    commands: list[list[str]]


class ExperimentResult(NamedTuple):
    """An experiment's validation metrics, and its median training throughput."""

    samples: list[SampleMetrics]
    images_per_second: float


def plan_experiment(
    architecture: str, variant: str, seed: int, arguments: argparse.Namespace
) -> Experiment:
    """Builds the commands for `variant` of `architecture`, with the settings in `arguments`."""
    study = STUDIES[architecture]
    flagfile = study.flagfile if variant == FULL_MODEL else f"flags/{architecture}/{variant}.flags"
    train_command = [sys.executable, str(ROOT / "train.py"), f"--flagfile={ROOT / flagfile}"]
    train_command += study.reduced_flags + _format_flags(
        train_data=arguments.train_data,
        val_data=arguments.val_data,
        steps=arguments.steps,
        batch_size=arguments.batch_size,
        image_size=IMAGE_SIZE,
        crop="random",
        seed=seed,
        val_every=arguments.steps,  # the evaluation below replaces validation
        val_images=1,
        keep_checkpoints=2,
    )
    # The checksum of the resolved configuration keeps other settings from reusing the run.
    checksum = zlib.crc32(subprocess.check_output([*train_command, "--dry_run"]))
    run_directory = arguments.output_directory / f"{architecture}-{variant}-{seed}-{checksum:08x}"
    report_path = run_directory / "report.json"
    train_command += _format_flags(run_dir=run_directory)
    evaluate_command = [sys.executable, str(ROOT / "evaluate.py"), "--nofid"]
    evaluate_command += _format_flags(
        model=run_directory,
        data=arguments.val_data,
        masks=study.evaluation_masks,
        image_size=IMAGE_SIZE,
        batch_size=8,
        report=report_path,
    )
    return Experiment(run_directory, report_path, [train_command, evaluate_command])


def run_experiment(experiment: Experiment) -> ExperimentResult:
    """Runs the commands of `experiment` unless its report exists, and returns its results."""
    if not experiment.report_path.exists():
        for command in experiment.commands:
            # On Ctrl-C, `subprocess.run` would kill the trainer before it saves its checkpoint.
            if return_code := subprocess.Popen(command, stdout=sys.stderr).wait():
                raise subprocess.CalledProcessError(return_code, command)
    [samples] = read_sample_metrics(experiment.report_path)
    return ExperimentResult(samples, _read_throughput(experiment.run_directory))


def generate_rows(
    architecture: str, experiments_by_variant: dict[str, list[Experiment]]
) -> Iterator[list[str]]:
    """Runs the experiments, and yields the full model's table row and then each ablation's."""
    results = {
        variant: [run_experiment(experiment) for experiment in experiments]
        for variant, experiments in experiments_by_variant.items()
    }
    baselines = results.pop(FULL_MODEL)
    cells = tables.format_estimates(_compare_results(baselines, baselines).means, METRIC_KEYS)
    yield [f"**{architecture}**", *cells, "", "", "", _format_throughput(baselines)]
    for variant, ablations in results.items():
        reported_difference = STUDIES[architecture].reported_differences[variant]
        differences = _compare_results(baselines, ablations).differences
        seed_differences = [
            _compare_results([baseline], [ablation]).differences["psnr"].mean
            for baseline, ablation in zip(baselines, ablations, strict=True)
        ]
        yield [
            f"`{variant}`",
            *tables.format_estimates(differences, METRIC_KEYS, sign="+"),
            ", ".join(f"{difference:+.2f}" for difference in seed_differences),
            "" if reported_difference is None else f"{reported_difference:+.2f}",
            _classify_ordering(differences["psnr"], seed_differences, reported_difference),
            _format_throughput(ablations),
        ]


def _compare_results(
    baselines: Sequence[ExperimentResult], ablations: Sequence[ExperimentResult]
) -> GroupSummary:
    """Pools all seeds and mask ratios into one group, in which each image is one observation."""
    metrics_by_method = [
        [sample._replace(group="pooled") for result in results for sample in result.samples]
        for results in (baselines, ablations)
    ]
    return summarize_methods(metrics_by_method)[1]["pooled"]


def _classify_ordering(
    difference: Estimate, seed_differences: Sequence[float], reported_difference: float | None
) -> str:
    if reported_difference is None:
        return ""
    if not is_significant(difference, seed_differences):
        return "unclear"
    return "the paper's" if difference.mean * reported_difference > 0 else "reversed"


def _read_throughput(run_directory: Path) -> float:
    """Returns the median images per second in TensorBoard, without step 1, which traces."""
    import_tensorflow_quietly()
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    accumulator = EventAccumulator(str(run_directory), {"tensors": 0}).Reload()  # 0 keeps all
    return statistics.median(
        float(make_ndarray(event.tensor_proto))
        for event in accumulator.Tensors("speed/images_per_second")
        if event.step > 1
    )


def _format_throughput(results: Sequence[ExperimentResult]) -> str:
    return f"{statistics.mean(result.images_per_second for result in results):.1f}"


def _format_flags(**flag_values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in flag_values.items()]


def _parse_arguments() -> argparse.Namespace:
    variants = [variant for study in STUDIES.values() for variant in study.reported_differences]
    parser = argparse.ArgumentParser("python -m benchmarks.ablations", description=__doc__)
    parser.add_argument("--train_data", required=True, help="the training images")
    parser.add_argument("--val_data", required=True, help="the evaluation images")
    parser.add_argument("--steps", type=int, required=True, help="training steps per run")
    parser.add_argument("--batch_size", type=int, default=4, help="images per training step")
    parser.add_argument("--seeds", type=int, default=2, help="runs per variant")
    parser.add_argument("--output_directory", type=Path, default=Path("runs/ablations"))
    parser.add_argument("--only", nargs="+", choices=[*STUDIES, *variants], default=list(STUDIES))
    parser.add_argument("--dry_run", action="store_true", help="print the commands, and exit")
    arguments = parser.parse_args()
    if arguments.steps < 2:
        parser.error(f"--steps must be >= 2, got {arguments.steps}")
    if arguments.seeds < 1:
        parser.error(f"--seeds must be >= 1, got {arguments.seeds}")
    return arguments


def _run_studies(arguments: argparse.Namespace) -> None:
    rows = [["Model", *(tables.COLUMNS[key].title for key in METRIC_KEYS)]]
    rows[0] += ["PSNR by seed", "Paper's PSNR", "Ordering", "Images/s"]
    for architecture, study in STUDIES.items():
        variants = [
            variant
            for variant in study.reported_differences
            if architecture in arguments.only or variant in arguments.only
        ]
        if not variants:
            continue
        experiments_by_variant = {
            variant: [
                plan_experiment(architecture, variant, seed, arguments)
                for seed in range(arguments.seeds)
            ]
            for variant in (FULL_MODEL, *variants)
        }
        if arguments.dry_run:
            for experiments in experiments_by_variant.values():
                for experiment in experiments:
                    print(*map(shlex.join, experiment.commands), sep="\n")
        else:
            rows += generate_rows(architecture, experiments_by_variant)
    if not arguments.dry_run:
        print(tables.format_markdown_table(rows))


def main() -> None:
    """Runs `python -m benchmarks.ablations`."""
    try:
        _run_studies(_parse_arguments())
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the command has printed its own error
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
