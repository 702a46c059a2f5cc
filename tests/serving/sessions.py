"""Builds requests, and sends them to an export in a fresh process."""

import contextlib
import os
import pickle
import subprocess
import sys

from tests.helpers import ROOT


@contextlib.contextmanager
def serve_export(version_directory):
    """Yields a function that runs (signature name, inputs) requests concurrently.

    The environment variable SERVING_PYTHON selects an interpreter with another TensorFlow.
    """
    python = os.environ.get("SERVING_PYTHON", sys.executable)
    command = [python, "-I", ROOT / "tests/session_client.py", version_directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def send_requests(*requests):
            pickle.dump(requests, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield send_requests


def build_pixel_request(images, masks):
    return "serving_default", {"image": images, "mask": masks}


def build_encoded_request(images, masks):
    return "encoded", {"image_bytes": images, "mask_bytes": masks}


def build_options_request(image, mask, avoid=b"", seed=0, jpeg_quality=0, dilate=None):
    """Returns a request for one encoded image."""
    inputs = {"image_bytes": image, "mask_bytes": mask, "avoid_bytes": avoid, "seed": seed}
    inputs |= {"jpeg_quality": jpeg_quality} | ({} if dilate is None else {"dilate": dilate})
    signature_name = "encoded_with_options" if dilate is None else "encoded_with_dilation"
    return signature_name, {name: [value] for name, value in inputs.items()}
