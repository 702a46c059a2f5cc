"""The base class of composite layers."""

import keras

from inpaint_core.tensor_ops import Shape


class Block(keras.Layer):
    """A layer whose weights all belong to its sublayers."""

    def build(self, input_shape: Shape) -> None:
        """Creates nothing: each sublayer creates its weights on its first call."""
