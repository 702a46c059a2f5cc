"""Pairs each input image with its mask and its output path."""

import collections
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inpaint_core.errors import UserError, format_truncated_list
from inpaint_core.image_io.collection import list_images
from inpaint_core.image_io.decoding import is_image_name
from inpaint_core.storage.listing import list_directory

MASK_SUFFIX_PATTERN = re.compile(r"_mask\d*$")  # LaMa's datasets number their masks

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    image: Path
    masks: list[Path] | None  # the mask files that match `image`; None if no mask was passed
    output: Path


class JobPlan(NamedTuple):
    jobs: list[Job]
    listing_errors: list[str]  # one message per input subdirectory that cannot be read


def plan_jobs(
    image: Path, mask: Path | None, avoid: Path | None, output: Path, overwrite: bool
) -> JobPlan:
    """Lists the jobs for an image file or a directory, without opening any image.

    Args:
        image: An image file, or a directory, whose outputs keep their relative paths.
        mask: One mask for all images, a directory of masks named like them, or None.
        avoid: A mask file, or None. Like `mask` and `output`, it may be inside `image`.
        output: The output file or directory.
        overwrite: Whether an output may replace an input.

    Raises:
        UserError: If an input is missing, or an output would replace one without `overwrite`.
    """
    for path in filter(None, (image, mask, avoid)):
        if not path.exists():
            raise UserError(f"{path} does not exist.")
    if image.is_dir() and output.is_file():
        raise UserError(f"`output` must be a directory, like `image`, got the file {output}.")
    masks_by_name, listing_errors = list_pairs(image, mask, filter(None, (avoid, output)))
    if image.is_dir():
        jobs = [Job(image / name, masks, output / name) for name, masks in masks_by_name.items()]
    else:
        output_path = output / image.name if output.is_dir() else output
        jobs = [Job(image, masks_by_name[image.name], output_path)]
    if not overwrite:
        _validate_outputs_are_not_inputs(jobs)
    return JobPlan(jobs, listing_errors)


def list_pairs(
    image: Path, mask: Path | None, excluded: Iterable[Path] = ()
) -> tuple[dict[str, list[Path] | None], list[str]]:
    """Lists the input images with the masks that match each, without opening any file.

    Args:
        image: An image file or a directory.
        mask: As in `plan_jobs`.
        excluded: Other paths inside `image` that are not input images.

    Returns:
        `Job.masks` by the image's name relative to its directory, and `JobPlan.listing_errors`.
    """
    paths, listing_errors = {image.name: image}, list[str]()
    if image.is_dir():
        names, listing_errors = _list_input_images(image, filter(None, (mask, *excluded)))
        if mask and mask.samefile(image):
            names = _remove_paired_masks(names)
        paths = {name: image / name for name in names}
    if not (mask and mask.is_dir()):
        return {name: [mask] if mask else None for name in paths}, listing_errors
    masks_by_key = index_masks(mask)
    return {name: select_masks(masks_by_key, name, paths[name]) for name in paths}, listing_errors


def index_masks(directory: Path) -> dict[str, list[Path]]:
    """Returns the masks under `directory`, keyed for `select_masks`."""
    masks_by_key = collections.defaultdict(list)
    for name in list_images(directory):
        key = _get_pairing_key(name)
        for image_key in {key, MASK_SUFFIX_PATTERN.sub("", key)}:
            masks_by_key[image_key].append(directory / name)
    return masks_by_key


def select_masks(masks_by_key: Mapping[str, Sequence[Path]], name: str, image: Path) -> list[Path]:
    """Returns the masks that match the file `image`, whose relative path is `name`.

    An image is never its own mask, and a mask with exactly its name takes precedence.
    """
    candidates = masks_by_key.get(_get_pairing_key(name), ())
    masks = [path for path in candidates if path.resolve() != image.resolve()]
    return [path for path in masks if path.name == image.name] or masks


def _list_input_images(directory: Path, excluded: Iterable[Path]) -> tuple[list[str], list[str]]:
    """Returns image names and error messages, except under the `excluded` masks and outputs."""
    root = directory.resolve()
    nested = [
        path.relative_to(root) for path in map(Path.resolve, excluded) if root in path.parents
    ]

    def is_input(name: str) -> bool:
        return not any(map(Path(name).is_relative_to, nested))

    listing = list_directory(directory)
    image_names, unsupported_names = [], collections.defaultdict(list)
    for name in filter(is_input, listing.names):
        if is_image_name((path := PurePosixPath(name)).name):
            image_names.append(name)
        else:
            unsupported_names[path.suffix.lower()].append(name)
    for names in unsupported_names.values():  # per extension, so that sidecar files hide no image
        logger.warning("Skipping files in an unsupported format: %s.", format_truncated_list(names))
    errors = [
        f"{directory / name}: Cannot list this directory: {reason}."
        for name, reason in listing.errors.items()
        if is_input(name)
    ]
    if not image_names and not errors:
        raise UserError(f"{directory} has no images in a supported format.")
    return image_names, errors


def _get_pairing_key(name: str) -> str:
    """Ignores the extension, letter case and Unicode normalization, which file systems change."""
    return unicodedata.normalize("NFD", name.rpartition(".")[0]).casefold()


def _remove_paired_masks(names: Sequence[str]) -> list[str]:
    """For images and masks in one directory: NAME_mask is a mask only if NAME is there too."""
    keys = set(map(_get_pairing_key, names))

    def is_paired_mask(name: str) -> bool:
        image_key, suffix_count = MASK_SUFFIX_PATTERN.subn("", _get_pairing_key(name))
        return suffix_count > 0 and image_key in keys

    return [name for name in names if not is_paired_mask(name)]


def _validate_outputs_are_not_inputs(jobs: Sequence[Job]) -> None:
    """Otherwise a directory job would skip its inputs as completed outputs."""

    def get_file_id(path: Path) -> tuple[int, int] | None:
        return ((status := path.stat()).st_dev, status.st_ino) if path.exists() else None

    input_ids = {get_file_id(path) for job in jobs for path in (job.image, *(job.masks or ()))}
    input_ids.discard(None)
    for job in jobs:
        if get_file_id(job.output) in input_ids:
            raise UserError(
                f"{job.output} is an input: choose another `output`, or pass `overwrite=True`."
            )
