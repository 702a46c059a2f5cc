"""The on-disk cache of traced graphs."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.hardware import KernelConfig, get_local_target
from inpaint_core.storage.cache import CACHE_VARIABLE
from inpaint_tf import Inpainter, UserError, graph_cache
from inpaint_tf.model_loading import StoredModel
from tests.helpers import FIXTURE_DIRECTORY
from tests.pipeline.samples import create_disk_mask, generate_texture

pytestmark = pytest.mark.slow

WEIGHTS_PATH = FIXTURE_DIRECTORY / "format_1/weights.npz"
IMAGE = generate_texture(32, 32)
MASK = create_disk_mask(IMAGE, 8)


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def is_traced(options=None):
    """Loads and checks a function with control flow, and returns whether that traced it."""
    calls = []

    def double_values(x):
        calls.append(x)
        return tf.cond(x[0] > 0, lambda: 2 * x, lambda: x)

    model = StoredModel.read(WEIGHTS_PATH)
    with mock.patch.object(StoredModel, "build_generator"):
        cache = graph_cache.GraphCache(model, KernelConfig(), options)
        function = cache.load_function(double_values, [tf.TensorSpec([None])])
    assert function(tf.constant([1.0, 2.0])).numpy().tolist() == [2, 4]
    return bool(calls)


def test_function_is_traced_once_for_each_option():
    assert [is_traced(option) for option in (1, 1, 2, 1)] == [True, False, True, False]


def test_stale_entry_is_replaced(cache_directory, monkeypatch):
    is_traced()
    monkeypatch.setattr(graph_cache, "compute_fingerprint", lambda: "other source code")
    assert [is_traced(), is_traced()] == [True, False]
    assert len(list(cache_directory.rglob("*.npz"))) == 1


@pytest.mark.parametrize("damage", ["truncate", "flip", "delete"])
def test_damaged_entry_is_replaced(cache_directory, damage):
    is_traced()
    [path] = cache_directory.rglob("*.npz")
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data[:100] if damage == "truncate" else data)
    if damage == "delete":
        path.unlink()
    assert [is_traced(), is_traced()] == [True, False]


def test_unwritable_directory_still_gives_result(cache_directory):
    cache_directory.write_text("a file")
    assert [is_traced(), is_traced()] == [True, True]


@pytest.mark.parametrize("name", ["pepsi", "structure"])
def test_cached_graph_uses_current_weights_and_builds_no_generator(name, tmp_path):
    model, baseline = StoredModel.read(name), Inpainter.load(name)(IMAGE, MASK)
    for array in model.weights.values():
        array *= 0.9
    model.write(tmp_path / "other.npz")

    with mock.patch.object(StoredModel, "build_generator", side_effect=AssertionError):
        actual = Inpainter.load(tmp_path / "other.npz")(IMAGE, MASK)

    generator = model.build_generator(KernelConfig(get_local_target()))
    np.testing.assert_array_equal(actual, Inpainter(generator, 256)(IMAGE, MASK))
    assert (actual != baseline).any()


def test_mismatched_weights_raise_despite_cached_graph(tmp_path):
    Inpainter.load(WEIGHTS_PATH)(IMAGE, MASK)
    model = StoredModel.read(WEIGHTS_PATH)
    model.weights.popitem()
    model.write(tmp_path / "other.npz")
    with pytest.raises(UserError, match="do not match the model"):
        Inpainter.load(tmp_path / "other.npz")
