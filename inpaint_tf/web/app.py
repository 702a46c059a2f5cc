"""The editor's ASGI application: static files, routes and JSON error responses."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from inpaint_core.errors import UserError, rename_parameters
from inpaint_tf.files.inpaint_image import InpaintFunction
from inpaint_tf.inpaint_options import OPTION_FIELDS
from inpaint_tf.web.edit_cache import ImageNotOpenError
from inpaint_tf.web.edit_session import StaleVersionError
from inpaint_tf.web.editor_routes import WarmUpFunction, create_editor_router
from inpaint_tf.web.inpaint_route import create_inpaint_router
from inpaint_tf.web.middleware import RequestValidationMiddleware

STATIC_DIRECTORY = Path(__file__).parent / "page"
STATUS_CODES: dict[type, int] = {ImageNotOpenError: 404, StaleVersionError: 409}
FORM_FIELD_NAMES = {field.name: name for name, field in OPTION_FIELDS.items()}

# The Windows registry may map .js to text/plain, which browsers do not execute.
mimetypes.add_type("text/javascript", ".js")


def create_app(
    inpainter: InpaintFunction,
    warm_up: WarmUpFunction = lambda pixels: None,
    preload_selection: bool = False,
) -> ASGIApp:
    """Creates the editor's application.

    Args:
        inpainter: An `Inpainter`, or a function with its call signature.
        warm_up: Called in the background with the [height, width, channels] pixels of each image
            that is opened.
        preload_selection: Whether to encode each opened image for the select tool in the
            background. Otherwise, an image is encoded when that tool is chosen.

    Returns:
        An ASGI application that serves the page and the HTTP API.
    """
    app = FastAPI(
        title="inpaint-web",
        openapi_url="/api/openapi.json",
        docs_url=None,  # both schema viewers load scripts from a CDN
        redoc_url=None,
        exception_handlers={
            UserError: _handle_user_error,
            ClientDisconnect: _handle_user_error,
            RequestValidationError: _handle_validation_error,
            ValidationError: _handle_validation_error,
            Exception: _handle_internal_error,
        },
    )
    app.include_router(create_editor_router(inpainter, warm_up, preload_selection))
    app.include_router(create_inpaint_router(inpainter))
    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    return RequestValidationMiddleware(app)


async def _handle_user_error(_: Request, error: Exception) -> JSONResponse:
    detail = rename_parameters(str(error), FORM_FIELD_NAMES)
    return JSONResponse({"detail": detail}, STATUS_CODES.get(type(error), 400))


async def _handle_validation_error(
    _: Request, error: RequestValidationError | ValidationError
) -> JSONResponse:
    first_error = error.errors()[0]
    field_path = ".".join(map(str, first_error["loc"]))
    return JSONResponse({"detail": f"{field_path}: {first_error['msg']}."}, 400)


async def _handle_internal_error(_: Request, error: Exception) -> JSONResponse:
    """Omits the exception's message from the response, because it may contain local paths."""
    detail = f"The server failed with {type(error).__name__}: its terminal has the traceback."
    return JSONResponse({"detail": detail}, 500)
