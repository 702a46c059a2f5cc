"""Evaluates models, OpenCV's algorithms and other tools' results on the same images and masks.

inpaint-evaluate --model=runs/base --model=runs/cosine --data=SOURCE --report=report.json
"""

import dataclasses
import functools
from pathlib import Path

import tqdm
from absl import flags

from inpaint_core.errors import UserError
from inpaint_core.image_io.image_file import get_output_format
from inpaint_core.masks.generators import MASK_GENERATORS
from inpaint_core.storage.atomic import validate_output_path
from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.commands import runner
from inpaint_tf.evaluation.comparison_grid import ComparisonGrid
from inpaint_tf.evaluation.methods import Method, load_method, load_saved_results
from inpaint_tf.evaluation.pairs import PairedSamples, warn_about_matching_names
from inpaint_tf.evaluation.report import write_report
from inpaint_tf.evaluation.samples import (
    INPUT_SUBDIRECTORIES,
    MIN_IMAGE_SIZE,
    EvaluationProtocol,
    RandomSamples,
)
from inpaint_tf.evaluation.scoring import SampleScorer, predict_samples
from inpaint_tf.evaluation.summary import summarize_methods
from inpaint_tf.evaluation.tables import format_results_table
from inpaint_tf.model_loading import MODEL_HELP

DEFAULT_IMAGE_SIZE = 256
REPORTED_FLAGS = ("batch_size", "vgg_weights", "inception_weights")  # in addition to the protocol


def define_flags() -> flags.FlagValues:
    """Returns the flags of `inpaint-evaluate`."""
    flag_values = flags.FlagValues()
    define_bool = functools.partial(flags.DEFINE_bool, flag_values=flag_values)
    define_integer = functools.partial(flags.DEFINE_integer, flag_values=flag_values)
    define_string = functools.partial(flags.DEFINE_string, flag_values=flag_values)
    define_list = functools.partial(flags.DEFINE_multi_string, flag_values=flag_values)

    define_list("model", [], f"telea, ns, {MODEL_HELP} Repeatable. Default: {DEFAULT_MODEL}.")
    define_list("results", [], "A directory of another tool's results. Repeatable.")
    define_bool("whole_fill", False, "Evaluate the full pipeline instead of one forward pass.")
    define_string("data", None, "A directory, a list file or tfds:NAME:SPLIT.", required=True)
    define_string("masks", "free_form", f"{', '.join(MASK_GENERATORS)} or a directory of masks.")
    define_bool("pair_masks", None, "Give each image the mask of its name, not a random one.")
    define_bool("skip_unpaired", False, "With --pair_masks, omit the images that have no mask.")
    define_bool("invert_mask", False, "With --pair_masks, black or transparent is the hole.")
    define_bool("allow_large_mask", False, "With --pair_masks, accept a mask that looks inverted.")
    define_integer(
        "image_size",
        None,
        f"The height and width of each image. Default: {DEFAULT_IMAGE_SIZE}, or each image's own "
        "size with --pair_masks and --whole_fill.",
        MIN_IMAGE_SIZE,
        4096,
    )
    define_integer("seed", 0, "The random seed of the masks.")
    define_integer("max_images", None, "Use only this many images, from the start.", 1)
    define_integer("batch_size", 1, "Images per call. It affects only time and rounding.", 1)
    define_bool("lpips", False, "Compute LPIPS, on VGG-16.")
    define_bool("fid", None, "Compute FID. On by default if rows are mask ratio bins.")
    define_bool("kid", None, "Compute KID. On by default if FID is.")
    define_string("vgg_weights", "", "VGG-16's safetensors file; downloaded if empty.")
    define_string("inception_weights", "", "Inception-v3's safetensors file; downloaded if empty.")
    define_string("report", None, "Write the protocol and all metrics to this JSON file.")
    define_string("sheet", None, "Write a comparison grid of the first images to this image file.")
    define_string("save_inputs", None, "Write DIR/images and DIR/masks for other tools.")
    define_bool("overwrite", False, "Let --report, --sheet and --save_inputs replace files.")
    return flag_values


def _run_evaluation(flag_values: flags.FlagValues) -> None:
    report_path, grid_path, inputs_directory = _resolve_output_paths(flag_values)
    runner.import_tensorflow_quietly()
    protocol = _build_protocol(flag_values)
    samples, methods = _open_samples(flag_values, protocol), _load_methods(flag_values)
    distribution_metrics = _select_distribution_metrics(flag_values, protocol)
    scorer = _build_scorer(flag_values, needs_inception=bool(distribution_metrics))
    method_names = [method.name for method in methods]
    grid = ComparisonGrid(method_names, protocol.samples_per_image, protocol.image_size)

    progress = tqdm.tqdm(
        predict_samples(samples, methods, flag_values.batch_size),
        total=len(samples),
        unit="image",
        disable=None,
    )
    metrics_by_sample = []
    for sample, predictions in progress:
        metrics_by_sample.append(scorer(sample, predictions))
        grid.add_sample(sample, predictions)
        if inputs_directory:
            sample.save_inputs(inputs_directory)
    if not metrics_by_sample:
        raise UserError(f"Every mask from --masks={protocol.masks} is empty: white is the hole.")

    metrics_by_method = list(zip(*metrics_by_sample, strict=True))
    summaries = summarize_methods(metrics_by_method, distribution_metrics)
    print(format_results_table(methods, summaries))
    if report_path:
        settings = dataclasses.asdict(protocol) | samples.metadata
        settings |= {name: flag_values[name].value for name in REPORTED_FLAGS}
        write_report(report_path, settings, methods, summaries, metrics_by_method)
    if grid_path:
        grid.write_image(grid_path)


def _resolve_output_paths(flag_values: flags.FlagValues) -> tuple[Path | None, ...]:
    """Validates and returns the paths of --report, --sheet and --save_inputs."""
    report_path, grid_path, inputs_directory = (
        Path(value).expanduser() if value else None
        for value in (flag_values.report, flag_values.sheet, flag_values.save_inputs)
    )
    output_paths = [report_path, grid_path]
    if inputs_directory:
        output_paths += [inputs_directory / name for name in INPUT_SUBDIRECTORIES]
    for path in filter(None, output_paths):
        validate_output_path(path, flag_values.overwrite)
    if grid_path:
        get_output_format(grid_path)  # rejects an unknown extension before the evaluation starts
        if report_path and report_path.resolve() == grid_path.resolve():
            raise UserError(f"--report and --sheet must be different files, got {grid_path} twice.")
    return report_path, grid_path, inputs_directory


def _build_protocol(flag_values: flags.FlagValues) -> EvaluationProtocol:
    fields = dataclasses.fields(EvaluationProtocol)
    values = {field.name: getattr(flag_values, field.name) for field in fields}
    values["pair_masks"] = bool(flag_values.pair_masks)
    # Full size needs masks that were drawn for the images, and the pipeline's bounded memory.
    if not (flag_values.image_size or (flag_values.pair_masks and flag_values.whole_fill)):
        values["image_size"] = DEFAULT_IMAGE_SIZE
    return EvaluationProtocol(**values)


def _open_samples(
    flag_values: flags.FlagValues, protocol: EvaluationProtocol
) -> PairedSamples | RandomSamples:
    if protocol.pair_masks:
        return PairedSamples(protocol)
    samples = RandomSamples(protocol)
    if flag_values.pair_masks is None:
        warn_about_matching_names(samples.dataset, protocol.masks)
    return samples


def _load_methods(flag_values: flags.FlagValues) -> list[Method]:
    model_names = flag_values.model or ([] if flag_values.results else [DEFAULT_MODEL])
    methods = [load_method(name, flag_values.whole_fill) for name in model_names]
    return methods + [load_saved_results(directory) for directory in flag_values.results]


def _select_distribution_metrics(
    flag_values: flags.FlagValues, protocol: EvaluationProtocol
) -> list[str]:
    use_fid = protocol.is_grouped_by_ratio if flag_values.fid is None else flag_values.fid
    use_kid = use_fid if flag_values.kid is None else flag_values.kid
    return [name for name, is_enabled in (("fid", use_fid), ("kid", use_kid)) if is_enabled]


def _build_scorer(flag_values: flags.FlagValues, needs_inception: bool) -> SampleScorer:
    from inpaint_core.backbones.inception import InceptionV3
    from inpaint_tf.evaluation.networks import Lpips

    return SampleScorer(
        Lpips(flag_values.vgg_weights) if flag_values.lpips else None,
        InceptionV3(flag_values.inception_weights) if needs_inception else None,
    )


def main() -> None:
    """Runs `inpaint-evaluate`."""
    runner.run_command(__doc__, define_flags(), _run_evaluation)
