"""The stateless route, which takes an image and a mask, and returns what `inpaint` would write."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, create_model

from inpaint_core.errors import UserError
from inpaint_core.image_io.decoding import NamedBytes
from inpaint_core.image_io.image_file import ImageFile
from inpaint_tf.files.inpaint_image import InpaintFunction, inpaint_image
from inpaint_tf.files.mask_input import read_avoid_mask, read_inpaint_mask
from inpaint_tf.inpaint_options import OPTION_FIELDS, InpaintOptions
from inpaint_tf.web.formats import create_image_response, resolve_format
from inpaint_tf.web.uploads import Form, read_form
from inpaint_tf.web.work_queue import WorkQueue

LOSSES_HEADER = "Inpaint-Losses"


class _FileFields(BaseModel, extra="forbid", arbitrary_types_allowed=True):
    image: NamedBytes
    mask: NamedBytes | None = None
    avoid: NamedBytes | None = None
    format: str | None = None


_option_fields: dict[str, Any] = {
    name: (field.type, field.default) for name, field in OPTION_FIELDS.items()
}
# It only converts the form's strings. `InpaintOptions` validates the values.
_InpaintForm = create_model("InpaintForm", __base__=_FileFields, **_option_fields)


def create_inpaint_router(inpainter: InpaintFunction) -> APIRouter:
    """Returns the router of `POST /api/inpaint`, which calls `inpainter`."""
    router, queue = APIRouter(), WorkQueue()

    @router.post("/api/inpaint")
    async def inpaint_upload(request: Request) -> Response:
        """The body is a multipart form, whose fields are the `inpaint` command's flags."""
        fields = _parse_fields(await read_form(request))
        options = InpaintOptions.from_external_values(dict(fields))
        return await queue.run_task(request, lambda: _inpaint_files(fields, options, inpainter))

    return router


def _parse_fields(form: Form) -> _FileFields:
    for name in ("image", "mask", "avoid"):
        if isinstance(form.get(name), str):
            raise UserError(f"`{name}` must be a file, got text: use `curl -F {name}=@FILE`.")
    repeated_fields = {
        name: form.getlist(name) for name, field in OPTION_FIELDS.items() if field.default == ()
    }
    return _InpaintForm.model_validate({**form, **repeated_fields})


def _inpaint_files(
    fields: _FileFields, options: InpaintOptions, inpainter: InpaintFunction
) -> Response:
    image = ImageFile.read(fields.image)
    format = resolve_format(fields.format, image)
    mask = read_inpaint_mask(fields.mask, options) if fields.mask else None
    avoid = read_avoid_mask(fields.avoid) if fields.avoid else None
    result = inpaint_image(image, mask, inpainter, options, avoid)
    is_unchanged = result is image and format == image.format
    contents = fields.image.getvalue() if is_unchanged else result.encode(format)
    response = create_image_response(contents, format)
    if not is_unchanged and (losses := image.list_losses(format)):
        response.headers[LOSSES_HEADER] = ", ".join(losses)
    return response
