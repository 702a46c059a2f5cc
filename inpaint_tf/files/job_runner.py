"""Runs jobs: reads each image and its mask, inpaints it, and writes the output."""

import dataclasses
import functools
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tqdm

from inpaint_core.errors import UserError, format_truncated_list
from inpaint_core.image_io.image_file import ImageFile, get_output_format
from inpaint_core.storage.atomic import remove_partial_files, validate_output_path, write_atomically
from inpaint_tf.files.inpaint_image import InpaintFunction, inpaint_image
from inpaint_tf.files.jobs import Job, JobPlan, plan_jobs
from inpaint_tf.files.mask_input import read_avoid_mask, read_inpaint_mask
from inpaint_tf.inpaint_options import InpaintOptions

WORKER_COUNT = 2  # one image is decoded or encoded while another is inpainted

PathLike = str | os.PathLike[str]

logger = logging.getLogger(__name__)


def inpaint_files(
    image: PathLike,
    mask: PathLike | None,
    avoid: PathLike | None,
    output: PathLike,
    *,
    options: InpaintOptions,
    load_inpainter: Callable[[], InpaintFunction],
    overwrite: bool,
) -> None:
    """Inpaints an image file or a directory of them.

    Args:
        image: As in `inpaint_file`. Likewise `mask`, `avoid`, `output` and `overwrite`.
        options: What to do to each image.
        load_inpainter: Loads the model, which takes seconds. It is called at most once, and for
            a single image only after the inputs have been validated.

    Raises:
        UserError: If an input is invalid. In a directory, every failure is logged first.
    """
    options.validate_mask_presence(bool(mask))
    image, output = Path(image).expanduser(), Path(output).expanduser()
    mask, avoid = (Path(path).expanduser() if path else None for path in (mask, avoid))
    plan = plan_jobs(image, mask, avoid, output, overwrite)
    worker = _Worker(
        options,
        shared_mask=read_inpaint_mask(mask, options) if mask and not mask.is_dir() else None,
        avoid_mask=read_avoid_mask(avoid) if avoid else None,
        overwrite=overwrite,
    )
    if image.is_dir():
        _run_directory_plan(plan, worker, load_inpainter, avoid)
    else:
        get_inpainter = functools.cache(load_inpainter)
        worker.run_job(plan.jobs[0], lambda *args, **kwargs: get_inpainter()(*args, **kwargs))


def _run_directory_plan(
    plan: JobPlan,
    worker: _Worker,
    load_inpainter: Callable[[], InpaintFunction],
    avoid: Path | None,
) -> None:
    for directory in {job.output.resolve().parent for job in plan.jobs}:
        remove_partial_files(directory)
    for message in plan.listing_errors:
        logger.error("%s", message)

    pending_jobs, failed_images, skipped_count = [], [], 0
    for job in plan.jobs:
        if worker.overwrite or not os.path.lexists(job.output):
            pending_jobs.append(job)
        elif reason := _describe_staleness(job, avoid):
            logger.error("%s %s: pass `overwrite=True`, or delete it.", job.output, reason)
            failed_images.append(job.image)
        else:
            skipped_count += 1
    if skipped_count:
        logger.warning(
            "Skipping %d of %d images, whose outputs exist. `overwrite=True` replaces them.",
            skipped_count,
            len(plan.jobs),
        )
    if pending_jobs:
        failed_images += worker.run_jobs(pending_jobs, load_inpainter())

    messages = plan.listing_errors[:1]
    if failed_images:
        names = format_truncated_list(list(map(str, sorted(failed_images))))
        messages.append(
            f"{len(failed_images)} of {len(plan.jobs)} images were not inpainted: {names}."
        )
    if messages:
        raise UserError(" ".join(messages))


def _describe_staleness(job: Job, avoid: Path | None) -> str | None:
    """Returns why the existing `job.output` is not the result for the current inputs, if so."""
    if not job.output.is_file():
        return "is not a regular file"
    output_time = job.output.stat().st_mtime_ns
    for path in filter(None, (job.image, *(job.masks or ()), avoid)):
        if path.exists() and path.stat().st_mtime_ns > output_time:
            return f"is older than {path}"
    return None


@dataclasses.dataclass(frozen=True)
class _Worker:
    options: InpaintOptions
    shared_mask: np.ndarray | None
    avoid_mask: np.ndarray | None
    overwrite: bool

    def run_job(self, job: Job, inpaint: InpaintFunction) -> None:
        output_format = get_output_format(job.output)
        validate_output_path(job.output, self.overwrite)
        original = ImageFile.read(job.image)
        original.validate_format(output_format, ignore_alpha=True)
        losses = " and ".join(original.list_losses(output_format))
        if losses and job.output.exists() and job.output.samefile(job.image):
            raise UserError(
                f"Replacing {job.image} would lose its {losses}: choose another `output`."
            )
        mask = self._read_mask(job)
        result = inpaint_image(original, mask, inpaint, self.options, self.avoid_mask)
        if result is original:
            logger.warning("The mask for %s is empty, so the image is unchanged.", job.image)
        is_copy = result is original and output_format == original.format
        with write_atomically(job.output) as temporary_path:
            if is_copy:
                shutil.copyfile(job.image, temporary_path)  # encoding again could be lossy
            else:
                temporary_path.write_bytes(result.encode(output_format))
            validate_output_path(job.output, self.overwrite)  # it may have been created meanwhile
        if losses and not is_copy:
            logger.warning("%s lacks the %s of %s.", job.output, losses, job.image)

    def run_jobs(self, jobs: Sequence[Job], inpaint: InpaintFunction) -> list[Path]:
        """Logs each failure and continues. Returns the images that failed."""
        failed_images = []
        with ThreadPoolExecutor(WORKER_COUNT) as executor:
            errors = executor.map(lambda job: self._try_job(job, inpaint), jobs)
            try:
                for job, error in zip(
                    jobs, tqdm.tqdm(errors, total=len(jobs), unit="image"), strict=True
                ):
                    if error:
                        with tqdm.tqdm.external_write_mode():
                            logger.error("%s: %s", job.image, error)
                        failed_images.append(job.image)
            finally:
                executor.shutdown(cancel_futures=True)  # on Ctrl-C
        return failed_images

    def _try_job(self, job: Job, inpaint: InpaintFunction) -> str | None:
        """Returns the error message, or None on success."""
        try:
            self.run_job(job, inpaint)
        except UserError as error:
            return str(error)
        except Exception as error:  # NumPy, OpenCV and TensorFlow have different memory errors
            return f"{type(error).__name__} {' '.join(str(error).split()):.200}"
        return None

    def _read_mask(self, job: Job) -> np.ndarray | None:
        if job.masks is None or self.shared_mask is not None:
            return self.shared_mask
        if not job.masks:
            raise UserError(f"No mask is named {job.image.stem} or {job.image.stem}_mask.")
        if len(job.masks) > 1:
            names = format_truncated_list(list(map(str, job.masks)))
            raise UserError(f"Several masks match its name ({names}): keep one.")
        return read_inpaint_mask(job.masks[0], self.options)
