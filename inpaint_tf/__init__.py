"""Image inpainting with PEPSI and the two-stream structure-aware model."""

import importlib
from typing import TYPE_CHECKING, Any

from inpaint_core.errors import UserError

if TYPE_CHECKING:
    from inpaint_tf.files.api import inpaint_file
    from inpaint_tf.inpainter import Inpainter
    from inpaint_tf.model_loading import load_generator

__all__ = ["Inpainter", "UserError", "inpaint_file", "load_generator"]
_MODULES = {
    "Inpainter": "inpaint_tf.inpainter",
    "inpaint_file": "inpaint_tf.files.api",
    "load_generator": "inpaint_tf.model_loading",
}


def __getattr__(name: str) -> Any:
    """Defers the import of TensorFlow until first use, so that `--help` is fast."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
