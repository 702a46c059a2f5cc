"""The pretrained backbones against features recorded from timm."""

import json

import numpy as np
import pytest

from inpaint_core.backbones.inception import InceptionV3
from inpaint_core.backbones.vgg import Vgg16
from inpaint_core.tensor_ops import to_float
from tests.helpers import FIXTURE_DIRECTORY

pytestmark = pytest.mark.slow

TIMM_FEATURES = json.loads((FIXTURE_DIRECTORY / "timm_features.json").read_text())


@pytest.fixture
def images():
    """The input from which `TIMM_FEATURES` was recorded."""
    return np.load(FIXTURE_DIRECTORY / "pepsi_oracle.npz")["images"][:1]


def test_inception_features_match_timm(images):
    actual = InceptionV3()(images)[0, ::128]
    np.testing.assert_allclose(actual, TIMM_FEATURES["inception"], atol=1e-4)


def test_vgg_features_match_timm(images):
    features = Vgg16()(to_float(images))
    for layer_name, expected_means in TIMM_FEATURES["vgg"].items():
        actual_means = features[layer_name][0, ..., :4].numpy().mean((0, 1), np.float64)
        np.testing.assert_allclose(actual_means, expected_means, atol=1e-4)
