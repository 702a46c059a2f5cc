"""Object selection, with the real Segment Anything model."""

import subprocess
import sys

import numpy as np
import pytest

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.masks.mask_files import read_mask
from inpaint_tf import inpaint_file, selection
from tests.helpers import ROOT, SAMPLE_DIRECTORY, start_command

SHELL, BODY, GROUND = (362, 269), (465, 538), (100, 400)  # (x, y) in snail.jpg


def get_values(mask, *points):
    return [bool(mask[y, x]) for x, y in points]


@pytest.fixture(scope="module")
def snail_selector():
    return selection.ObjectSelector(read_rgb(SAMPLE_DIRECTORY / "snail.jpg"))


@pytest.mark.slow
@pytest.mark.parametrize("point", [SHELL, BODY])
def test_select_object_any_part_selects_whole_object(snail_selector, point):
    mask, expected = snail_selector.select_object(*point), read_mask(ROOT / "data/masks/snail.png")
    assert (mask & expected).sum() / (mask | expected).sum() > 0.6
    assert get_values(mask, SHELL, BODY, GROUND) == [True, True, False]


@pytest.mark.slow
def test_select_object_prefer_part_selects_only_that_part(snail_selector):
    mask = snail_selector.select_object(*BODY, prefer_part=True)
    assert get_values(mask, SHELL, BODY) == [False, True]


@pytest.mark.slow
def test_select_objects_gray_16_bit_discs_cover_their_edges_and_nothing_else():
    rows, columns = np.mgrid[:500, :900]
    centers = [(150, 250), (450, 100), (750, 300)]
    distances = np.array([np.hypot(columns - x, rows - y) for x, y in centers])
    pixels = np.where(distances.min(0) < 70, 9000, 50000).astype(np.uint16)[..., None]
    mask = selection.select_objects(pixels, centers[::2])
    selected_distance = distances[::2].min(0)
    assert mask[selected_distance < 75].all()
    assert not mask[selected_distance > 90].any()


@pytest.mark.parametrize("point", [(-1, 0), (30, 0), (0, 20), (float("nan"), 0)])
def test_select_objects_point_outside_image_raises_error(point):
    with pytest.raises(UserError, match="inside the 30x20 image"):
        selection.select_objects(np.zeros((20, 30, 3), np.uint8), [point])


def test_load_model_without_network_raises_user_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert not selection.is_model_cached()
    with pytest.raises(UserError, match="needs a network connection"):
        selection._load_model.__wrapped__()


@pytest.mark.slow
def test_import_of_editor_and_command_does_not_import_torch():
    script = (
        "import sys, inpaint_tf.web.server, inpaint_tf.commands.inpaint; "
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.slow
def test_command_select_flag_inpaints_only_the_objects_quietly(tmp_path):
    image, output = SAMPLE_DIRECTORY / "egrets.jpg", tmp_path / "output.png"
    (flagfile := tmp_path / "points.flags").write_text("--select=18%,90%\n--select=108,28")
    with start_command("inpaint", image=image, output=output, flagfile=flagfile) as command:
        assert (command.stdout.read(), command.wait()) == ("", 0)
    is_changed = (read_rgb(output) != read_rgb(image)).any(-1)
    assert get_values(is_changed, (54, 269), (108, 28), (160, 200)) == [True, True, False]
    assert is_changed.mean() < 0.05


@pytest.mark.parametrize(
    ("select", "message"),
    [(["1,2,3"], "must be X,Y"), ((5, 5), "must be X,Y"), ("5,5", "list"), ([(299, 0)], "inside")],
)
def test_inpaint_file_invalid_select_raises_error(tmp_path, select, message):
    with pytest.raises(UserError, match=message):
        inpaint_file(SAMPLE_DIRECTORY / "bee.jpg", select=select, output=tmp_path / "output.png")
