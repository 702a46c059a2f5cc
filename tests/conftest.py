import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # tests start other processes

import pytest
import tensorflow as tf

from inpaint_core.storage.cache import CACHE_VARIABLE
from inpaint_tf import Inpainter

# Tests run on one GPU if there is any, in true float32, and two logical CPUs are the replicas.
# This must come before any op runs.
tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[:1], "GPU")
tf.config.experimental.enable_tensor_float_32_execution(False)
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


@pytest.fixture(scope="session", autouse=True)
def isolate_graph_cache(tmp_path_factory):
    os.environ[CACHE_VARIABLE] = str(tmp_path_factory.mktemp("graph_cache"))


@pytest.fixture(scope="session")
def inpainter():
    return Inpainter.load("pepsi")


@pytest.fixture(autouse=True)
def propagate_logs(monkeypatch):
    """A command that a test calls in this process must not take over the loggers."""
    monkeypatch.setattr("inpaint_tf.commands.runner._configure_logging", lambda: None)
