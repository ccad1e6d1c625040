"""Join overlapping tiles of values with no seam, holding one row of tiles at a time."""

from __future__ import annotations

from itertools import groupby
from typing import Iterable, Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.tiling.windows import Grid

_ROWS_AT_ONCE = 256


def _fade(overlap: int) -> np.ndarray:
    """Weights from 0 to 1 that sum to 1 with their mirror image. The tile's outer eighth counts for nothing."""
    return np.clip(((np.arange(overlap, dtype=np.float32) + 0.5) / max(overlap, 1) - 0.125) / 0.75, 0, 1)


def blend(
    grid: Grid, bands: int, tiles: Iterable[tuple[Window, np.ndarray | None]]
) -> Iterator[tuple[Window, np.ndarray]]:
    """Take the grid's (C, H, W) float32 tiles in order and yield finished strips. NaN and missing tiles stay NaN."""
    overlap, fade = grid.overlap, _fade(grid.overlap)
    shared = np.zeros((bands, 0, grid.width), np.float32)
    for (top, height), row in groupby(tiles, lambda tile: (tile[0].row_off, tile[0].height)):
        strip = np.zeros((bands, height, grid.width), np.float32)
        for window, values in row:
            target = strip[:, :, window.col_off : window.col_off + window.width]
            before, _, after, below = grid.inner_edges(window)
            if values is None:
                target += np.nan
                continue
            if before:
                values[:, :, :overlap] *= fade
            if after:
                values[:, :, window.width - overlap :] *= fade[::-1]
            target += values
        if top:
            strip[:, :overlap] = strip[:, :overlap] * fade[:, None] + shared * fade[::-1, None]
        finished = height - overlap if below else height
        shared = strip[:, finished:].copy()
        for start in range(0, finished, _ROWS_AT_ONCE):
            part = strip[:, start : min(start + _ROWS_AT_ONCE, finished)]
            yield Window(0, top + start, grid.width, part.shape[1]), part
