"""Windows over a scene."""

from __future__ import annotations

from rasterio.windows import Window

from mmdet_sar.errors import InputError


def _starts(length: int, size: int, overlap: int) -> list[int]:
    last = max(length - size, 0)
    return [*range(0, last, size - overlap), last]


def tile_windows(height: int, width: int, size: int, overlap: int) -> list[Window]:
    """Cover a scene row by row. The last tile of a row or column moves back to stay whole."""
    if not 0 <= overlap < size:
        raise InputError(f"an overlap of {overlap} does not suit tiles of {size}; use from 0 to {max(size - 1, 0)}")
    return [
        Window(left, top, min(size, width), min(size, height))
        for top in _starts(height, size, overlap)
        for left in _starts(width, size, overlap)
    ]
