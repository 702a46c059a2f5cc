"""Which existing files `inpaint` may replace."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.files.samples import MASK, fake_inpaint, find_changed_pixels, run_inpaint, save_image


def test_existing_output_requires_overwrite():
    save_image("other.png")
    Path("link.png").symlink_to("image.png")
    Path("dangling.png").symlink_to("missing.png")
    for output in ("./image.png", "other.png", "link.png", "dangling.png", "mask.png", "."):
        assert "--overwrite" in run_inpaint(output=output)
    assert not find_changed_pixels("image.png").any()
    assert not find_changed_pixels("other.png").any()
    assert run_inpaint(output="image.png", overwrite=True) is None
    np.testing.assert_array_equal(find_changed_pixels("image.png"), MASK)


def test_overwrite_of_symlink_writes_its_target():
    save_image("library/a.png")
    Path("link.png").symlink_to("library/a.png")
    assert run_inpaint("link.png", "link.png", overwrite=True) is None
    assert Path("link.png").is_symlink()
    np.testing.assert_array_equal(find_changed_pixels("library/a.png"), MASK)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_overwrite_of_pipe_is_rejected():
    os.mkfifo("out.png")
    assert "a device or a pipe" in run_inpaint(overwrite=True)
    assert Path("out.png").is_fifo()


def test_output_created_during_inpainting_is_kept(set_inpainter):
    def create_output_and_inpaint(pixels, mask, **_):
        Path("out.png").write_text("concurrent")
        return fake_inpaint(pixels, mask)

    set_inpainter(create_output_and_inpaint)
    assert "--overwrite" in run_inpaint()
    assert Path("out.png").read_text() == "concurrent"
