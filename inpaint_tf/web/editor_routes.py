"""The stateful routes that the page uses to open, edit, view and download an image."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from fastapi import APIRouter, BackgroundTasks, Query, Request, Response
from pydantic import BaseModel, Field

from inpaint_core.image_io.decoding import NamedBytes
from inpaint_core.image_io.image_file import ImageFile
from inpaint_core.masks.mask_files import read_mask
from inpaint_core.masks.preprocessing import prepare_mask
from inpaint_tf.files.inpaint_image import InpaintFunction
from inpaint_tf.web.canvas import Box
from inpaint_tf.web.edit_cache import EditCache
from inpaint_tf.web.edit_session import EditSession
from inpaint_tf.web.formats import (
    create_image_response,
    get_stem,
    list_output_formats,
    resolve_format,
)
from inpaint_tf.web.selector_cache import SelectorCache
from inpaint_tf.web.strokes import Coordinate, Stroke, StrokeList
from inpaint_tf.web.uploads import get_base_name
from inpaint_tf.web.work_queue import WorkQueue

WarmUpFunction = Callable[[np.ndarray], None]
Margin = Annotated[int, Field(ge=0, lt=2**31)]
PixelIndex = Annotated[int, Query(ge=0, lt=2**31)]


class StrokesRequest(BaseModel, extra="forbid"):
    strokes: StrokeList = []


class FillRequest(StrokesRequest):
    seed: int = 0


class RetryRequest(StrokesRequest):
    seed: int


class ExtendRequest(FillRequest):
    margins: tuple[Margin, Margin, Margin, Margin]  # left, top, right, bottom


class SelectRequest(BaseModel, extra="forbid"):
    point: tuple[Coordinate, Coordinate]
    subtract: bool = False


class ImageState(BaseModel):
    id: str
    version: int
    name: str
    stem: str
    width: int
    height: int
    origin: tuple[int, int]
    formats: dict[str, str]
    losses: dict[str, list[str]]  # by suffix: the content that the format cannot keep
    can_undo: bool
    can_redo: bool
    changed: Box | None


def create_editor_router(
    inpainter: InpaintFunction, warm_up: WarmUpFunction, preload_selection: bool
) -> APIRouter:
    """Returns the routes under `/api/photos`. The arguments are those of `create_app`."""
    router, cache, selectors = APIRouter(prefix="/api/photos"), EditCache(), SelectorCache()
    # Separate queues let an image open, or a click select, while slower work runs.
    decoding_queue, editing_queue, embedding_queue, selection_queue = (
        WorkQueue() for _ in range(4)
    )

    async def apply_edit(
        request: Request, id: str, edit: Callable[[EditSession], Box]
    ) -> ImageState:
        def run_edit() -> ImageState:
            session = cache.get_session(id)
            return _describe_session(id, session, edit(session))

        return await editing_queue.run_task(request, run_edit)

    @router.post("", status_code=201)
    async def open_image(request: Request, tasks: BackgroundTasks, name: str = "") -> ImageState:
        """The request body is the image file."""
        name, contents = get_base_name(name), await request.body()
        session = await decoding_queue.run_task(
            request, lambda: EditSession(ImageFile.from_bytes(contents, name), name, inpainter)
        )
        tasks.add_task(warm_up, session.opened_pixels)
        if preload_selection:
            tasks.add_task(
                embedding_queue.run_task, None, lambda: selectors.encode_original(session)
            )
        return _describe_session(cache.add_session(session), session)

    @router.delete("/{id}", status_code=204)
    def close_image(id: str) -> None:
        cache.remove_session(id)

    @router.post("/{id}/{version}/fill")
    async def inpaint_strokes(
        request: Request, id: str, version: int, body: FillRequest
    ) -> ImageState:
        return await apply_edit(
            request, id, lambda session: session.inpaint_strokes(version, body.strokes, body.seed)
        )

    @router.post("/{id}/{version}/retry")
    async def retry_inpainting(
        request: Request, id: str, version: int, body: RetryRequest
    ) -> ImageState:
        return await apply_edit(
            request, id, lambda session: session.retry_inpainting(version, body.strokes, body.seed)
        )

    @router.post("/{id}/{version}/extend")
    async def extend_canvas(
        request: Request, id: str, version: int, body: ExtendRequest
    ) -> ImageState:
        return await apply_edit(
            request,
            id,
            lambda session: session.extend_canvas(version, body.margins, body.strokes, body.seed),
        )

    @router.post("/{id}/{version}/undo")
    async def undo_step(request: Request, id: str, version: int) -> ImageState:
        return await apply_edit(request, id, lambda session: session.undo_step(version))

    @router.post("/{id}/{version}/redo")
    async def redo_step(request: Request, id: str, version: int) -> ImageState:
        return await apply_edit(request, id, lambda session: session.redo_step(version))

    @router.get("/{id}/{version}/picture")
    def get_preview(
        id: str,
        version: int,
        left: PixelIndex,
        top: PixelIndex,
        right: PixelIndex,
        bottom: PixelIndex,
        shrink: Annotated[int, Query(ge=1, le=4096)] = 1,
        original: bool = False,
    ) -> Response:
        box = Box(left, top, right, bottom)
        preview = cache.get_session(id).encode_preview(version, box, shrink, original)
        return create_image_response(preview, "PNG")

    @router.get("/{id}/{version}/file")
    async def download_image(
        request: Request, id: str, version: int, format: str | None = None
    ) -> Response:
        def encode_image() -> Response:
            image = cache.get_session(id).get_canvas(version).image
            output_format = resolve_format(format, image)
            return create_image_response(image.encode(output_format), output_format)

        return await editing_queue.run_task(request, encode_image)

    @router.get("/{id}/{version}/layer")
    async def download_layer(request: Request, id: str, version: int) -> Response:
        contents = await editing_queue.run_task(
            request, lambda: cache.get_session(id).get_canvas(version).extract_layer().encode("PNG")
        )
        return create_image_response(contents, "PNG")

    @router.post("/{id}/{version}/mask")
    async def download_mask(
        request: Request, id: str, version: int, body: StrokesRequest
    ) -> Response:
        contents = await editing_queue.run_task(
            request, lambda: cache.get_session(id).encode_mask(version, body.strokes)
        )
        return create_image_response(contents, "PNG")

    @router.post("/{id}/{version}/import_mask")
    async def import_mask(request: Request, id: str, version: int, name: str = "mask") -> Stroke:
        """The request body is the mask file."""
        file = NamedBytes(await request.body(), get_base_name(name))

        def convert_to_stroke() -> Stroke:
            canvas = cache.get_session(id).get_canvas(version)
            # The user sees the mask before it is applied, so its polarity is not validated.
            mask = read_mask(file, allow_ambiguous_alpha=True)
            mask = prepare_mask(mask, *canvas.inpainted_mask.shape, allow_large_mask=True)
            return Stroke.from_mask(mask, canvas.origin)

        return await decoding_queue.run_task(request, convert_to_stroke)

    @router.post("/{id}/prepare_selection", status_code=204)
    async def prepare_selection(request: Request, id: str) -> None:
        """Responds when the image has been encoded, after which `select` is fast."""
        await embedding_queue.run_task(
            request, lambda: selectors.encode_original(cache.get_session(id))
        )

    @router.post("/{id}/{version}/select")
    async def select_object(request: Request, id: str, version: int, body: SelectRequest) -> Stroke:
        session = cache.get_session(id)
        return await selection_queue.run_task(
            request, lambda: selectors.select_object(session, version, body.point, body.subtract)
        )

    return router


def _describe_session(id: str, session: EditSession, changed: Box | None = None) -> ImageState:
    image = session.canvas.image
    formats = list_output_formats(image, session.name)
    return ImageState(
        id=id,
        version=session.version,
        name=session.name,
        stem=get_stem(session.name),
        width=session.canvas.pixels.shape[1],
        height=session.canvas.pixels.shape[0],
        origin=session.canvas.origin,
        formats=formats,
        losses={suffix: image.list_losses(format) for suffix, format in formats.items()},
        can_undo=session.can_undo,
        can_redo=session.can_redo,
        changed=changed,
    )
