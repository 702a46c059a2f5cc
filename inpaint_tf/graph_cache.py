"""Stores traced graphs on disk, because tracing takes longer than inpainting a photo.

An entry has no weights and no image data. It is written atomically, and is traced again if it is
missing, corrupt, or from other source code or library versions.
"""

import contextlib
import functools
import hashlib
import importlib.resources
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from inpaint_core.errors import UserError
from inpaint_core.hardware import KernelConfig
from inpaint_core.model import Generator
from inpaint_core.storage.archive import Archive, read_archive, write_archive
from inpaint_core.storage.cache import get_cache_directory
from inpaint_core.storage.variables import get_named_variables
from inpaint_tf.model_loading import StoredModel

SOURCE_PACKAGES = "inpaint_core", "inpaint_tf", "pepsi_tf", "structure_tf"

type Function = Callable[..., tf.Tensor]


class GraphCache:
    """Loads graphs that call one model's generator, which is built only to trace a missing one.

    Args:
        model: The configuration and weights.
        kernels: The generator's. They must not be frozen, since an entry has no weights.
        options: Any other value that the traced functions depend on.
    """

    def __init__(self, model: StoredModel, kernels: KernelConfig, options: object) -> None:
        self._model, self._kernels = model, kernels
        shapes = sorted((name, array.shape) for name, array in model.weights.items())
        optimizer_options = tf.config.optimizer.get_experimental_options()  # traces embed them
        key = repr((model.config, shapes, kernels, options, optimizer_options))
        self._directory = get_cache_directory() / _compute_digest(key.encode())
        if not os.path.isdir(self._directory):
            _ = self._generator  # validates the weights' shapes, which an entry's presence proves
        self._weights = {
            name: tf.Variable(array.astype(np.float32), trainable=False)
            for name, array in model.weights.items()
        }

    def generate(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Calls the generator, from a function that `load_function` traces."""
        return self._generator(images, masks)

    def load_function(self, function: Function, specs: Sequence[tf.TensorSpec]) -> Function:
        """Returns the graph of `function` for the inputs `specs`."""
        path = self._directory / f"{_compute_digest(repr((function.__name__, specs)).encode())}.npz"
        entry = _read_entry(path)
        if entry is None:
            entry = self._trace_function(function, specs)
            with contextlib.suppress(UserError):  # a read-only or full disk costs only time
                write_archive(path, entry)
        library = tf.compat.v1.GraphDef.FromString(entry.groups["graph"]["library"].tobytes())
        tf.graph_util.import_graph_def(library)  # registers the functions with the runtime

        def call_function(*inputs: tf.Tensor) -> tf.Tensor:
            handles = [self._weights[name].handle for name in entry.header["weights"]]
            return tf.raw_ops.StatefulPartitionedCall(
                args=[*inputs, *handles],
                Tout=[tf.as_dtype(entry.header["dtype"])],
                f=entry.header["function"],
            )[0]

        return tf.function(call_function, specs, autograph=False).get_concrete_function()

    @functools.cached_property
    def _generator(self) -> Generator:
        with tf.init_scope():
            return self._model.build_generator(self._kernels)

    def _trace_function(self, function: Function, specs: Sequence[tf.TensorSpec]) -> Archive:
        variables = get_named_variables(self._generator)
        names = {id(variable.value.handle): name for name, variable in variables.items()}
        traced = tf.function(function, specs, autograph=False).get_concrete_function()
        graph = tf.compat.v1.GraphDef(library=traced.graph.as_graph_def().library)
        graph.library.function.append(traced.function_def)
        _rename_functions(graph.library, _compute_digest(graph.SerializeToString()))
        header = {
            "fingerprint": compute_fingerprint(),
            "function": graph.library.function[-1].signature.name,
            "weights": [names[id(handle)] for handle in traced.captured_inputs],
            "dtype": traced.outputs[0].dtype.name,
        }
        data = np.frombuffer(graph.SerializeToString(), np.uint8)
        return Archive(header, {"graph": {"library": data}})


@functools.cache
def compute_fingerprint() -> str:
    """Returns a digest of this library's source code and of its dependencies' versions."""
    roots = (Path(str(importlib.resources.files(package))) for package in SOURCE_PACKAGES)
    sources = [path.read_bytes() for root in roots for path in sorted(root.rglob("*.py"))]
    versions = tf.__version__, keras.__version__, np.__version__
    return _compute_digest(b"\0".join([*sources, repr(versions).encode()]))


def _read_entry(path: Path) -> Archive | None:
    with contextlib.suppress(UserError):
        entry = read_archive(path)
        if entry.header.get("fingerprint") == compute_fingerprint():
            return entry
    return None


def _rename_functions(library: Any, suffix: str) -> None:
    """A function's name is unique only within the process that traced it."""
    for function in library.function:
        function.signature.name += suffix
        for node in function.node_def:
            for value in node.attr.values():
                for reference in [value.func] if value.HasField("func") else value.list.func:
                    reference.name += suffix


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
