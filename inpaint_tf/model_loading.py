"""Loads a MODEL: bundled weights, a run, a weights or `.keras` file, an export or a Hub file."""

import dataclasses
import hashlib
import json
import os
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inpaint_core.config import ModelConfig
from inpaint_core.errors import UserError
from inpaint_core.storage.archive import (
    ZIP_READ_ERRORS,
    Archive,
    Arrays,
    parse_versioned_json,
    read_archive,
    validate_compression_ratio,
    write_archive,
)
from inpaint_core.storage.hub import download_hub_file
from inpaint_core.storage.run_directory import RunDirectory
from inpaint_tf.architectures import ARCHITECTURES, DEFAULT_MODEL, get_architecture

if TYPE_CHECKING:
    from inpaint_core.hardware import KernelConfig
    from inpaint_core.model import Generator

BUNDLED_DIRECTORY = Path(__file__).with_name("weights")
EXPORT_CONFIG = "assets.extra/model.json"
EXPORT_VARIABLES = "variables/variables.data-00000-of-00001"
HUB_PREFIX, HUB_FILE = "hf:", "weights.npz"
HUB_PATTERN = re.compile(r"hf:([\w.-]+/[\w.-]+)(?:/([^@]+))?(?:@(.+))?")
PROVENANCE_KEYS = ("step", "run", "recipe")  # each is optional
MODEL_HELP = (
    f"{' or '.join(ARCHITECTURES)} (bundled), a run directory, an .npz or .keras file, an export "
    "directory or hf:OWNER/REPO."
)


def load_generator(
    model: str | os.PathLike[str] = DEFAULT_MODEL, kernels: KernelConfig | None = None
) -> Generator:
    """Loads the generator of a MODEL as a trainable `keras.Model`.

    Example:
        generator = load_generator("pepsi")
        inpainted_images = generator.predict([images, masks])

    Args:
        model: "pepsi" or "structure" (bundled), a run directory, an `.npz` or `.keras` file, an
            export directory, or "hf:OWNER/REPO".
        kernels: Selects the kernels and the precision; by default, standard float32 kernels.

    Returns:
        A model that maps `images`, floats [batch, height, width, 3] in [-1, 1], and `masks`,
        [batch, height, width, 1] with 1 in the hole, to the inpainted images.
    """
    from inpaint_core.hardware import DEFAULT_KERNELS

    return StoredModel.read(model).build_generator(kernels or DEFAULT_KERNELS)


@dataclasses.dataclass(frozen=True)
class StoredModel:
    """A generator's configuration and arrays. Reading one executes no code from its files."""

    name: str
    archive: Archive

    @classmethod
    def read(cls, model: str | os.PathLike[str] = DEFAULT_MODEL) -> StoredModel:
        """Reads a MODEL, as `load_generator` defines it, or raises `UserError`."""
        return cls(os.fspath(model), _read_model(model))

    def __post_init__(self) -> None:
        _parse_model_config(self.archive.header, self.name)

    @property
    def config(self) -> ModelConfig:
        return _parse_model_config(self.archive.header, self.name)

    @property
    def header(self) -> dict[str, Any]:
        """The configuration and the provenance, which every export of the weights carries."""
        header = self.archive.header
        provenance = {key: header[key] for key in PROVENANCE_KEYS if key in header}
        return self.config.to_dict() | provenance

    @property
    def weights(self) -> Arrays:
        """The generator's arrays, by attribute path."""
        return self.archive.groups.get("generator", {})

    def compute_sha256(self) -> str:
        """Returns the hex digest of the weights file, the checkpoint, or the export's variables."""
        assert self.archive.file
        with self.archive.file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def build_generator(self, kernels: KernelConfig) -> Generator:
        """Returns a generator with these weights, which is trainable unless `kernels.is_frozen`."""
        from inpaint_core.storage.variables import assign_variables, get_named_variables

        generator = self.config.build_generator(kernels=kernels)
        assign_variables(get_named_variables(generator), self.weights, self.name)
        generator.trainable = not kernels.is_frozen
        return generator

    def write(self, path: Path, dtype: str = "float32") -> None:
        """Writes the generator's arrays, cast to `dtype`, as a weights file at `path`."""
        if any(np.abs(array).max() > np.finfo(dtype).max for array in self.weights.values()):
            raise UserError(f"The weights in {self.name} are too large for {dtype}.")
        weights = {name: array.astype(dtype) for name, array in self.weights.items()}
        write_archive(path, Archive(self.header, {"generator": weights}))


def list_export_versions(directory: Path) -> list[int]:
    """Returns the version numbers that TF Serving finds in `directory`, in ascending order."""
    return sorted(int(child.name) for child in directory.glob("*") if child.name.isdecimal())


def _parse_model_config(header: dict[str, Any], source: object) -> ModelConfig:
    name, image_size = header.get("architecture"), header.get("image_size")
    if not (isinstance(name, str) and isinstance(image_size, int) and image_size > 0):
        raise UserError(
            f"{source} must specify an architecture and a positive image_size, got {name!r} and "
            f"{image_size!r}."
        )
    return ModelConfig(name, get_architecture(name).network.from_dict(header), image_size)


def _read_model(model: str | os.PathLike[str]) -> Archive:
    if isinstance(model, str) and model in ARCHITECTURES:
        if not (path := BUNDLED_DIRECTORY / f"{model}.npz").exists():
            raise UserError(f"No weights are bundled for {model}: train a model first.")
    elif isinstance(model, str) and model.startswith(HUB_PREFIX):
        path = _download_from_hub(model)
    else:
        path = Path(model).expanduser()
    if path.is_file():
        return _read_keras_file(path) if path.suffix == ".keras" else read_archive(path)
    if (run_directory := RunDirectory(path)).read_config():
        checkpoint = run_directory.read_latest_checkpoint()
        if checkpoint.header["step"] == 0:
            raise UserError(f"{path} has no checkpoint after step 0 yet: continue the run.")
        return checkpoint
    latest_versions = [path / str(version) for version in list_export_versions(path)[-1:]]
    for directory in [path, *latest_versions]:
        if (directory / EXPORT_CONFIG).exists():
            return _read_export(directory)
    raise UserError(f"There is no model at {path}: expected {MODEL_HELP}")


def _download_from_hub(model: str) -> Path:
    """Returns the cached path of hf:OWNER/REPO[/FILE][@REVISION], downloading it if necessary."""
    if not (match := HUB_PATTERN.fullmatch(model)):
        raise UserError(f"A Hub model must be hf:OWNER/REPO[/FILE][@REVISION], got {model!r}.")
    repository, file_name, revision = match[1], match[2] or HUB_FILE, match[3]
    hint = "Check the names, the network, and HF_TOKEN if the repository is private."
    return download_hub_file(repository, file_name, revision, hint)


def _read_keras_file(path: Path) -> Archive:
    """Builds the generator from validated options, so Keras deserializes no object of the file."""
    from inpaint_core.storage.variables import get_named_variables, read_variables

    architecture_names = {
        architecture.network.GENERATOR_CLASS: name for name, architecture in ARCHITECTURES.items()
    }
    try:
        validate_compression_ratio(path)
        with zipfile.ZipFile(path) as zip_file:
            saved = json.loads(zip_file.read("config.json"))
        class_path = f"{saved['module']}:{saved['class_name']}"
        if class_path not in architecture_names:
            raise ValueError(f"its class is {saved['class_name']}")
        header = saved["config"] | {"architecture": architecture_names[class_path]}
        config = _parse_model_config(header, "config.json")
        generator = config.build_generator()
        generator.load_weights(path)
    except (*ZIP_READ_ERRORS, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{path} is corrupt or is not a saved generator ({cause}).") from error
    weights = read_variables(get_named_variables(generator))
    return Archive(config.to_dict(), {"generator": weights}, path)


def _read_export(directory: Path) -> Archive:
    """Reads only the variables. The graph, which could contain any op, is never loaded."""
    import tensorflow as tf

    header = parse_versioned_json((directory / EXPORT_CONFIG).read_bytes(), directory)
    try:
        reader = tf.train.load_checkpoint(str(directory / "variables" / "variables"))
        weights = {
            name: reader.get_tensor(f"weights/{index}/.ATTRIBUTES/VARIABLE_VALUE")
            for index, name in enumerate(header.pop("weights"))
        }
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise UserError(f"The variables in {directory} are missing or corrupt.") from error
    return Archive(header, {"generator": weights}, directory / EXPORT_VARIABLES)
