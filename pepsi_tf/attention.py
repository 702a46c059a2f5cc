"""The contextual attention module (CAM) of sections 2.2 and 3.2."""

from typing import Any

import keras
import tensorflow as tf

from inpaint_core.tensor_ops import Shape, get_dimensions
from pepsi_tf import patches
from pepsi_tf.config import SIMILARITIES

EPSILON = 1e-8  # the authors' code has none, and returns NaN for a fully masked image
DISTANCE_SCALE = 50.0  # λ of eq. 3 in the authors' code
COSINE_SCALE = 10.0  # λ of eq. 3 in Yu et al.


def compute_truncated_similarity(distances: tf.Tensor) -> tf.Tensor:
    """Eq. 4: maps standardized `distances` [..., key_count] to (-1, 1), highest for near keys."""
    deviations = tf.reduce_mean(distances, -1, keepdims=True) - distances
    variance = tf.reduce_mean(tf.square(deviations), -1, keepdims=True)
    return tf.tanh(deviations * tf.math.rsqrt(variance + EPSILON))


@keras.saving.register_keras_serializable("pepsi_tf")
class ContextualAttention(keras.Layer):
    """Reconstructs the features in a hole from 3×3 patches of the background features.

    It has no weights. Time and memory are quadratic in height × width.

    Args:
        similarity: "squared" or "euclidean" for eq. 4 on that distance, or "cosine" for eq. 2.

    Call arguments:
        features: [batch, height, width, channels], at least 3×3. The output has the same shape.
        holes: The mask, [batch, height, width, 1], 1 in the hole. `.keras` files store this name.
    """

    def __init__(self, similarity: str = "squared", **kwargs: Any) -> None:
        if similarity not in SIMILARITIES:
            raise ValueError(f"similarity must be one of {SIMILARITIES}, got {similarity!r}")
        super().__init__(**kwargs)
        self.similarity = similarity

    def call(self, features: tf.Tensor, holes: tf.Tensor) -> tf.Tensor:
        masks = tf.cast(holes, features.dtype)
        background = features * (1 - masks)
        return background + masks * self.reconstruct_features(features, background)

    def reconstruct_features(self, features: tf.Tensor, background: tf.Tensor) -> tf.Tensor:
        """Replaces each patch with a weighted sum of background patches, and averages overlaps.

        Args:
            features: The queries, [batch, h, w, channels].
            background: The keys, [batch, H, W, channels], zero in the hole.

        Returns:
            [batch, h, w, channels].
        """
        weights = tf.cast(self.compute_attention(features, background), features.dtype)
        return patches.paste_patches(weights, background) / patches.PATCH_SIZE**2

    def compute_attention(self, features: tf.Tensor, background: tf.Tensor) -> tf.Tensor:
        """Eq. 3: returns the queries' weights by key, float32 [batch, h, w, H - 2, W - 2]."""
        features, background = tf.cast(features, tf.float32), tf.cast(background, tf.float32)
        products = patches.compute_patch_products(features, background)
        batch_size, height, width, key_height, key_width = shape = get_dimensions(products)
        logits = self._compute_logits(
            tf.reshape(products, [batch_size, height * width, key_height * key_width]),
            tf.reshape(_compute_squared_norms(features, "SAME"), [batch_size, -1, 1]),
            tf.reshape(_compute_squared_norms(background, "VALID"), [batch_size, 1, -1]),
        )
        return tf.reshape(tf.nn.softmax(logits), shape)

    def _compute_logits(
        self, products: tf.Tensor, query_norms: tf.Tensor, key_norms: tf.Tensor
    ) -> tf.Tensor:
        """Returns λ·s from the inner products [batch, queries, keys] and the squared norms."""
        if self.similarity == "cosine":  # eq. 2
            scale = COSINE_SCALE * tf.math.rsqrt(query_norms + EPSILON)
            return products * scale * tf.math.rsqrt(key_norms + EPSILON)
        # (‖query - key‖² - ‖query‖²) / 2: eq. 4 is invariant to that offset and scale.
        distances = key_norms / 2 - products
        if self.similarity == "euclidean":  # eq. 5
            distances = tf.sqrt(tf.maximum(distances + query_norms / 2, EPSILON))
        return DISTANCE_SCALE * compute_truncated_similarity(distances)

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"similarity": self.similarity}


def _compute_squared_norms(features: tf.Tensor, padding: str) -> tf.Tensor:
    return patches.sum_patches(tf.reduce_sum(tf.square(features), -1, keepdims=True), padding)
