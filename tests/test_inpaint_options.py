"""`InpaintOptions`, and the interfaces that derive from it."""

import dataclasses
import inspect
import math

import numpy as np
import pytest

from inpaint_tf import Inpainter, UserError, inpaint_file
from inpaint_tf.commands.inpaint import define_flags
from inpaint_tf.commands.runner import parse_flags
from inpaint_tf.inpaint_options import InpaintOptions

INVALID_VALUES = {
    "dilate": [math.nan, math.inf, -3, 10**400, 10**5000, "3", None],
    "seed": [-1, 2**31, 10**5000, 1.5, math.nan, "1", None],
    "boxes": [
        "1,2,3,4",
        (1, 2, 3, 4),
        [(1, 2, 3)],
        [(0.1, 0.1, 0.5, 0.5)],
        ["9" * 400 + ",0,0,0"],
        None,
    ],
    "extend": [(-1, 0, 0, 0), "0,0,-5%,0", 5, [(1, 2), (3,)]],
    "invert_mask": ["false", None],
    "allow_large_mask": ["no", 2],
}


@pytest.mark.parametrize("name", INVALID_VALUES)
def test_invalid_value_raises_short_error_naming_parameter(name):
    for value in INVALID_VALUES[name]:
        with pytest.raises(UserError, match=f"^`{name}` must be .{{,120}}, got .{{,80}}$"):
            InpaintOptions(**{name: value})


def test_numpy_values_and_iterators_are_accepted():
    options = InpaintOptions(
        boxes=iter(np.array([[1, 2, 3, 4], [-5, -6, 0, 0]])),
        extend=np.arange(4),
        dilate=np.float32(1.5),
        seed=np.int64(2**31 - 1),
        invert_mask=np.True_,
    )
    assert (options.boxes, options.extend) == (("1,2,3,4", "-5,-6,0,0"), "0,1,2,3")


def test_python_signatures_have_option_defaults():
    defaults = dataclasses.asdict(InpaintOptions())
    file_options = {"boxes", "select", "extend"}
    for function, omitted in [(inpaint_file, set()), (Inpainter.__call__, file_options)]:
        parameters = inspect.signature(function).parameters
        for name in defaults.keys() - omitted:
            assert parameters[name].default == defaults[name]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--extend="], InpaintOptions()),
        (
            ["--box=1,2,3,4", "--box=5%,6,7,8", "--dilate=2.5", "--seed=3", "--invert_mask"],
            InpaintOptions(boxes=["1,2,3,4", "5%,6,7,8"], dilate=2.5, seed=3, invert_mask=True),
        ),
    ],
)
def test_flags_parse_to_options(arguments, expected):
    parse_flags(flag_values := define_flags(), ["--image=a", "--output=b", *arguments])
    assert InpaintOptions.from_external_values(flag_values.flag_values_dict()) == expected
