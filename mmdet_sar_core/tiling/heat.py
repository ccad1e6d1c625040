"""How an anomaly model sees an image of any size, in fitting and in scoring alike."""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from mmdet_sar_core.rasters.holes import fill_holes
from mmdet_sar_core.tiling.windows import Grid

PIECE = 256
"""For fitting, images of more than twice this side are cut into pieces of it."""

_TILE, _OVERLAP = 768, 96


def heat_grid(height: int, width: int, resizes: bool, piece: int) -> Grid:
    """A model that resizes its input gets tiles of the ``piece`` that it learned from, or 0 if it does not say."""
    side = piece or PIECE
    return Grid(height, width, side, side // 4) if resizes else Grid(height, width, _TILE, _OVERLAP)


def whole_piece(tile: np.ndarray, nodata: np.ndarray, piece: int) -> np.ndarray:
    """Mirror (H, W, C) into its holes, and out to ``piece``, so that no tile is stretched more than another."""
    short = [(0, max(piece - side, 0)) for side in nodata.shape]
    filled = fill_holes(tile, nodata)
    return np.pad(filled, [*short, (0, 0)], "symmetric") if np.any(short) else filled


def heat_of_tiles(
    network: Callable[[list[np.ndarray]], np.ndarray], tiles: Sequence[tuple[np.ndarray, np.ndarray]], piece: int
) -> list[np.ndarray]:
    """Map (H, W, C) tiles of one size, each with its nodata, to (1, H, W) heat with NaN for that."""
    height, width = tiles[0][1].shape
    heat = network([whole_piece(*tile, piece) for tile in tiles])[:, None, :height, :width]
    return [np.where(nodata, np.float32(np.nan), each) for each, (_, nodata) in zip(heat, tiles)]


def valid_pixels(heat: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(heat)))
