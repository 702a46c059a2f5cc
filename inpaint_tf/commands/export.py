"""Writes a model as a SavedModel for TF Serving, a portable weights file, or an ONNX file.

inpaint-export --model=runs/celeba --export_dir=serving/inpaint
inpaint-export --model=runs/celeba --weights_file=celeba.npz
inpaint-export --model=runs/celeba --onnx_file=celeba.onnx
"""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from inpaint_core.errors import UserError
from inpaint_core.storage.atomic import validate_output_path
from inpaint_tf import model_loading
from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.commands import runner
from inpaint_tf.serving.request_schema import DEFAULT_SIGNATURES, SIGNATURE_INPUTS, RequestLimits

if TYPE_CHECKING:
    from inpaint_core.hardware import Target

PRECISIONS_BY_OUTPUT = {
    "export_dir": ["float32", "float16", "bfloat16"],
    "weights_file": ["float32", "float16"],
    "onnx_file": ["float32"],
}
SAVED_MODEL_FLAGS = (
    "signatures",
    "xla_sizes",
    "network_only",
    "allow_large_mask",
    "max_request_images",
    "max_request_megapixels",
)


def define_flags() -> flags.FlagValues:
    """Returns the command's flags, unparsed."""
    values = flags.FlagValues()
    flags.DEFINE_string("model", DEFAULT_MODEL, model_loading.MODEL_HELP, values)
    flags.DEFINE_string("export_dir", None, "Write a SavedModel to DIR/1, then DIR/2, etc.", values)
    flags.DEFINE_string("weights_file", None, "Write the generator as an .npz file.", values)
    flags.DEFINE_string("onnx_file", None, "Write the generator as an ONNX graph.", values)
    flags.DEFINE_bool("overwrite", False, "Replace an existing weights file or ONNX file.", values)
    flags.DEFINE_enum(
        "target",
        None,
        ["cpu", "gpu"],
        "The device type to optimize for. Default: cpu, or gpu with float16 or --xla_sizes.",
        values,
    )
    flags.DEFINE_enum(
        "precision",
        "float32",
        PRECISIONS_BY_OUTPUT["export_dir"],
        "The SavedModel's compute dtype, and the weights file's storage dtype.",
        values,
    )
    flags.DEFINE_list(
        "xla_sizes", [], "Compile with XLA for square images of these sizes, as in 256.", values
    )
    flags.DEFINE_list(
        "signatures", list(DEFAULT_SIGNATURES), f"Any of {', '.join(SIGNATURE_INPUTS)}.", values
    )
    flags.DEFINE_bool("network_only", False, "The SavedModel copies no image patches.", values)
    flags.DEFINE_bool(
        "allow_large_mask", False, "The SavedModel accepts a mask that looks inverted.", values
    )
    flags.DEFINE_integer(
        "max_request_images",
        RequestLimits.max_request_images,
        "The SavedModel refuses a request with more images.",
        flag_values=values,
    )
    flags.DEFINE_float(
        "max_request_megapixels",
        RequestLimits.max_request_megapixels,
        "The SavedModel refuses a request with more megapixels in total.",
        flag_values=values,
    )
    return values


def _export_model(values: flags.FlagValues) -> None:
    paths = {
        name: Path(path).expanduser()
        for name in PRECISIONS_BY_OUTPUT
        if (path := values[name].value)
    }
    _validate_flags(values, paths)
    _validate_paths(paths, Path(values.model).expanduser(), values.overwrite)
    limits = RequestLimits(values.max_request_images, values.max_request_megapixels)
    runner.import_tensorflow_quietly()
    from inpaint_core.hardware import KernelConfig

    model = model_loading.StoredModel.read(values.model)
    is_for_gpu = values.precision == "float16" or values.xla_sizes
    target: Target = values.target or ("gpu" if is_for_gpu else "cpu")

    if path := paths.get("weights_file"):
        model.build_generator(KernelConfig())  # verifies that the weights match the architecture
        model.write(path, values.precision)
        print(path)
    if path := paths.get("onnx_file"):
        from inpaint_tf.serving.onnx_file import write_onnx

        write_onnx(model.build_generator(KernelConfig(target)), path)
        print(path)
    if path := paths.get("export_dir"):
        from inpaint_tf.serving.exporting import export_saved_model

        version_directory = export_saved_model(
            model,
            path,
            values.precision,
            [int(size) for size in values.xla_sizes],
            target=target,
            network_only=values.network_only,
            allow_large_mask=values.allow_large_mask,
            limits=limits,
            signature_names=values.signatures,
        )
        print(version_directory)


def _validate_flags(values: flags.FlagValues, paths: dict[str, Path]) -> None:
    if not paths:
        raise UserError("Pass --export_dir, --weights_file or --onnx_file.")
    for name in paths:
        if values.precision not in (precisions := PRECISIONS_BY_OUTPUT[name]):
            raise UserError(
                f"--{name} requires --precision={' or '.join(precisions)}, got {values.precision}."
            )
    for name in SAVED_MODEL_FLAGS:
        if values[name].value != values[name].default and "export_dir" not in paths:
            raise UserError(f"--{name} applies only to a SavedModel: pass --export_dir.")
    if not all(size.isdecimal() and int(size) > 0 for size in values.xla_sizes):
        raise UserError(f"--xla_sizes must be positive integers, got {','.join(values.xla_sizes)}.")
    if not values.signatures or set(values.signatures) - SIGNATURE_INPUTS.keys():
        raise UserError(
            f"--signatures must be any of {','.join(SIGNATURE_INPUTS)}, got "
            f"{','.join(values.signatures)!r}."
        )
    if "onnx_file" in paths and not importlib.util.find_spec("tf2onnx"):
        raise UserError("--onnx_file requires the onnx extra: pip install '.[onnx]'")


def _validate_paths(paths: dict[str, Path], model_path: Path, overwrite: bool) -> None:
    if len({path.resolve() for path in paths.values()}) < len(paths):
        arguments = " ".join(f"--{name}={path}" for name, path in paths.items())
        raise UserError(f"The output paths must differ, got {arguments}.")
    for name in paths.keys() - {"export_dir"}:  # an export directory only gains a version
        if paths[name].exists() and model_path.exists() and paths[name].samefile(model_path):
            raise UserError(f"{paths[name]} is the model itself: choose another --{name}.")
        validate_output_path(paths[name], overwrite)


def main() -> None:
    runner.run_command(__doc__, define_flags(), _export_model)
