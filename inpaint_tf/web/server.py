"""Runs the editor's application on the loopback interface."""

import asyncio
import functools
import os
import socket
import threading
from typing import override

import numpy as np
import uvicorn
from starlette.types import ASGIApp

from inpaint_core.errors import UserError
from inpaint_tf.files.inpaint_image import InpaintFunction
from inpaint_tf.selection import is_model_cached, is_selection_installed
from inpaint_tf.web.app import create_app

HOST = "127.0.0.1"
DEFAULT_PORTS = range(7860, 7960)
SHUTDOWN_TIMEOUT_SECONDS = 2


class EditorServer(uvicorn.Server):
    """A uvicorn server whose shutdown no stalled client can block."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(uvicorn.Config(app, lifespan="off", ws="none", log_level="warning"))

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn's `timeout_graceful_shutdown` cancels the handlers, and logs their tracebacks.
        asyncio.get_running_loop().call_later(SHUTDOWN_TIMEOUT_SECONDS, self._close_connections)
        await super().shutdown(sockets)

    def _close_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def create_listener(port: int | None) -> socket.socket:
    """Returns a socket that listens on `port`, or if None on the first free default port."""
    for candidate_port in DEFAULT_PORTS if port is None else [port]:
        try:
            listener = socket.create_server((HOST, candidate_port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)  # `error.strerror` repeats the address
        else:
            # Connections inherit this. asyncio sets it only on the listeners that it creates.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return listener
    raise UserError(f"Cannot listen on port {candidate_port}: {reason}. Choose another port.")


def serve_editor(listener: socket.socket, inpainter: InpaintFunction, training_size: int) -> None:
    """Prints the editor's URL, and serves it until SIGINT.

    Args:
        listener: A socket from `create_listener`.
        inpainter: An `Inpainter`. It is warmed up in the background.
        training_size: The side length in pixels of the images that its model was trained on.
    """
    sample_size = training_size + 1  # the smallest size that runs every stage of the pipeline
    warm_up = functools.partial(warm_up_pipeline, inpainter, sample_size)
    rgb_sample = np.zeros((sample_size, sample_size, 3), np.uint8)
    threading.Thread(target=warm_up, args=(rgb_sample,)).start()
    url = f"http://{HOST}:{listener.getsockname()[1]}"
    print(f"Open {url} in a browser. Ctrl-C stops it.", flush=True)
    # The selection model is downloaded only when the user chooses the select tool.
    preload_selection = is_selection_installed() and is_model_cached()
    EditorServer(create_app(inpainter, warm_up, preload_selection)).run([listener])


def warm_up_pipeline(inpainter: InpaintFunction, sample_size: int, pixels: np.ndarray) -> None:
    """Traces the pipeline for an image's dtype and channel count, which takes seconds.

    Args:
        inpainter: An `Inpainter`.
        sample_size: The maximum side length of the subsampled image that is inpainted.
        pixels: The image, [height, width, channels].
    """
    rows, columns = (
        np.linspace(0, length - 1, min(length, sample_size), dtype=int)
        for length in pixels.shape[:2]
    )
    mask = np.zeros((len(rows), len(columns)), bool)
    mask[: len(rows) // 8, : len(columns) // 8] = True
    inpainter(pixels[np.ix_(rows, columns)], mask)
