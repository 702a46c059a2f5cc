"""Random masks, and masks sampled from a directory."""

import cv2
import numpy as np
import pytest
from PIL import Image

from inpaint_core.data.examples import create_rng
from inpaint_core.errors import UserError
from inpaint_core.masks import generators


def generate_masks(masks, count, size):
    generate_mask = generators.create_mask_generator(str(masks))
    return np.stack([generate_mask(create_rng(index), size) for index in range(count)])


def save_masks(directory, masks):
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(directory / f"{index}.png")


@pytest.mark.parametrize("size", [64, 256])
@pytest.mark.parametrize(
    ("kind", "expected_ratio"),
    [
        ("strokes", 0.45),
        ("free_form", 0.15),
        ("square", 0.25),
        ("by_ratio", 0.3),
        ("objects", 0.15),
    ],
)
def test_generator_mean_ratio_matches_its_docstring(kind, expected_ratio, size):
    masks = generate_masks(kind, 300, size)
    assert masks.mean() == pytest.approx(expected_ratio, abs=0.03)
    assert masks.any((1, 2)).all()


@pytest.mark.parametrize(("min_ratio", "max_ratio"), generators.MASK_RATIO_BINS)
def test_mask_with_ratio_stays_in_bin(min_ratio, max_ratio):
    for index in range(40):
        mask = generators.generate_mask_with_ratio(min_ratio, max_ratio, create_rng(index), 128)
        assert min_ratio <= mask.mean() < max_ratio


def test_object_mask_has_up_to_three_compact_components():
    for mask in generate_masks("objects", 50, 256).view(np.uint8):
        assert 1 <= cv2.connectedComponents(mask)[0] - 1 <= 3
        assert cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 5))).sum() > 0.9 * mask.sum()


def test_repeated_kind_is_sampled_proportionally():
    areas = generate_masks("square,objects, square,square", 400, 64).sum((1, 2))
    assert np.mean(areas == 32 * 32) == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize("masks", ["circles", "square,circles"])
def test_unknown_kind_raises(masks):
    with pytest.raises(UserError, match=f"`masks` must be a directory or .*, got '{masks}'"):
        generators.create_mask_generator(masks)


def test_directory_masks_are_sampled_and_resized(tmp_path):
    masks = np.zeros((2, 64, 64), bool)
    masks[0, :32], masks[1, :, :32] = True, True
    save_masks(tmp_path, masks)
    actual = {mask.tobytes() for mask in generate_masks(tmp_path, 12, 32)}
    assert actual == {mask[::2, ::2].tobytes() for mask in masks}


def test_directory_with_large_opaque_layer_uses_opaque_region(tmp_path):
    mask = np.tile(np.arange(32) < 20, (32, 1))
    save_masks(tmp_path, [mask[..., None] * np.uint8([0, 0, 0, 255])])
    np.testing.assert_array_equal(generate_masks(tmp_path, 1, 32)[0], mask)


def test_directory_of_inverted_masks_raises(tmp_path):
    save_masks(tmp_path, ~generate_masks("by_ratio", 20, 64))
    with pytest.raises(UserError, match="invert the masks"):
        generators.create_mask_generator(str(tmp_path))


def test_directory_with_one_large_mask_is_accepted(tmp_path):
    large_mask = ~generators.generate_mask_with_ratio(0.1, 0.2, create_rng(), 64)
    save_masks(tmp_path, [large_mask, *generate_masks("by_ratio", 19, 64)])
    assert generate_masks(tmp_path, 100, 64).mean((1, 2)).max() > 0.8
