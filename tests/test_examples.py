"""The documented Keras example, and the table of training flags."""

import runpy
import sys

import numpy as np
import pytest
from PIL import Image

from inpaint_tf import load_generator
from inpaint_tf.commands.train import define_flags
from tests.helpers import ROOT, SAMPLE_DIRECTORY, format_flags


@pytest.mark.slow
def test_custom_training_example_trains_and_plots(tmp_path, monkeypatch):
    arguments = format_flags(
        image=SAMPLE_DIRECTORY / "barn.jpg",
        train_data=SAMPLE_DIRECTORY,
        steps=2,
        output=tmp_path / "maps.png",
    )
    monkeypatch.setattr(sys, "argv", ["custom_training.py", *arguments])
    monkeypatch.setenv("MPLBACKEND", "agg")
    result = runpy.run_path(str(ROOT / "docs/examples/custom_training.py"))

    assert not np.array_equal(result["pepsi"].merge.kernel, load_generator("pepsi").merge.kernel)
    attention = result["attention_maps"].numpy()
    assert (attention.shape, attention.min(), attention.max()) == ((1, 32, 32, 1), 0, 1)
    assert [maps.shape[1] for maps in result["gate_maps"]] == [128, 64, 32]
    assert all(0 < np.min(maps) < np.max(maps) < 1 for maps in result["gate_maps"])
    with Image.open(tmp_path / "maps.png") as figure:
        assert figure.size == (1400, 600)


def format_flag_row(flag):
    description = flag.help.replace("|", ", ").replace("<", "").replace(">:", ".")
    description, _, defaults = description.partition(" Default: ")
    default = defaults.removesuffix(".") or ("" if flag.default is None else flag.default)
    return f"| `--{flag.name}` | {default} | {description} |"


def test_training_flags_table_matches_the_command():
    flag_values = define_flags()
    table = (ROOT / "docs/training.md").read_text().partition("\n## Flags\n")[2]
    rows = [line for line in table.splitlines() if line.startswith("| `--")]
    assert rows == [format_flag_row(flag_values[name]) for name in flag_values]
