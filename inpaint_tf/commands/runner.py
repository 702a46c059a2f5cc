"""What every command shares: flag parsing, a quiet TensorFlow import, and one-line errors."""

import gc
import importlib
import io
import logging
import os
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, override

from absl import flags

from inpaint_core.errors import UserError, rename_parameters

if TYPE_CHECKING:
    from inpaint_tf.inpainter import Inpainter

Action = Callable[[flags.FlagValues], int | None]

ABSL_REPEAT_SUFFIX = ";\n    repeat this option to specify a list of values"
_LOG_HANDLER = logging.StreamHandler()


def run_command(
    usage: str | None,
    flag_values: flags.FlagValues,
    action: Action,
    parameter_flags: Mapping[str, str] | None = None,
) -> NoReturn:
    """Parses the command line, runs `action`, and exits with its return value.

    Errors and log messages show the flag in place of each backticked Python parameter.

    Args:
        usage: The text that `--help` prints before the flags.
        flag_values: The command's flags.
        action: The command's body, called with the parsed flags.
        parameter_flags: The flag name of each parameter whose flag has a different name.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows is not Unicode
    if {"--help", "-h"} & set(sys.argv[1:]):
        print(usage, *(_format_flag_help(flag_values[name]) for name in flag_values), sep="\n")
        sys.exit()
    flag_names = {name: name for name in flag_values} | dict(parameter_flags or {})
    formatter = _FlagFormatter({name: f"--{flag}" for name, flag in flag_names.items()})
    _LOG_HANDLER.setFormatter(formatter)
    _configure_logging()
    try:
        parse_flags(flag_values, sys.argv[1:])
        sys.exit(action(flag_values))
    except (UserError, flags.Error, OSError) as error:
        message = rename_parameters(" ".join(str(error).splitlines()), formatter.flag_names)
        sys.exit(f"error: {message}")
    except MemoryError:
        sys.exit("error: There is not enough memory.")
    except KeyboardInterrupt:
        sys.exit(130)


def parse_flags(flag_values: flags.FlagValues, arguments: Sequence[str]) -> None:
    """Parses flags and flagfiles into `flag_values` in order, so that the last value wins."""
    _, *positional = flag_values(["", *_expand_flagfiles(arguments, Path(), frozenset())])
    if positional:
        raise UserError(f"{positional[0]!r} is not a flag: write --name=value, or see --help.")


def import_tensorflow_quietly() -> None:
    """Imports TensorFlow with its start-up logs hidden, unless TF_CPP_MIN_LOG_LEVEL is set."""
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    stderr_descriptor = os.dup(2)  # some messages ignore every log level
    gc.disable()  # the import creates many long-lived objects, which are not worth scanning
    try:
        with tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            tensorflow = importlib.import_module("tensorflow")
            tensorflow.get_logger().setLevel(logging.ERROR)
            tensorflow.config.list_physical_devices()
    finally:
        os.dup2(stderr_descriptor, 2)
        os.close(stderr_descriptor)
        gc.freeze()
        gc.enable()


def load_inpainter(
    model: str, network_only: bool = False, is_single_image: bool = False
) -> Inpainter:
    """Imports TensorFlow quietly and loads a model.

    Args:
        model: As in `Inpainter.load`.
        network_only: As in `Inpainter.load`.
        is_single_image: Whether the process exits after one image. This disables the graph
            optimizer, which takes a second and saves only milliseconds per image.
    """
    import_tensorflow_quietly()
    import tensorflow as tf

    from inpaint_tf.inpainter import Inpainter

    if is_single_image:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    return Inpainter.load(model, network_only)


def _format_flag_help(flag: flags.Flag) -> str:
    """absl's own help is alphabetical and twice as long."""
    name = f"--[no]{flag.name}" if flag.boolean else f"--{flag.name}"
    default = "" if flag.default in (None, "", [], ()) else f" Default: {flag.default}."
    text = flag.help.replace(ABSL_REPEAT_SUFFIX, " May be repeated.")
    return textwrap.fill(f"{name:<24} {text}{default}", 100, subsequent_indent=" " * 25)


def _expand_flagfiles(
    arguments: Sequence[str], directory: Path, parent_files: frozenset[Path]
) -> list[str]:
    """Unlike absl, accepts a byte-order mark and resolves a nested flagfile from its parent."""
    expanded = []
    remaining = iter(arguments)
    for argument in remaining:
        name, _, value = argument.partition("=")
        if name != "--flagfile":
            expanded.append(argument)
            continue
        path = (directory / Path(value or next(remaining, "")).expanduser()).resolve()
        if path in parent_files:
            raise UserError(f"The flagfile {path} includes itself.")
        expanded += _expand_flagfiles(_read_flagfile(path), path.parent, parent_files | {path})
    return expanded


def _read_flagfile(path: Path) -> list[str]:
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise UserError(f"Save the flagfile {path} as UTF-8.") from error
    return [line for line in lines if line and not line.startswith(("#", "//"))]


class _FlagFormatter(logging.Formatter):
    """Shows the flag in place of each backticked Python parameter."""

    def __init__(self, flag_names: Mapping[str, str]) -> None:
        super().__init__()
        self.flag_names = flag_names

    @override
    def format(self, record: logging.LogRecord) -> str:
        return rename_parameters(super().format(record), self.flag_names)


def _configure_logging() -> None:
    for package in ("inpaint_core", "inpaint_tf"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_LOG_HANDLER], False
        logger.setLevel(logging.INFO)
    for library in ("absl", "imagecodecs"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="PIL")  # about image sizes that our own limit allows
