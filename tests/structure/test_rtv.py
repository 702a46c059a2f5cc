"""RTV smoothing against a direct sparse solver."""

import numpy as np
import pytest
import tensorflow as tf

from structure_tf.config import TwoStreamRecipe
from structure_tf.rtv import remove_texture
from tests.helpers import load_sample_images
from tests.references.rtv import compute_reference_rtv

pytestmark = pytest.mark.slow


def test_remove_texture_default_iterations_reach_40_db_psnr():
    images = load_sample_images(4, 256) / 255
    results = remove_texture(tf.constant(images, tf.float32), TwoStreamRecipe().rtv_iterations)
    for result, image in zip(results.numpy(), images, strict=True):
        expected = compute_reference_rtv(image)
        assert -10 * np.log10(np.mean((result - expected) ** 2)) >= 40
        assert -10 * np.log10(np.mean((image - expected) ** 2)) < 33  # the identity must fail


def test_remove_texture_constant_image_is_unchanged():
    np.testing.assert_allclose(remove_texture(tf.fill([2, 32, 32, 3], 0.4), 160), 0.4, atol=1e-5)
