"""Random inputs for the layer tests."""

import numpy as np


def sample_features(rng, channel_count, min_size=1):
    """Returns normal float32 [1 or 2, height, width, channel_count], with sizes below 20."""
    shape = rng.integers(1, 3), *rng.integers(min_size, 20, 2), channel_count
    return rng.normal(size=shape).astype(np.float32)
