"""The example deployment's files are consistent. No test runs the TF Serving binary."""

from pathlib import PurePosixPath

import yaml
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from tests.helpers import ROOT

EXAMPLE_DIRECTORY = ROOT / "docs/examples"
SERVICE = yaml.safe_load((EXAMPLE_DIRECTORY / "compose.yaml").read_text())["services"]["inpaint"]
FLAGS = dict(argument.split("=") for argument in SERVICE["command"])


def resolve_container_path(path):
    for volume in SERVICE["volumes"]:
        source, target, _ = volume.split(":")
        if PurePosixPath(path).is_relative_to(target):
            return (EXAMPLE_DIRECTORY / source / PurePosixPath(path).relative_to(target)).resolve()
    raise AssertionError(f"No volume contains {path}")


def test_compose_mounts_every_configuration_file():
    paths = {resolve_container_path(v) for flag, v in FLAGS.items() if flag.endswith("_file")}
    assert paths == set(EXAMPLE_DIRECTORY.resolve().glob("*.config"))


def test_model_configuration_pins_first_version_of_documented_export():
    text = resolve_container_path(FLAGS["--model_config_file"]).read_text()
    server_config = text_format.Parse(text, model_server_config_pb2.ModelServerConfig())
    [model] = server_config.model_config_list.config
    assert resolve_container_path(model.base_path) == ROOT.resolve() / "serving/inpaint"
    assert model.model_version_policy.specific.versions == [1]
