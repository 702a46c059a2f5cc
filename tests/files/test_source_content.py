"""The command keeps a JPEG's blocks and gain map, and reports content that it cannot keep."""

from pathlib import Path

import numpy as np
import pytest

from tests.files.samples import read_pixels, run_inpaint, save_image
from tests.image_io import hdr_samples


def test_jpeg_output_is_identical_away_from_mask():
    save_image("image.jpg", quality=70)
    assert run_inpaint("image.jpg", "out.jpg") is None
    np.testing.assert_array_equal(read_pixels("out.jpg")[33:], read_pixels("image.jpg")[33:])


def test_gain_map_is_inpainted_in_place_where_pixels_do_not_change(set_inpainter, caplog):
    set_inpainter(lambda pixels, *_, **__: pixels)
    path = Path("image.jpg")
    path.write_bytes(hdr_samples.create_ultra_hdr(hdr_samples.create_gains()))
    save_image("mask.png", hdr_samples.MASK)
    assert run_inpaint(path, path, overwrite=True) is None
    gains, _ = hdr_samples.split_ultra_hdr(path.read_bytes())
    np.testing.assert_allclose(gains, hdr_samples.BACKGROUND_GAIN, atol=6)
    assert not caplog.records


@pytest.mark.parametrize(("format", "name"), [("HEIF", "image.heic"), ("AVIF", "image.avif")])
def test_lost_gain_map_is_named_and_original_is_not_replaced(format, name, caplog):
    Path(name).write_bytes(source := hdr_samples.create_heif_with_gain_map(format))
    assert "would lose its HDR gain map" in run_inpaint(name, name, overwrite=True)
    assert Path(name).read_bytes() == source
    assert run_inpaint(name, f"out_{name}") is None
    assert caplog.messages == [f"out_{name} lacks the HDR gain map of {name}."]


def test_size_beyond_output_format_is_refused_before_inpainting(set_inpainter):
    set_inpainter(None)
    save_image("wide.png", np.zeros((4, 33_000), np.uint8))
    assert "<= 32,768 pixels" in run_inpaint("wide.png", "out.avif", "--box=0,0,2,2", mask=None)
