"""`inpaint_file`: the `inpaint` command as one Python call."""

from collections.abc import Sequence

from inpaint_tf.architectures import DEFAULT_MODEL
from inpaint_tf.files.job_runner import PathLike, inpaint_files
from inpaint_tf.inpaint_options import Edges, InpaintOptions, Point
from inpaint_tf.inpainter import Inpainter


def inpaint_file(
    image: PathLike,
    *,
    output: PathLike,
    mask: PathLike | None = None,
    boxes: Sequence[Edges] = (),
    select: Sequence[Point] = (),
    extend: Edges | None = None,
    avoid: PathLike | None = None,
    dilate: float = 0,
    seed: int = 0,
    invert_mask: bool = False,
    allow_large_mask: bool = False,
    overwrite: bool = False,
    model: PathLike | Inpainter = DEFAULT_MODEL,
) -> None:
    """Inpaints an image file, or a directory of them, exactly as the `inpaint` command does.

    Without `mask`, `boxes`, `select` or `extend`, each image's transparent region is inpainted.

    Args:
        image: An image file, or a directory to search recursively.
        output: The file or directory to write. A file's extension selects the format.
        mask: A mask file, white in the hole, or a directory of masks named like the images.
        boxes: Rectangles to inpaint, each (left, top, right, bottom) in pixels or percentages,
            such as `(-300, -80, 0, 0)` or `"10%,0,30%,50%"`. Negative values count from the
            opposite edge.
        select: Points on objects to inpaint, each (x, y) in pixels or percentages. It needs the
            `select` extra.
        extend: The (left, top, right, bottom) margins to add and inpaint, in the same units.
        avoid: A mask file of regions not to copy patches from.
        dilate: The radius by which to dilate the mask, the boxes and the objects, in pixels.
        seed: The random seed of the patch search.
        invert_mask: Whether black or transparent is the hole in `mask`.
        allow_large_mask: Whether to accept a final mask that covers over 75% of the image, or a
            `mask` that looks inverted.
        overwrite: Whether to replace existing outputs.
        model: What `Inpainter.load` accepts, or an `Inpainter` to reuse across calls.

    Raises:
        UserError: If an argument is invalid, the output file exists, or any image of a directory
            fails. The directory's other images are still written.
    """
    options = InpaintOptions(
        boxes=boxes,
        select=select,
        extend=extend,
        dilate=dilate,
        seed=seed,
        invert_mask=invert_mask,
        allow_large_mask=allow_large_mask,
    )
    inpaint_files(
        image,
        mask,
        avoid,
        output,
        options=options,
        load_inpainter=lambda: model if isinstance(model, Inpainter) else Inpainter.load(model),
        overwrite=overwrite,
    )
