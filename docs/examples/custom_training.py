"""Fine-tunes PEPSI with a custom loss, and plots attention and gate maps for one photo.

    python docs/examples/custom_training.py --image=data/photos/bridge.jpg --output=maps.png

It needs matplotlib. Each `# %%` starts a cell in VS Code, PyCharm and Jupytext.
"""

# %% Arguments
import argparse
from pathlib import Path

import inpaint_tf  # isort: skip  # selects Keras's TensorFlow backend, so it precedes keras

import keras
import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf

from inpaint_core.config import DataConfig
from inpaint_core.data.datasets import open_dataset
from inpaint_core.data.examples import TrainingExamples, crop_square
from inpaint_core.data.pipeline import build_batches
from inpaint_core.hardware import KernelConfig
from inpaint_core.image_io.decoding import read_rgb
from inpaint_core.tensor_ops import to_float

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--image", type=Path, default="data/photos/bridge.jpg", help="photo to plot")
parser.add_argument("--train_data", default="data/photos", help="directory of training images")
parser.add_argument("--steps", type=int, default=20, help="number of training steps")
parser.add_argument("--output", default="maps.png", help="file for the figure")
arguments, _ = parser.parse_known_args()  # a notebook kernel adds arguments of its own


# %% A tf.data pipeline of random crops and masks, in the form that `fit` takes
def prepare_batch(images: tf.Tensor, masks: tf.Tensor) -> tuple:
    images = to_float(images)
    return (images, tf.cast(masks, tf.float32)), images


config = DataConfig(image_size=128, batch_size=2, masks="objects")
examples = TrainingExamples(open_dataset(arguments.train_data), config)
dataset = build_batches(examples).map(prepare_batch)


# %% A custom loss. The generator copies the known pixels, so only the hole contributes.
def compute_edge_loss(targets: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
    """Returns the L1 error of the pixels plus that of their horizontal and vertical gradients."""
    errors = predictions - targets
    dy, dx = tf.image.image_gradients(errors)
    return tf.reduce_mean(tf.abs(errors) + tf.abs(dy) + tf.abs(dx), [1, 2, 3])


pepsi = inpaint_tf.load_generator("pepsi", KernelConfig.for_training())
pepsi.compile(keras.optimizers.Adam(1e-6), compute_edge_loss)
pepsi.fit(dataset, steps_per_epoch=arguments.steps, shuffle=False, verbose=2)

# %% Inpaint a rectangle of the photo's central square, and compute the maps
images = to_float(crop_square(read_rgb(arguments.image), 256)[None])
masks = np.zeros((1, 256, 256, 1), np.float32)
masks[:, 104:168, 96:160] = 1

two_stream = inpaint_tf.load_generator("structure")
attention_maps = pepsi.compute_attention_maps(images, masks)
gate_maps = two_stream.compute_gate_maps(images, masks)

# %% Plot
panels = {
    "Input": images,
    "Masked input": np.where(masks, 1, images),
    "PEPSI, fine-tuned": pepsi([images, masks]),
    "PEPSI's attention": attention_maps,
    "Two-stream": two_stream([images, masks]),
    **{f"Gate {level}, channel mean": maps for level, maps in enumerate(gate_maps, 1)},
}
figure, axes = plt.subplots(2, 4, figsize=(14, 6), layout="constrained")
for axis, (title, batch) in zip(axes.flat, panels.items(), strict=True):
    values = np.asarray(batch[0])
    if values.shape[-1] == 3:
        axis.imshow((values + 1) / 2)
    else:
        figure.colorbar(axis.imshow(values, extent=(0, 256, 256, 0)))
        axis.contour(masks[0, ..., 0], [0.5], colors="white", linewidths=1)
    axis.set_title(title)
    axis.set_axis_off()
figure.savefig(arguments.output)
