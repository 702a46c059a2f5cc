"""Serializes the work on full-size images, which bounds its memory."""

import asyncio
from collections.abc import Callable

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect


class WorkQueue:
    """Runs tasks in a worker thread, one at a time. A waiting task occupies no thread."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def run_task[Result](self, request: Request | None, task: Callable[[], Result]) -> Result:
        """Runs `task` after all earlier tasks.

        Args:
            request: The request that `task` serves. Its body must have been read. None for a
                background task.
            task: A blocking function that performs no network I/O.

        Returns:
            The return value of `task`.

        Raises:
            ClientDisconnect: If the connection closed before `task` could start.
        """
        async with self._lock:
            if request is not None and await request.is_disconnected():
                raise ClientDisconnect
            return await run_in_threadpool(task)
