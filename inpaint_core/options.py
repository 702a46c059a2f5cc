"""Dataclass fields with help text and bounds, from which the flags and validation derive."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from inpaint_core.errors import UserError


def define_option[T](
    default: T,
    description: str,
    *,
    choices: tuple[str, ...] = (),
    bounds: tuple[float, float] = (0, math.inf),
    can_change: bool = False,
    objective: str | None = None,
) -> T:
    """Declares a field of an `Options` dataclass.

    Args:
        default: The default value, whose type is the option's type.
        description: The help text.
        choices: The valid values of a string, or empty for any.
        bounds: The inclusive range of a number.
        can_change: Whether a resumed run may use another value.
        objective: The only `Recipe.objective` that uses the option, or None for all.
    """
    metadata: dict[str, Any] = {"help": description, "choices": choices, "bounds": bounds}
    metadata |= {"can_change": can_change, "objective": objective}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Options:
    """A group of `define_option` fields, validated on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if requirement := _find_violation(field, value):
                raise UserError(f"`{field.name}` must be {requirement}, got {value!r}.")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Builds the group from its defaults and `values`, ignoring keys that are not fields."""
        names = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in values.items() if name in names})

    @classmethod
    def override_default[T](cls, name: str, default: T) -> T:
        """Returns the field `name` with another `default`, for use in a subclass."""
        return dataclasses.field(default=default, metadata=cls.__dataclass_fields__[name].metadata)


def _find_violation(field: dataclasses.Field[Any], value: Any) -> str | None:
    """Returns the requirement of `field` that `value` violates, if any."""
    option_type = type(field.default)
    if not isinstance(value, (int, float) if option_type is float else option_type):
        return f"of type {option_type.__name__}"
    choices, (low, high) = field.metadata["choices"], field.metadata["bounds"]
    if choices and value not in choices:
        return f"one of {', '.join(choices)}"
    if isinstance(value, int | float) and not (low <= value <= high and value != math.inf):
        return f"finite and >= {low}" if high == math.inf else f"in [{low}, {high}]"
    return None
