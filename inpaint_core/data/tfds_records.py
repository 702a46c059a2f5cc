"""Random access to the encoded images of a TFDS split."""

import io
import threading
from collections.abc import Callable
from typing import Any

from inpaint_core.errors import UserError

TFDS_PREFIX = "tfds:"
# TFDS has one split of CelebA-HQ, in a fixed random order. PEPSI tests on 3,000 of its 30,000.
CELEBA_HQ_SPLITS = {
    "train": "train[:27000]",
    "test": "train[27000:]",
    "validation": "train[27000:]",
}

Records = tuple[int, Callable[[int], bytes]]  # the record count, and a reader of encoded images


def open_records(source: str) -> tuple[list[str], Callable[[int], io.BytesIO]]:
    """Opens a TFDS split, downloading and preparing the dataset if necessary.

    Args:
        source: "tfds:NAME:SPLIT".

    Returns:
        A name for each image, and a function that returns the encoded image at an index.
    """
    import tensorflow_datasets as tfds

    name, split = parse_source(source)
    hint = ""
    try:
        builder = tfds.builder(name)
        key = _find_image_key(builder.info.features)
        hint = _get_failure_hint(builder)
        builder.download_and_prepare()  # in TFDS's default format, which other programs can read
        hint = _get_failure_hint(builder)
        is_tfrecord = builder.info.file_format in (None, tfds.core.FileFormat.TFRECORD)
        open_split = _open_tfrecord_split if is_tfrecord else _open_random_access_split
        record_count, read_image = open_split(builder, split, key)
    except Exception as error:  # builder, download and archive errors have no common base class
        cause = str(error).strip().partition("\n")[0].rstrip(".: ") or type(error).__name__
        raise UserError(f"Cannot open {source}: {cause}. {hint}".strip()) from error
    names = [f"{index:08d}" for index in range(record_count)]
    return names, lambda index: io.BytesIO(read_image(index))


def parse_source(source: str) -> tuple[str, str]:
    """Returns the dataset name and the TFDS split expression for "tfds:NAME:SPLIT"."""
    name, _, split = source.removeprefix(TFDS_PREFIX).partition(":")
    if not name or not split:
        raise UserError(f"A TFDS source must have the form tfds:NAME:SPLIT, got {source}.")
    is_celeba_hq = name.partition("/")[0] == "celeb_a_hq"
    return name, CELEBA_HQ_SPLITS.get(split, split) if is_celeba_hq else split


def _get_failure_hint(builder: Any) -> str:
    """Returns the fix to suggest if the next operation on `builder` fails."""
    if builder.is_prepared():
        sizes = ", ".join(
            f"{name} ({split.num_examples:,})" for name, split in builder.info.splits.items()
        )
        return f"{builder.data_dir} has {sizes}; delete that directory to prepare it again."
    if instructions := builder.MANUAL_DOWNLOAD_INSTRUCTIONS:
        directory = builder.data_dir_root / "downloads" / "manual"
        return f"It needs complete files in {directory}: {' '.join(instructions.split())}"
    return "Try again later, or download the images yourself and pass their directory."


def _open_tfrecord_split(builder: Any, split: str, key: str) -> Records:
    from inpaint_core.data.tfrecord_index import IndexedShards

    shards = IndexedShards(builder.info.splits[split].file_instructions)
    return len(shards), lambda index: shards.read_feature(index, key)


def _open_random_access_split(builder: Any, split: str, key: str) -> Records:
    """For the formats to which TFDS itself has random access, such as ArrayRecord."""
    import tensorflow_datasets as tfds

    records = builder.as_data_source(split, decoders={key: tfds.decode.SkipDecoding()})
    lock = threading.Lock()  # TFDS opens its readers lazily, which is not thread-safe

    def read_image(index: int) -> bytes:
        with lock:
            return records[index][key]

    return len(records), read_image


def _find_image_key(features: Any) -> str:
    import tensorflow_datasets as tfds

    keys = [key for key, feature in features.items() if isinstance(feature, tfds.features.Image)]
    if not keys:
        raise ValueError("it has no image feature")
    return "image" if "image" in keys else keys[0]
