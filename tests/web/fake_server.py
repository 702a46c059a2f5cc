"""The real server in a thread, with a fake inpainter whose output identifies its seed."""

import threading
import time

import numpy as np

from inpaint_tf.web.app import create_app
from inpaint_tf.web.server import HOST, EditorServer, create_listener

TIMEOUT_SECONDS = 240  # the first real inpainting traces the pipeline, on a loaded machine


def wait_until(condition):
    """Polls `condition`, and returns its first truthy result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is false after {TIMEOUT_SECONDS} seconds"
        time.sleep(0.02)
    return result


def get_seed_color(seed):
    return [10, 200, (20 + 40 * seed) % 256]


class FakeInpainter:
    """Sets masked pixels to `get_seed_color(seed)`. Calls block while `unblocked` is cleared."""

    def __init__(self):
        self.unblocked, self.seeds, self.avoid_masks = threading.Event(), [], []
        self.unblocked.set()

    def __call__(self, pixels, mask, seed=0, avoid=None, **_):
        self.seeds.append(seed)
        self.avoid_masks.append(avoid)
        assert self.unblocked.wait(TIMEOUT_SECONDS)
        channel_count = pixels.shape[-1]
        color = [*(get_seed_color(seed) if channel_count > 2 else [200]), 255][:channel_count]
        result = pixels.copy()
        result[mask] = np.array(color) * (np.iinfo(pixels.dtype).max // 255)
        return result


class ServerThread:
    def __init__(self, inpainter):
        self.inpainter, self.port = inpainter, 0
        self.start()

    def start(self):
        """After `stop`, restarts on the same port, with no open images."""
        listener = create_listener(self.port)
        self.port = listener.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        self.uvicorn = EditorServer(create_app(self.inpainter))
        self._thread = threading.Thread(target=self.uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self.uvicorn.should_exit = True
        self._thread.join(TIMEOUT_SECONDS)
        assert not self._thread.is_alive()
