"""Serves an editor on 127.0.0.1: open a photo in the browser, paint over an object, and fill it.

inpaint-web
"""

import importlib.util

from absl import flags

from inpaint_core.errors import UserError
from inpaint_tf import model_loading
from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.commands import runner


def define_flags() -> flags.FlagValues:
    """Returns the flags of `inpaint-web`."""
    flag_values = flags.FlagValues()
    flags.DEFINE_string("model", DEFAULT_MODEL, model_loading.MODEL_HELP, flag_values)
    port_help = "The port to listen on. By default, the first free port from 7860."
    flags.DEFINE_integer("port", None, port_help, 1, 65535, flag_values=flag_values)
    return flag_values


def _run_server(flag_values: flags.FlagValues) -> None:
    if not all(map(importlib.util.find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise UserError("inpaint-web needs the `web` extra: pip install '.[web]'")
    from inpaint_tf.web import server

    with server.create_listener(flag_values.port) as listener:
        inpainter = runner.load_inpainter(flag_values.model)
        server.serve_editor(listener, inpainter, inpainter.training_size)


def main() -> None:
    runner.run_command(__doc__, define_flags(), _run_server)
