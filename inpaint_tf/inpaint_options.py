"""`InpaintOptions`: the one schema behind the Python arguments, the flags and the form fields."""

import dataclasses
import math
import numbers
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from inpaint_core.errors import UserError

MAX_SEED = 2**31 - 1
_LENGTH_PATTERN = re.compile(r"-?(\d{1,9}|\d{0,9}\.?\d{1,9}%)")
_EDGES, _POINT = "LEFT,TOP,RIGHT,BOTTOM", "X,Y"

Edges = str | Sequence[int | str]  # LEFT,TOP,RIGHT,BOTTOM, each in pixels or a percentage
Point = str | Sequence[int | str]  # X,Y, likewise


def _define_option[T](default: T, help: str, **metadata: str) -> T:
    return dataclasses.field(default=default, metadata={"help": help, **metadata})


@dataclasses.dataclass(frozen=True, kw_only=True)
class InpaintOptions:
    """How to build the mask of an image and inpaint it. Each field's metadata has its help text.

    Construction raises `UserError` for an invalid value, and normalizes each box, each point
    and `extend` to a comma-separated string.
    """

    boxes: Sequence[Edges] = _define_option(
        (),
        "LEFT,TOP,RIGHT,BOTTOM of a rectangle to inpaint, in pixels or like 25%. Negative values "
        "count from the opposite edge, so -300,-80,0,0 is the bottom right corner.",
        external_name="box",
    )
    select: Sequence[Point] = _define_option(
        (),
        "X,Y of a point on an object to inpaint, in pixels or like 25%. Segment Anything finds "
        "the object's outline. It needs the `select` extra.",
    )
    extend: Edges | None = _define_option(  # noqa: RUF009
        None, "LEFT,TOP,RIGHT,BOTTOM margins to add and inpaint, in pixels or like 25%."
    )
    dilate: float = _define_option(0, "Dilate the mask by this radius, in pixels.")
    seed: int = _define_option(0, "Random seed. Each seed gives a different result.")
    invert_mask: bool = _define_option(False, "Black or transparent is the hole.")
    allow_large_mask: bool = _define_option(
        False, "Accept a mask that covers over 75% of the image, or that looks inverted."
    )

    def __post_init__(self) -> None:
        for name, noun, format in ("boxes", "boxes", _EDGES), ("select", "points", _POINT):
            values = getattr(self, name)
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise _create_error(name, f"a list of {noun}", values)
            normalized = tuple(_normalize_lengths(name, value, format) for value in values)
            object.__setattr__(self, name, normalized)
        extend = None if self.extend is None else _normalize_lengths("extend", self.extend, _EDGES)
        object.__setattr__(self, "extend", extend)
        if extend and "-" in extend:
            raise _create_error("extend", ">= 0 on every side", extend)
        if not (_is_finite(self.dilate) and self.dilate >= 0):
            raise _create_error("dilate", "finite and >= 0", self.dilate)
        if not (isinstance(self.seed, numbers.Integral) and 0 <= self.seed <= MAX_SEED):
            raise _create_error("seed", f"an integer from 0 to {MAX_SEED}", self.seed)
        for name in ("invert_mask", "allow_large_mask"):
            if (value := getattr(self, name)) not in (True, False):
                raise _create_error(name, "True or False", value)

    @classmethod
    def from_external_values(cls, values: Mapping[str, Any]) -> Self:
        """Builds the options from parsed flags or form fields.

        Args:
            values: Values by their names in `OPTION_FIELDS`. Other keys are ignored, and a
                missing key, None or an empty string selects the default.
        """
        return cls(
            **{
                field.name: values[name]
                for name, field in OPTION_FIELDS.items()
                if values.get(name) not in (None, "")
            }
        )

    def validate_mask_presence(self, has_mask: bool) -> None:
        """Raises `UserError` if an option needs a mask and `has_mask` is false."""
        if self.invert_mask and not has_mask:
            raise UserError("`invert_mask` requires `mask`.")


# The fields by the name of their flag and form field.
OPTION_FIELDS = {
    field.metadata.get("external_name", field.name): field
    for field in dataclasses.fields(InpaintOptions)
}


def convert_edges_to_pixels(edges: Edges, height: int, width: int) -> list[int]:
    """Returns [left, top, right, bottom] in pixels, for a box or `extend` of `InpaintOptions`."""
    return _convert_lengths(edges, (width, height) * 2)


def convert_point_to_pixels(point: Point, height: int, width: int) -> list[int]:
    """Returns [x, y] in pixels, for a point of `InpaintOptions.select`."""
    return _convert_lengths(point, (width, height))


def _convert_lengths(value: Edges | Point, sizes: Sequence[int]) -> list[int]:
    return [
        round(float(length[:-1]) * size / 100) if length.endswith("%") else int(length)
        for length, size in zip(_split_lengths(value), sizes, strict=True)
    ]


def _split_lengths(value: Edges | Point) -> list[str]:
    text = ",".join(map(str, np.asarray(value, object).flat))
    return [length.strip() for length in text.split(",")]


def _normalize_lengths(name: str, value: Edges | Point, format: str) -> str:
    lengths = _split_lengths(value)
    if len(lengths) != len(format.split(",")) or not all(map(_LENGTH_PATTERN.fullmatch, lengths)):
        raise _create_error(name, f"{format}, in whole pixels or like 25%", value)
    return ",".join(lengths)


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except TypeError, OverflowError:  # not a number, or an integer beyond float64
        return False


def _create_error(name: str, requirement: str, value: object) -> UserError:
    return UserError(f"`{name}` must be {requirement}, got {reprlib.repr(value)}.")
