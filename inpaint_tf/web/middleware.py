"""Validates each request's origin, and limits the size and the idle time of its body."""

import asyncio

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ALLOWED_HOSTS = ("127.0.0.1", "localhost")  # on any port, because a tunnel may change it
UPLOAD_ROUTE_SUFFIXES = ("/api/photos", "/api/inpaint", "/import_mask")
MAX_UPLOAD_BYTES = 500 * 10**6
MAX_JSON_BYTES = 10 * 10**6
MAX_BUFFERED_BYTES = 2 * 10**9
READ_TIMEOUT_SECONDS = 30
RESPONSE_HEADERS = {
    "Cache-Control": "no-store",  # keeps images out of the browser's disk cache
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RequestValidationMiddleware:
    """Rejects cross-origin, oversized and stalled requests, and adds `RESPONSE_HEADERS`.

    Routes read a body before they wait for a lock, so that a slow client delays no other. The
    memory that those bodies occupy together is therefore limited here.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._buffered_byte_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received_byte_count = 0

        async def receive_with_limits() -> Message:
            nonlocal received_byte_count
            message = await _receive_with_timeout(receive)
            chunk_size = len(message.get("body", b""))
            if chunk_size and self._buffered_byte_count + chunk_size > MAX_BUFFERED_BYTES:
                limit = f"{MAX_BUFFERED_BYTES // 10**6} MB"
                raise HTTPException(503, f"Pending requests exceed {limit} in total: retry later.")
            received_byte_count += chunk_size
            self._buffered_byte_count += chunk_size
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        app = self._app
        try:
            _validate_headers(scope["path"], Headers(scope=scope))
        except HTTPException as error:
            app = JSONResponse({"detail": error.detail}, error.status_code)
        try:
            await app(scope, receive_with_limits, send_with_headers)
        finally:
            self._buffered_byte_count -= received_byte_count


async def _receive_with_timeout(receive: Receive) -> Message:
    try:
        async with asyncio.timeout(READ_TIMEOUT_SECONDS):
            return await receive()
    except TimeoutError:
        detail = f"No part of the request body arrived for {READ_TIMEOUT_SECONDS} seconds."
        raise HTTPException(408, detail, {"Connection": "close"}) from None


def _validate_headers(path: str, headers: Headers) -> None:
    host, origin = headers.get("host", ""), headers.get("origin")
    if host.partition(":")[0] not in ALLOWED_HOSTS:  # prevents DNS rebinding
        raise HTTPException(403, f"Host must be {' or '.join(ALLOWED_HOSTS)}, got {host!r}.")
    if origin not in (None, f"http://{host}"):
        raise HTTPException(403, f"Origin must be http://{host}, got {origin!r}.")
    if "transfer-encoding" in headers:
        raise HTTPException(411, "The request must have a Content-Length, got Transfer-Encoding.")
    max_bytes = MAX_UPLOAD_BYTES if path.endswith(UPLOAD_ROUTE_SUFFIXES) else MAX_JSON_BYTES
    content_length = int(headers.get("content-length", 0))
    if content_length > max_bytes:
        raise HTTPException(
            413, f"The request must be at most {max_bytes // 10**6} MB, got {content_length} bytes."
        )
