"""Windows over a scene."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError

_ALIGNMENT = 32


def _check(size: int, overlap: int) -> None:
    if not 0 <= overlap < size:
        raise InputError(f"an overlap of {overlap} does not suit tiles of {size}; use from 0 to {max(size - 1, 0)}")


def _starts(length: int, size: int, overlap: int) -> list[int]:
    last = max(length - size, 0)
    return [*range(0, last, size - overlap), last]


def tile_windows(height: int, width: int, size: int, overlap: int) -> list[Window]:
    """Cover a scene row by row with tiles of one size. The last of a row or column moves back to stay whole."""
    _check(size, overlap)
    return [
        Window(left, top, min(size, width), min(size, height))
        for top in _starts(height, size, overlap)
        for left in _starts(width, size, overlap)
    ]


def region_windows(region: Sequence[int], size: int | None) -> list[Window]:
    """Cut a left, top, width and height into tiles of at most ``size`` that share no pixel, or take it whole."""
    left, top, width, height = region
    tiles = Grid(height, width, size or max(height, width), 0).windows
    return [Window(left + tile.col_off, top + tile.row_off, tile.width, tile.height) for tile in tiles]


@dataclass(frozen=True)
class Grid:
    """The fewest tiles of at most ``size`` that share exactly ``overlap`` pixels, so that no work is wasted."""

    height: int
    width: int
    size: int
    overlap: int

    def _spans(self, length: int) -> list[tuple[int, int]]:
        _check(self.size, self.overlap)
        if length <= self.size:
            return [(0, length)]
        # Steps that a network's strides divide give every tile the same phase.
        unit = _ALIGNMENT if self.size - self.overlap >= 4 * _ALIGNMENT else 1
        units = -(-(length - self.overlap) // unit)
        step = -(-units // -(-units // ((self.size - self.overlap) // unit))) * unit
        return [(start, min(step + self.overlap, length - start)) for start in range(0, length - self.overlap, step)]

    @property
    def windows(self) -> list[Window]:
        """Row by row."""
        across = self._spans(self.width)
        return [Window(left, top, width, height) for top, height in self._spans(self.height) for left, width in across]

    def inner_edges(self, window: Window) -> np.ndarray:
        """Tell whether a tile has a neighbour to its left, top, right and bottom."""
        left, top, width, height = window.flatten()
        return np.array([left > 0, top > 0, left + width < self.width, top + height < self.height])
