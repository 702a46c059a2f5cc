"""`Generator`: the Keras model that training, evaluation, export and `Inpainter` share.

Throughout, `images` are floats [batch, height, width, 3] in [-1, 1], and `masks` are floats
[batch, height, width, 1]: 1 in the hole and 0 on known pixels.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import keras
import tensorflow as tf

from inpaint_core.errors import UserError
from inpaint_core.hardware import DEFAULT_KERNELS, KernelConfig
from inpaint_core.layers.padding import pad_reflect
from inpaint_core.tensor_ops import Shape, Size, ceil_divide, get_dimensions, to_float, to_uint8


class Generator(keras.Model):
    """An inpainting network for images of any size. Subclasses implement `generate`.

    Args:
        image_size: The side length of the training images. It is saved with the model, and sets
            the window size of the inpainting pipeline. It does not restrict the input size.
        kernels: Selects the kernels and the precision. It is not saved with the model.
        **kwargs: `name` and `trainable`, as for any `keras.Model`.
    """

    SIZE_MULTIPLE: ClassVar[int]  # `generate` requires a height and width divisible by this
    MIN_SIZE = 32  # and at least this

    def __init__(
        self, *, image_size: int = 256, kernels: KernelConfig = DEFAULT_KERNELS, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, dtype=kernels.dtype_policy, **kwargs)
        self.image_size, self.kernels = image_size, kernels

    def call(
        self, inputs: tf.Tensor | Sequence[tf.Tensor], masks: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Inpaints a batch, given as `generator([images, masks])` or `generator(images, masks)`.

        Returns:
            float32 [batch, height, width, 3]: the prediction in the hole, and `images` elsewhere.
        """
        images, masks = _prepare_inputs(inputs if masks is None else (inputs, masks))
        _, height, width, _ = get_dimensions(images)
        rows, columns = (0, self._compute_padding(height)), (0, self._compute_padding(width))
        predicted_images = self.predict_holes(
            pad_reflect(images, rows, columns), pad_reflect(masks, rows, columns)
        )
        return composite_images(predicted_images[:, :height, :width], images, masks)

    def generate(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Runs the paper's inference network, which must not read `images` in the hole.

        `summary` calls it on symbolic tensors, so it may use only layers and `keras.ops`.

        Returns:
            The raw prediction for every pixel, float32 [batch, height, width, 3] in [-1, 1].
        """
        raise NotImplementedError

    def predict_holes(self, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Returns a tensor equal to `generate`'s in the hole. An override may skip other pixels."""
        return self.generate(images, masks)

    def build(self, input_shape: Shape | None = None) -> None:
        """Creates the weights, whose shapes do not depend on `input_shape`."""
        with tf.init_scope():
            images = tf.zeros([1, self.MIN_SIZE, self.MIN_SIZE, 3])
            self.generate(images, images[..., :1])

    def build_weights(self) -> Self:
        """Creates the weights unless they exist, and returns the generator."""
        if not self.built:
            self.build(None)
        return self

    def summary(self, *args: Any, **kwargs: Any) -> None:
        """Prints the layer graph with output shapes at `image_size`. See `keras.Model.summary`."""
        size = self.image_size + self._compute_padding(self.image_size)
        images = keras.Input((size, size, 3), dtype="float32", name="images")
        masks = keras.Input((size, size, 1), dtype="float32", name="masks")
        outputs = self.build_weights().generate(images, masks)
        keras.Model([images, masks], outputs, name=self.name).summary(*args, **kwargs)

    def compute_output_spec(self, inputs: Any, masks: Any = None) -> keras.KerasTensor:
        images = inputs[0] if masks is None else inputs
        return keras.KerasTensor(images.shape, "float32")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "image_size": self.image_size}

    def _compute_padding(self, size: Size) -> Size:
        maximum = max if isinstance(size, int) else tf.maximum
        rounded_size = ceil_divide(size, self.SIZE_MULTIPLE) * self.SIZE_MULTIPLE
        return maximum(rounded_size, self.MIN_SIZE) - size


def composite_images(predicted_images: tf.Tensor, images: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """Returns `predicted_images` where `masks` is positive, and `images` elsewhere."""
    return tf.where(masks > 0, predicted_images, images)


def predict_uint8(
    generate: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], images: tf.Tensor, masks: tf.Tensor
) -> tf.Tensor:
    """Runs one forward pass on 8-bit images, and composites the prediction.

    Args:
        generate: A `Generator`, or a function with its signature.
        images: uint8 [batch, height, width, 3].
        masks: Bool or integer [batch, height, width, 1], nonzero in the hole.

    Returns:
        uint8 [batch, height, width, 3], equal to `images` outside the mask.
    """
    images, masks = to_float(images), tf.minimum(tf.cast(masks, tf.float32), 1)
    return to_uint8(composite_images(generate(images, masks), images, masks))


def _prepare_inputs(inputs: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Validates [images, masks], and casts both to float32."""
    if not isinstance(inputs, Sequence) or len(inputs) != 2:
        raise UserError(f"inputs must be [images, masks], got {type(inputs).__name__}")
    images, masks = inputs
    if not images.dtype.is_floating:
        raise UserError(f"images must be floats in [-1, 1], got {images.dtype.name}")
    for name, tensor, channel_count in (("images", images, 3), ("masks", masks, 1)):
        if not tensor.shape.is_compatible_with([None, None, None, channel_count]):
            raise UserError(
                f"{name} must have shape [batch, height, width, {channel_count}], "
                f"got {tensor.shape}"
            )
    return tf.cast(images, tf.float32), tf.cast(masks, tf.float32)
