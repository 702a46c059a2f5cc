"""Overlapping tiles, which bound a metric's working memory without changing its value."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

TILE_SIZE = 512

type Region = tuple[slice, slice]  # rows and columns


class Tile(NamedTuple):
    """A part of an image.

    Attributes:
        region: The tile with its margin, in the image's coordinates.
        core: The tile without its margin, relative to `region`. The cores partition the image.
    """

    region: Region
    core: Region


def iterate_tiles(shape: Sequence[int], margin: int) -> Iterator[Tile]:
    """Yields the tiles of an image of `shape`, with up to `margin` pixels of context."""

    def split_axis(length: int) -> Iterator[tuple[slice, slice]]:
        for start in range(0, length, TILE_SIZE):
            stop, offset = min(start + TILE_SIZE, length), max(start - margin, 0)
            yield slice(offset, min(stop + margin, length)), slice(start - offset, stop - offset)

    for (rows, core_rows), (columns, core_columns) in itertools.product(
        *map(split_axis, shape[:2])
    ):
        yield Tile((rows, columns), (core_rows, core_columns))
