"""The output formats of the HTTP API, which identifies each by a file suffix without the dot."""

from pathlib import Path

from fastapi import Response

from inpaint_core.errors import UserError
from inpaint_core.image_io.formats import FORMATS, READABLE_FORMATS
from inpaint_core.image_io.image_file import ImageFile

# Reversed, so that a format with several suffixes maps to its first one.
DEFAULT_SUFFIXES = {format: suffix[1:] for suffix, format in reversed(FORMATS.items())}


def list_output_formats(image: ImageFile, name: str) -> dict[str, str]:
    """Lists the formats that can store `image`.

    Args:
        image: An uploaded image.
        name: Its file name.

    Returns:
        Formats by suffix. The first is `image.format`, with the suffix of `name` if that matches.
    """
    suffixes = dict(DEFAULT_SUFFIXES)
    if FORMATS.get(name_suffix := Path(name).suffix.lower()) == image.format:
        suffixes[image.format] = name_suffix[1:]
    formats = dict.fromkeys([image.format, *READABLE_FORMATS])
    return {suffixes[format]: format for format in formats if _can_store_image(format, image)}


def resolve_format(suffix: str | None, image: ImageFile) -> str:
    """Returns the format that `suffix` names, or `image.format` if `suffix` is empty."""
    format = FORMATS.get(f".{suffix}".lower()) if suffix else image.format
    if format not in READABLE_FORMATS:
        suffixes = ", ".join(list_output_formats(image, ""))
        raise UserError(f"`format` must be one of {suffixes}, got {suffix!r}.")
    return format


def get_stem(name: str) -> str:
    """Returns a file's `name` without its suffix, if that suffix is an image format's."""
    return Path(name).stem if Path(name).suffix.lower() in FORMATS else name


def create_image_response(contents: bytes, format: str) -> Response:
    """Returns a response with the body `contents` and the media type of `format`."""
    return Response(contents, media_type=f"image/{format.lower()}")


def _can_store_image(format: str, image: ImageFile) -> bool:
    try:
        image.validate_format(format)
    except UserError:
        return False
    return True
