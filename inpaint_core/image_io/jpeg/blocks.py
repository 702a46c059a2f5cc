"""Re-encodes only some MCUs of a JPEG, and keeps the DCT coefficients of all the others.

An MCU (minimum coded unit) is the smallest rectangle that holds whole 8x8 blocks of every
component. Everything here happens in memory, with libjpeg's lossless transcoding, and rests on two
properties of a sequential scan:

- Between restart markers, the entropy-coded bytes are independent of the rest of the scan.
- A row of N MCUs has the same entropy-coded bytes as a column of N MCUs.

So a restart marker after every row isolates the rows. Transcoding one row as a column, again with a
marker after every row, isolates its MCUs.
"""

import io
import itertools
import re
import struct
from collections.abc import Sequence
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import Image

from inpaint_core.image_io.jpeg import segments
from inpaint_core.image_io.jpeg.segments import APP0, DHT, DRI, SEQUENTIAL_SOFS, SOS, Segment

BLOCK_SIZE = 8
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")


def replace_masked_mcus(source: bytes, pixels: np.ndarray, mask: np.ndarray) -> bytes:
    """Encodes every MCU that `mask` touches from `pixels` alone, with the tables of `source`.

    Args:
        source: An 8-bit grayscale, YCbCr or RGB JPEG.
        pixels: uint8 [height, width, 1 or 3], in the stored orientation of `source`.
        mask: bool [height, width].

    Returns:
        A sequential JPEG without metadata.

    Raises:
        imagecodecs.JpegError: If libjpeg cannot transcode `source`.
        struct.error: If a row of MCUs is too long to form a column, as in a very wide 4:4:0 image.
    """
    stream = _transcode_stream(source, has_restarts=True)
    header, scan_data = segments.split_stream(stream)
    codec, rows = _McuCodec(stream, header), RESTART_MARKER.split(scan_data)
    mcu_lefts = np.arange(0, mask.shape[1], codec.mcu_width)
    for row_index, top in enumerate(range(0, len(mask), codec.mcu_height)):
        band = slice(top, top + codec.mcu_height)
        if not mask[band].any():
            continue
        indices = np.flatnonzero(np.logical_or.reduceat(mask[band].any(0), mcu_lefts))
        mcus = codec.split_row(rows[row_index], len(mcu_lefts))
        for index, mcu in zip(indices, codec.encode_mcus(pixels[band], indices), strict=True):
            mcus[index] = mcu
        rows[row_index] = codec.join_row(mcus)
    return segments.join_stream(header, _join_intervals(rows))


class _McuCodec:
    """Converts between pixels, entropy-coded MCUs and entropy-coded rows, for one JPEG's tables."""

    def __init__(self, stream: bytes, header: Sequence[Segment]) -> None:
        image: Any = Image.open(io.BytesIO(stream), formats=["JPEG"])
        self._header = [segment for segment in header if segment.marker != DRI]
        self._is_ycbcr = len(image.layer) == 3 and header[0].marker == APP0
        self._component_ids = [layer[0] for layer in image.layer]
        self._tables = [image.quantization[layer[3]] for layer in image.layer]
        # A single component is never interleaved, so its sampling factors have no effect.
        self._sampling = [layer[1:3] for layer in image.layer] if image.layers > 1 else [(1, 1)]
        self.mcu_width, self.mcu_height = (BLOCK_SIZE * np.max(self._sampling, 0)).tolist()

    def split_row(self, row: bytes, mcu_count: int) -> list[bytes]:
        """Returns the bytes of each MCU in the entropy-coded `row`."""
        return _split_column(segments.join_stream(self._build_column_header(mcu_count), row))

    def join_row(self, mcus: Sequence[bytes]) -> bytes:
        """The inverse of `split_row`."""
        header = [Segment(DRI, b"\0\1"), *self._build_column_header(len(mcus))]
        column = segments.join_stream(header, _join_intervals(mcus))
        return segments.split_stream(_transcode_stream(column, has_restarts=False))[1]

    def encode_mcus(self, band: np.ndarray, indices: np.ndarray) -> list[bytes]:
        """Encodes the MCUs at `indices` of one MCU row's pixels, [height, width, channels].

        Pillow supports only three subsamplings, so each component is encoded as a grayscale image,
        whose scan becomes one non-interleaved scan of the column.
        """
        # A partial MCU repeats its last row and column.
        bottom, right = self.mcu_height - len(band), -band.shape[1] % self.mcu_width
        padded = cv2.copyMakeBorder(band, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        mcus = padded.reshape(self.mcu_height, -1, self.mcu_width, band.shape[-1]).swapaxes(0, 1)
        column = mcus[indices].reshape(-1, *mcus.shape[2:])
        if self._is_ycbcr:
            luma, red_chroma, blue_chroma = cv2.split(cv2.cvtColor(column, cv2.COLOR_RGB2YCrCb))
            planes = luma, blue_chroma, red_chroma
        else:
            planes = cv2.split(column)
        scans = [self._encode_scan(plane, index) for index, plane in enumerate(planes)]
        header = self._build_column_header(len(indices))[:-1]
        return _split_column(segments.join_stream(header, b"".join(scans)))

    def _encode_scan(self, plane: np.ndarray, component: int) -> bytes:
        """Returns the Huffman tables and the scan for one component of a column of MCUs."""
        width, height = (BLOCK_SIZE * factor for factor in self._sampling[component])
        size = width, len(plane) // self.mcu_height * height
        plane = cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        stream = segments.encode_stream(plane[..., None], qtables=[self._tables[component]])
        header, scan_data = segments.split_stream(stream)
        scan_header = Segment(SOS, bytes([1, self._component_ids[component], 0, 0, 63, 0]))
        huffman_tables = [segment for segment in header if segment.marker == DHT]
        return segments.serialize_segments([*huffman_tables, scan_header]) + scan_data

    def _build_column_header(self, mcu_count: int) -> list[Segment]:
        size = struct.pack(">HH", mcu_count * self.mcu_height, self.mcu_width)
        return [
            Segment(
                marker, payload[:1] + size + payload[5:] if marker in SEQUENTIAL_SOFS else payload
            )
            for marker, payload in self._header
        ]


def _transcode_stream(stream: bytes, has_restarts: bool) -> bytes:
    """Every result has one interleaved scan and the standard Huffman tables."""
    return bytes(
        imagecodecs.jpeg_transcode(
            stream, restart=int(has_restarts), optimize=False, progressive=False, copy="none"
        )
    )


def _split_column(stream: bytes) -> list[bytes]:
    return RESTART_MARKER.split(segments.split_stream(_transcode_stream(stream, True))[1])


def _join_intervals(intervals: Sequence[bytes]) -> bytes:
    pairs = zip(intervals, itertools.cycle(segments.RESTART_MARKERS))
    return b"".join(list(itertools.chain.from_iterable(pairs))[:-1])
