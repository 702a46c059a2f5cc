"""The weights with which the PyTorch implementation of the balanced objective was recorded."""

import numpy as np

# Each discriminator's input channels, and the (kernel size, filters) of its convolutions.
DISCRIMINATORS = {
    "pixels": (8, [(4, 64), (4, 128), (4, 256), (3, 256)]),
    "features.0": (128, [(2, 96), (4, 128), (3, 128)]),
    "features.1": (256, [(2, 128), (3, 192), (4, 192)]),
    "features.2": (512, [(1, 192), (4, 192), (3, 192)]),
}


def generate_discriminator_weights():
    """Returns the trainable arrays by stored name."""
    rng, weights = np.random.RandomState(0), {}
    for prefix, (channel_count, layers) in DISCRIMINATORS.items():
        names = [*(f"convs.{index}" for index in range(len(layers))), "head"]
        for name, (size, filters) in zip(names, [*layers, (1, 1)], strict=True):
            shape = size, size, channel_count, filters
            weights[f"{prefix}.{name}.kernel"] = rng.uniform(-0.2, 0.2, shape).astype(np.float32)
            weights[f"{prefix}.{name}.bias"] = rng.uniform(-0.1, 0.1, filters).astype(np.float32)
            channel_count = filters
    return weights


def summarize_arrays(arrays):
    """Returns each array's L2 norm and its projection on a fixed random vector, as [count, 2]."""
    rng, vectors = np.random.RandomState(1), [x.astype(np.float64).ravel() for x in arrays]
    return np.array([(np.linalg.norm(x), x @ rng.normal(size=x.size)) for x in vectors])
