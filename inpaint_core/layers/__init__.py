"""Convolutions, padding and spectral normalization, with CPU-optimized kernels."""

import keras

from inpaint_core.errors import UserError

if (_backend := keras.config.backend()) != "tensorflow":
    raise UserError(
        f"The Keras backend must be 'tensorflow', got {_backend!r}: import inpaint_tf before "
        "keras and tensorflow, or set KERAS_BACKEND=tensorflow."
    )
