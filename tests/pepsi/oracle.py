"""The outputs of the PEPSI authors' TensorFlow 1 code, and the weights that produced them."""

import functools

import numpy as np

from tests.helpers import FIXTURE_DIRECTORY

ORACLE = np.load(FIXTURE_DIRECTORY / "pepsi_oracle.npz")
# Each layer's (kernel size, filters).
ENCODER = [(5, 32), (3, 64), (3, 64), (3, 128), (3, 128)] + [(3, 256)] * 5
DECODER = [(3, filters) for filters in (128, 128, 64, 64, 32, 32, 16, 16, 3)]
RED = [(5, filters) for filters in (64, 128, 256, 256, 256, 512)]


@functools.cache
def generate_oracle_weights():
    """Returns the trainable arrays by group and stored name, in the oracle's gradient order."""
    rng = np.random.RandomState(0)  # NumPy guarantees that this legacy stream is stable
    weights = {"generator": {}, "discriminator": {}}
    for group, name_format, channel_count, layers in [
        ("generator", "encoder.{}", 4, ENCODER),
        ("generator", "merge", 512, [(1, 256)]),
        ("generator", "decoder.{}", 256, DECODER),
        ("discriminator", "convs.{}", 3, RED),
    ]:
        for index, (size, filters) in enumerate(layers):
            limit = np.sqrt(4 / (size * size * channel_count))  # preserves the activation scale
            name, shape = name_format.format(index), (size, size, channel_count, filters)
            weights[group][f"{name}.kernel"] = rng.uniform(-limit, limit, shape).astype(np.float32)
            weights[group][f"{name}.bias"] = rng.uniform(-0.1, 0.1, filters).astype(np.float32)
            channel_count = filters
    weights["discriminator"]["head.kernel"] = rng.uniform(-1, 1, (4, 4, 512)).astype(np.float32)
    weights["discriminator"]["head.bias"] = rng.uniform(-0.5, 0.5, (4, 4)).astype(np.float32)
    return weights


def compute_singular_vectors(arrays):
    """Returns the converged `u` of each spectral convolution in `arrays`, by stored name."""
    vectors = {}
    for name, kernel in arrays.items():
        if "convs." in name and name.endswith(".kernel"):
            matrix = kernel.reshape(-1, kernel.shape[-1]).astype(np.float64)
            vectors[name.replace(".kernel", ".u")] = np.linalg.eigh(matrix.T @ matrix)[1][:, -1:]
    return vectors
