"""Trains a model. Running the same command again resumes the run.

    inpaint-train --flagfile=celeba.flags --train_data=SOURCE --run_dir=DIR

--flagfile reads flags from a file, one per line. A later flag overrides an earlier one.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from absl import flags

from inpaint_core.errors import UserError
from inpaint_core.storage.cache import enable_autotuning_cache
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_tf.architectures import ARCHITECTURES, DEFAULT_MODEL
from inpaint_tf.commands import runner
from inpaint_tf.run_config import resolve_run_config

FLAG_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}
COMMAND_FLAGS = ("run_dir", "dry_run")  # not part of a run's configuration

type FieldsByArchitecture = dict[str, dataclasses.Field[Any]]


def define_flags() -> flags.FlagValues:
    """Returns the command's flags, including one for each option of each architecture."""
    flag_values = flags.FlagValues()
    flags.DEFINE_string("run_dir", None, "The directory for checkpoints and logs.", flag_values)
    flags.DEFINE_bool("dry_run", False, "Print the resolved configuration and exit.", flag_values)
    flags.DEFINE_enum(
        "architecture", DEFAULT_MODEL, list(ARCHITECTURES), "The paper's model.", flag_values
    )
    options: dict[str, FieldsByArchitecture] = {}
    for name, (network, recipe, data, loop, balanced) in ARCHITECTURES.items():
        for group in (data, loop, network, recipe, balanced):
            for field in dataclasses.fields(group):
                options.setdefault(field.name, {})[name] = field
    for fields in options.values():
        _define_option_flag(fields, flag_values)
    return flag_values


def get_explicit_flags(flag_values: flags.FlagValues) -> dict[str, Any]:
    """Returns the options that were set on the command line or in a flagfile, by name."""
    names = (name for name in flag_values if name not in COMMAND_FLAGS)
    return {name: flag_values[name].value for name in names if flag_values[name].present}


def _define_option_flag(fields: FieldsByArchitecture, flag_values: flags.FlagValues) -> None:
    field = next(iter(fields.values()))
    default, help_parts = field.default, [field.metadata["help"]]
    if choices := field.metadata["choices"]:
        help_parts.insert(0, f"<{'|'.join(choices)}>:")
    scopes = list(fields) if len(fields) < len(ARCHITECTURES) else []
    if objective := field.metadata["objective"]:
        scopes.append(f"{objective} objective")
    if scopes:
        help_parts.insert(0, f"({', '.join(scopes)} only)")
    if any(other.default != default for other in fields.values()):
        defaults = (f"{other.default} for {name}" for name, other in fields.items())
        help_parts.append(f"Default: {', '.join(defaults)}.")
        default = None
    define_flag = FLAG_DEFINERS[type(field.default)]
    define_flag(field.name, default, " ".join(help_parts), flag_values=flag_values)


def _run_training(flag_values: flags.FlagValues) -> int:
    if not flag_values.run_dir and not flag_values.dry_run:
        raise UserError("Pass --run_dir: the directory for the run's checkpoints and logs.")
    run_directory = RunDirectory(Path(flag_values.run_dir or "new-run").expanduser())
    if not flag_values.dry_run:
        enable_autotuning_cache()
        runner.import_tensorflow_quietly()
    config, initial_weights = resolve_run_config(get_explicit_flags(flag_values), run_directory)
    if flag_values.dry_run:
        print(json.dumps(config.to_dict(), indent=2))
        return 0
    if not config.data.train_data:
        raise UserError("Pass --train_data: a directory, a text file of paths, or tfds:NAME:SPLIT.")

    from inpaint_core.training.distribution import DistributionContext
    from inpaint_core.training.train_loop import train_model

    distribution = DistributionContext.from_environment()
    stop_signal = train_model(config, run_directory, distribution, initial_weights)
    return stop_signal and 128 + stop_signal  # the shell's exit status for a signal


def main() -> None:
    runner.run_command(__doc__, define_flags(), _run_training)
