"""Code shared by every architecture: data, masks, layers, losses, metrics, storage and training."""

import os

# The layers call TensorFlow ops. Keras reads this variable at import, and prefers it to keras.json.
os.environ["KERAS_BACKEND"] = "tensorflow"
