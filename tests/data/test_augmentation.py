"""The augmented crops and the diverse masks."""

import numpy as np
import pytest

from inpaint_core.config import DataConfig
from inpaint_core.data import augmentation
from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import TrainingExamples, create_rng
from inpaint_core.masks.generators import generate_diverse_mask
from tests.helpers import SAMPLE_DIRECTORY


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (32, 32), (500, 301)])
@pytest.mark.parametrize("synthetic_probability", [0, 1])
def test_sample_augmented_image_any_source_gives_square(shape, synthetic_probability, monkeypatch):
    monkeypatch.setattr(augmentation, "SYNTHETIC_PROBABILITY", synthetic_probability)
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    original = image.copy()
    results = [
        augmentation.sample_augmented_image(image, lambda: image, 32, create_rng(seed))
        for seed in range(30)
    ]
    assert {(result.shape, result.dtype.name) for result in results} == {((32, 32, 3), "uint8")}
    assert len({result.tobytes() for result in results}) == len(results)
    np.testing.assert_array_equal(image, original)


def test_training_examples_augmented_depend_only_on_seed_and_index(monkeypatch):
    monkeypatch.setattr(augmentation, "SYNTHETIC_PROBABILITY", 0.5)
    config = DataConfig(image_size=32, crop="augmented", masks="diverse")
    first, second = (TrainingExamples(open_dataset(str(SAMPLE_DIRECTORY)), config) for _ in "12")
    indices = [0, 1, 23, 24, 100]
    np.testing.assert_equal([first[i] for i in indices], [second[i] for i in indices[::-1]][::-1])


def test_generate_diverse_mask_area_is_bounded_and_independent_of_size():
    ratios = np.array(
        [
            [generate_diverse_mask(create_rng(i), size).mean() for i in range(300)]
            for size in (64, 256)
        ]
    )
    assert 0.01 < ratios.min() < 0.03
    assert 0.5 < ratios.max() < 0.65
    np.testing.assert_allclose(ratios.mean(1), 0.22, atol=0.03)
