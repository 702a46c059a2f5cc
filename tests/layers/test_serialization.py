"""The registered layers, inside a user's Keras model."""

import keras
import numpy as np

from inpaint_core.layers.convolution import MirrorConv
from pepsi_tf.attention import ContextualAttention
from structure_tf.fusion import AdaptiveFusionBlock, GatedUnit
from tests.helpers import FIXTURE_DIRECTORY
from tests.layers.inputs import sample_features


def test_registered_layers_save_and_load_with_identical_outputs(tmp_path):
    features, masks = keras.Input((None, None, 8)), keras.Input((None, None, 1))
    attended = ContextualAttention("cosine")(MirrorConv(8, 3)(features), masks)
    model = keras.Model([features, masks], AdaptiveFusionBlock()(GatedUnit()(features), attended))
    x = sample_features(np.random.default_rng(0), 8, min_size=4)
    inputs = [x, (x[..., :1] > 0).astype(np.float32)]
    model.save(tmp_path / "model.keras")
    restored = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(restored(inputs), model(inputs))


def test_registered_layers_format_1_file_gives_recorded_outputs():
    expected = np.load(FIXTURE_DIRECTORY / "format_1/layers_expected.npz")
    model = keras.saving.load_model(FIXTURE_DIRECTORY / "format_1/layers.keras")
    result = model([expected["features"], expected["holes"]])
    np.testing.assert_allclose(result, expected["result"], atol=1e-5)
