"""Parses uploads in memory, so that no image is written to disk."""

from pathlib import PureWindowsPath

from fastapi import Request
from starlette.datastructures import ImmutableMultiDict, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import NamedBytes
from inpaint_tf.web.middleware import MAX_UPLOAD_BYTES

Form = ImmutableMultiDict[str, str | NamedBytes]


class _InMemoryParser(MultiPartParser):
    spool_max_size = MAX_UPLOAD_BYTES  # Starlette moves any larger part to a temporary file


async def read_form(request: Request) -> Form:
    """Reads the multipart body of `request`, and returns its text fields and files by name."""
    content_type = request.headers.get("content-type", "")
    if not content_type.startswith("multipart/form-data"):
        raise UserError(
            f"Content-Type must be multipart/form-data, got {content_type!r}: "
            "use `curl -F image=@photo.jpg`."
        )
    try:
        form = await _InMemoryParser(request.headers, request.stream()).parse()
    except (MultiPartException, ValueError) as error:
        raise UserError(f"Cannot parse the multipart form: {error}") from error
    return Form([(name, _read_field(value)) for name, value in form.multi_items()])


def get_base_name(path: str) -> str:
    """Returns the last component of a client's `path`, which may use either kind of separator."""
    return PureWindowsPath(path).name or "photo"


def _read_field(value: str | UploadFile) -> str | NamedBytes:
    if isinstance(value, str):
        return value
    with value.file as file:
        return NamedBytes(file.read(), get_base_name(value.filename or ""))
