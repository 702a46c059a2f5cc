"""Random access to TFRecord files, which TensorFlow's readers only read sequentially."""

import bisect
import functools
import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from google.protobuf.message import DecodeError
from tensorflow_datasets.core.utils.shard_utils import FileInstruction

from inpaint_core.errors import UserError

# A record consists of its length, a checksum, its data, and another checksum.
LENGTH_BYTES, CHECKSUM_BYTES = 8, 4


class IndexedShards:
    """The records of one split. Each shard is indexed on its first read, for a fast start."""

    def __init__(self, shards: Sequence[FileInstruction]) -> None:
        self._shards = shards
        self._start_indices = [0, *itertools.accumulate(shard.take for shard in shards)]
        self._get_spans = functools.cache(_scan_record_spans)

    def __len__(self) -> int:
        return self._start_indices[-1]

    def read_feature(self, index: int, key: str) -> bytes:
        """Returns the bytes feature `key` of the `tf.train.Example` at `index`."""
        shard_index = bisect.bisect(self._start_indices, index) - 1
        shard = self._shards[shard_index]
        record_index = shard.skip + index - self._start_indices[shard_index]
        try:
            offset, length = self._get_spans(shard.filename)[record_index].tolist()
            with tfds.core.Path(shard.filename).open("rb") as file:
                file.seek(offset)
                example = tf.train.Example.FromString(file.read(length))
            return example.features.feature[key].bytes_list.value[0]
        except (OSError, IndexError, DecodeError) as error:
            raise UserError(f"{shard.filename} is missing or corrupt.") from error


def _scan_record_spans(filename: str) -> np.ndarray:
    """Returns int64 [record_count, 2]: the offset and length of each complete record's data."""
    path, spans, record_offset = tfds.core.Path(filename), [], 0
    file_size = path.stat().length
    with path.open("rb") as file:
        while record_offset < file_size:
            file.seek(record_offset)
            length = int.from_bytes(file.read(LENGTH_BYTES), "little")
            data_offset = record_offset + LENGTH_BYTES + CHECKSUM_BYTES
            record_offset = data_offset + length + CHECKSUM_BYTES
            if record_offset <= file_size:
                spans.append((data_offset, length))
    return np.array(spans, np.int64)
