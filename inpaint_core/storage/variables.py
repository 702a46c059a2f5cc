"""Copies weights between layers and arrays, by names that do not depend on the Keras version."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from inpaint_core.errors import UserError
from inpaint_core.storage.archive import Arrays

type Variables = dict[str, keras.Variable]


def get_named_variables(node: Any, path: str = "") -> Variables:
    """Returns the variables that are reachable from `node` through public attributes and lists.

    The names are part of the stored format: renaming an attribute requires a migration.

    Args:
        node: A layer, or None.
        path: A prefix for the names.

    Returns:
        The variables by attribute path, such as `encoder.0.kernel`.
    """
    if isinstance(node, keras.Variable):
        return {path: node}
    children: dict[Any, Any] = dict(enumerate(node)) if isinstance(node, list) else {}
    if isinstance(node, keras.Layer):
        children = {name: child for name, child in vars(node).items() if not name.startswith("_")}
        if hasattr(node, "kernel"):  # a property in Keras's built-in layers
            children["kernel"] = node.kernel
    variables: Variables = {}
    for name, child in children.items():
        variables |= get_named_variables(child, f"{path}.{name}" if path else str(name))
    return variables


def read_variables(variables: Variables) -> Arrays:
    """Returns the values of `variables`, by the same names."""
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def find_mismatch(variables: Variables, arrays: Mapping[str, np.ndarray]) -> str | None:
    """Describes the first array that is missing, unexpected or of the wrong shape, if any."""
    for name in sorted(variables.keys() | arrays.keys()):
        expected_shape = tuple(variables[name].shape) if name in variables else "absent"
        stored_shape = arrays[name].shape if name in arrays else "absent"
        if expected_shape != stored_shape:
            return f"{name} is {stored_shape} in the file and {expected_shape} in the model"
    return None


def assign_variables(
    variables: Variables, arrays: Mapping[str, np.ndarray], source: object
) -> None:
    """Assigns every variable, or none and raises a `UserError` that names `source`."""
    if mismatch := find_mismatch(variables, arrays):
        raise UserError(f"The weights in {source} do not match the model: {mismatch}.")
    for name, variable in variables.items():
        variable.assign(arrays[name].astype(variable.dtype))
