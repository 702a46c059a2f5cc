"""The losses between images, and their selection by weight."""

import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.config import Recipe
from inpaint_core.hardware import KernelConfig
from inpaint_core.losses.feature_losses import compute_perceptual_loss, compute_style_loss
from inpaint_core.losses.image_losses import ImageLosses, sum_loss_terms


def test_feature_losses_match_two_stream_equations_9_and_10():
    names = [f"relu{block}_{index}" for block in range(1, 6) for index in (1, 2, 3)]
    arrays = np.random.default_rng(0).normal(size=(2, len(names), 2, 3, 4, 5)).astype(np.float32)
    activations = [dict(zip(names, tf.unstack(values), strict=True)) for values in arrays]
    grams = np.einsum("...hwc,...hwd->...cd", arrays, arrays) / (3 * 4 * 5)

    def sum_errors(values, layers):
        return sum(np.abs(np.subtract(*values[:, names.index(name)])).mean() for name in layers)

    perceptual = sum_errors(arrays, [name for name in names if name.endswith("_1")])
    style = sum_errors(grams, ["relu2_2", "relu3_3", "relu4_3", "relu5_2"])
    assert float(compute_perceptual_loss(*activations)) == pytest.approx(perceptual, 1e-5)
    assert float(compute_style_loss(*activations)) == pytest.approx(style, 1e-5)


def test_tint_loss_penalizes_only_color_cast_and_loads_no_vgg():
    image_losses = ImageLosses(Recipe(tint_weight=3.0, vgg_weights="missing"), KernelConfig())
    gray = tf.zeros([1, 16, 16, 3])
    red_stripes = gray + np.resize([0.3, -0.3], (16, 1)) * [1, 0, 0]
    for images in (gray + 0.3, red_stripes):
        assert float(image_losses(images, gray, tint=3.0)["tint"].value) < 1e-6
    terms = image_losses(gray + np.float32([0.3, 0, 0]), gray, tint=3.0, lpips=0.0)
    assert list(terms) == ["tint"]
    assert float(sum_loss_terms(terms)) == pytest.approx(0.4, 1e-5)


@pytest.mark.slow
def test_image_losses_vgg_uses_the_kernel_config():
    images = np.random.default_rng(0).normal(size=(1, 46, 50, 3)).astype(np.float32)
    standard, winograd, bfloat16 = (
        ImageLosses(Recipe(style_weight=1.0, vgg_blocks=2), kernels).vgg(images)["relu2_2"]
        for kernels in (KernelConfig(), KernelConfig("cpu"), KernelConfig(precision="bfloat16"))
    )
    assert (standard.dtype, bfloat16.dtype) == (tf.float32, tf.bfloat16)
    assert 0 < np.abs(winograd - standard).max() < 1e-3
