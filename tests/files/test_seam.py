"""Continuity across the left and right edges of a 360° panorama."""

from unittest import mock

import cv2
import numpy as np
import pytest

from inpaint_tf.files.seam import inpaint_across_seam
from tests.files.samples import fake_inpaint, read_pixels, run_inpaint, save_image

HEIGHT, WIDTH = 200, 400


def save_panorama(path, pixels, full_width=WIDTH):
    tags = {
        "ProjectionType": "equirectangular",
        "FullPanoWidthPixels": full_width,
        "FullPanoHeightPixels": full_width // 2,
        "CroppedAreaImageWidthPixels": WIDTH,
        "CroppedAreaImageHeightPixels": HEIGHT,
        "CroppedAreaLeftPixels": 0,
        "CroppedAreaTopPixels": 0,
    }
    attributes = " ".join(f'GPano:{name}="{value}"' for name, value in tags.items())
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" {attributes}/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    save_image(path, pixels, lossless=True, xmp=xmp.encode())


def generate_periodic_image():
    noise = np.random.default_rng(0).normal(size=(HEIGHT, WIDTH, 3))
    blurred = cv2.GaussianBlur(np.tile(noise, (1, 3, 1)), (0, 0), 20)[:, WIDTH:-WIDTH]
    return np.clip(128 + 35 * blurred / blurred.std(), 0, 255).astype(np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "region", [np.s_[70:130, np.r_[-30:30]], np.s_[150:, :]], ids=["seam", "nadir"]
)
def test_panorama_is_continuous_across_seam(inpainter, set_inpainter, region):
    set_inpainter(inpainter)
    pixels, mask = generate_periodic_image(), np.zeros((HEIGHT, WIDTH), bool)
    mask[region] = True
    save_panorama("panorama.webp", pixels)
    save_image("mask.png", mask)
    assert run_inpaint("panorama.webp") is None
    output = read_pixels("out.png").astype(int)
    np.testing.assert_array_equal(output[~mask], pixels[~mask])
    assert np.abs(output[:, 0] - output[:, -1])[mask.any(1)].mean() <= 4


def test_hole_across_seam_is_inpainted_once_and_centered():
    mask = np.isin(np.arange(20), [18, 19, 0, 1])[None]
    inpaint = mock.Mock(side_effect=lambda pixels, *_: pixels)
    inpaint_across_seam(inpaint, np.zeros((1, 20, 3)), mask, None)
    [((_, rolled_mask, _), _)] = inpaint.call_args_list
    assert np.flatnonzero(rolled_mask).tolist() == [8, 9, 10, 11]


@pytest.mark.parametrize(("full_width", "call_count"), [(WIDTH, 2), (2 * WIDTH, 1)])
def test_panorama_wraps_only_if_it_spans_360_degrees(set_inpainter, full_width, call_count):
    set_inpainter(inpaint := mock.Mock(side_effect=fake_inpaint))
    save_panorama("panorama.webp", generate_periodic_image(), full_width)
    assert run_inpaint("panorama.webp", mask=None, box="0,-20,0,0") is None
    assert inpaint.call_count == call_count


@pytest.mark.parametrize("seed", range(40))
def test_seam_passes_join_every_adjacent_column_pair(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.choice([2, 3, 17, 64]))
    mask = rng.random((4, width)) < rng.choice([0.05, 0.3, 0.9])
    mask[0, rng.integers(width)] = True
    avoid = rng.random(mask.shape) < 0.5
    columns = np.broadcast_to(np.arange(width), mask.shape)
    pixels = np.dstack([columns, avoid, np.zeros_like(columns)])
    cut_columns = []

    def mark_hole(rolled_pixels, rolled_mask, rolled_avoid):
        np.testing.assert_array_equal(rolled_avoid, rolled_pixels[..., 1])
        cut_columns.append(int(rolled_pixels[0, 0, 0]))
        return np.dstack([rolled_pixels[..., :2], rolled_pixels[..., 2] | rolled_mask])

    output = inpaint_across_seam(mark_hole, pixels, mask, avoid)

    np.testing.assert_array_equal(output, np.dstack([columns, avoid, mask]))
    first_cut = cut_columns[0]
    does_cut_touch_hole = mask[:, [first_cut - 1, first_cut]].any()
    assert len(set(cut_columns)) == (2 if does_cut_touch_hole else 1)
