"""Downloads and reads the weights of pretrained ImageNet networks."""

from pathlib import Path

import numpy as np
import safetensors

from inpaint_core.errors import UserError
from inpaint_core.storage.hub import download_hub_file

FILE_NAME = "model.safetensors"
# Pinned, so that a later upload cannot change a loss or a metric.
REVISIONS = {
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
}


class PretrainedWeights:
    """The tensors of a safetensors file, by name.

    Args:
        repository: The model on huggingface.co, which is downloaded once if `file` is empty.
        file: The path of a local copy.
        parameter_name: The option through which the user passes `file`, for error messages.
    """

    def __init__(self, repository: str, file: str, parameter_name: str) -> None:
        self._hint = (
            f"Download {FILE_NAME} from huggingface.co/{repository} and pass `{parameter_name}`."
        )
        self._file = file or download_hub_file(
            repository, FILE_NAME, REVISIONS[repository], self._hint
        )

    def __getitem__(self, name: str) -> np.ndarray:
        """Returns a float32 tensor. Convolution kernels are [height, width, channels, filters]."""
        try:
            with safetensors.safe_open(Path(self._file).expanduser(), "numpy") as tensors:
                tensor = tensors.get_tensor(name).astype(np.float32)
        except (OSError, safetensors.SafetensorError) as error:
            raise UserError(f"Cannot read {name} in {self._file}: {error}. {self._hint}") from error
        return tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor
