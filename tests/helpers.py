import importlib
import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import tensorflow as tf

from inpaint_core.data.examples import crop_square
from inpaint_core.image_io.decoding import read_rgb

ROOT = Path(__file__).parent.parent
SAMPLE_DIRECTORY = ROOT / "data/photos"
FIXTURE_DIRECTORY = ROOT / "tests/fixtures"
# The smallest run that still has a discriminator, two streams and RTV, and needs no VGG.
TINY_RUN_FLAGS = {
    "architecture": "structure",
    "width": 2,
    "image_size": 32,
    "batch_size": 2,
    "perceptual_weight": 0.0,
    "style_weight": 0.0,
    "structure_perceptual_weight": 0.0,
    "rtv_iterations": 10,
    "train_data": str(SAMPLE_DIRECTORY),
}


def load_sample_images(count, size):
    files = sorted(SAMPLE_DIRECTORY.glob("*.jpg"))[:count]
    return np.stack([crop_square(read_rgb(file), size) for file in files])


def format_flags(**values):
    return [f"--{name}={value}" for name, value in values.items()]


def run_command(name, *arguments, **values):
    """Runs a command in this process. Returns its error message, or None if it succeeded."""
    main = importlib.import_module(f"inpaint_tf.commands.{name}").main
    argv = [name, *arguments, *format_flags(**values)]
    with mock.patch.object(sys, "argv", argv), pytest.raises(SystemExit) as stop:
        main()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})  # as it was
    return stop.value.code or None


def start_command(name, environment=None, **values):
    """Starts a command as a real process, as a user would."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    script = f"from inpaint_tf.commands.{name} import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", script, *format_flags(**values)],
        cwd=ROOT,
        env=inherited | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def generate_line_mask(rng, height, width):
    mask = np.zeros((height, width), np.uint8)
    for _ in range(rng.integers(1, 4)):
        ends = rng.integers([width, height], size=(2, 2)).tolist()
        cv2.line(mask, *ends, 1, int(rng.choice([1, 9, min(height, width) // 3 + 1])))
    return mask.view(bool)
