"""LPIPS against values recorded from `lpips.LPIPS(net="vgg")`, version 0.1.4, on the same VGG."""

import json

import numpy as np
import pytest

from inpaint_tf.evaluation.networks import Lpips
from tests.helpers import FIXTURE_DIRECTORY


@pytest.mark.slow
def test_lpips_matches_lpips_package():
    image = np.load(FIXTURE_DIRECTORY / "pepsi_oracle.npz")["images"][0]
    predictions = np.stack([image, image[:, ::-1], image // 2, np.roll(image, 1, 0), image & 0xF0])
    expected = json.loads((FIXTURE_DIRECTORY / "lpips_values.json").read_text())
    np.testing.assert_allclose(Lpips()(predictions, image), expected, atol=2e-5)
