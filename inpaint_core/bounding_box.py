"""Bounding boxes inside a graph, for restricting work to the masked region."""

from typing import NamedTuple

import tensorflow as tf

from inpaint_core.tensor_ops import Size, ceil_divide


class BoundingBox(NamedTuple):
    """A box in an image. Each field is an int32 [2]: a row, then a column."""

    start: tf.Tensor
    stop: tf.Tensor
    image_size: tf.Tensor

    @classmethod
    def from_mask(cls, mask: tf.Tensor) -> BoundingBox:
        """Returns the tight box of a bool [height, width] mask, or pixel (0, 0) if it is empty."""
        spans = [_find_span(tf.reduce_any(mask, other_axis)) for other_axis in (1, 0)]
        start, stop = tf.unstack(tf.stack(spans), axis=1)
        return cls(start, stop, tf.shape(mask))

    @property
    def size(self) -> tf.Tensor:
        return self.stop - self.start

    def expand_by(self, margin: Size) -> BoundingBox:
        """Returns the box with `margin` added on every side, clipped to the image."""
        start = tf.maximum(self.start - margin, 0)
        return BoundingBox(start, tf.minimum(self.stop + margin, self.image_size), self.image_size)

    def round_up_size(self, step: int) -> BoundingBox:
        """Returns a covering box whose sides are multiples of `step`, if the image allows."""
        size = tf.minimum(ceil_divide(self.size, step) * step, self.image_size)
        start = tf.minimum(self.start, self.image_size - size)
        return BoundingBox(start, start + size, self.image_size)

    def scale_down(self, factor: int) -> BoundingBox:
        """Returns the covering box in an image that is `factor` times smaller."""
        stop = ceil_divide(self.stop, factor)
        return BoundingBox(self.start // factor, stop, self.image_size // factor)

    def scale_up(self, factor: Size) -> BoundingBox:
        """Returns the box in an image that is `factor` times larger."""
        return BoundingBox(*(factor * field for field in self))

    def to_relative(self, outer: BoundingBox) -> BoundingBox:
        """Returns the same pixels as a box in `outer`'s crop."""
        return BoundingBox(self.start - outer.start, self.stop - outer.start, outer.size)

    def to_absolute(self, outer: BoundingBox) -> BoundingBox:
        """The inverse of `to_relative`."""
        return BoundingBox(self.start + outer.start, self.stop + outer.start, outer.image_size)

    def crop_image(self, image: tf.Tensor) -> tf.Tensor:
        """Crops [height, width], [height, width, channels] or [batch, height, width, channels]."""
        rows, columns = map(slice, tf.unstack(self.start), tf.unstack(self.stop), strict=True)
        return image[:, rows, columns] if len(image.shape) == 4 else image[rows, columns]

    def pad_to_image(self, crop: tf.Tensor) -> tf.Tensor:
        """The inverse of `crop_image`, with zeros outside the box."""
        batch = crop.shape[:-3]
        channels = crop.shape[len(batch) + 2 :]
        margins = tf.stack([self.start, self.image_size - self.stop], 1)
        image = tf.pad(crop, tf.pad(margins, [(len(batch), len(channels)), (0, 0)]))
        image.set_shape([*batch, None, None, *channels])
        return image


def _find_span(is_masked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    indices = tf.range(tf.size(is_masked))
    last = tf.reduce_max(tf.where(is_masked, indices, 0))
    return tf.reduce_min(tf.where(is_masked, indices, last)), last + 1
