"""Find regions of pure speckle, and count its looks."""

from __future__ import annotations

from typing import Iterable

import numpy as np

MAX_LOOKS = 200.0
_CELL = 4


def _blocks(intensity: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, side, side) blocks over their own means, and their (N, 2) left and top. Each has data and varies."""
    rows, columns = intensity.shape[0] // side, intensity.shape[1] // side
    blocks = intensity[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    # A block that is often at its maximum is saturated, and one that is often zero is nodata.
    saturated = (blocks == blocks.max((2, 3), keepdims=True, initial=0)).mean((2, 3)) > 0.1
    usable = ~saturated & ((blocks > 0).mean((2, 3)) > 0.97)
    blocks = blocks[usable].astype(np.float64)
    return blocks / blocks.mean((1, 2), keepdims=True), np.argwhere(usable)[:, ::-1] * side


def _structure(blocks: np.ndarray) -> np.ndarray:
    """The share of the variance that survives averaging. Choosing by the variance itself would overstate the looks."""
    cells = blocks.shape[1] // _CELL
    return blocks.reshape(-1, cells, _CELL, cells, _CELL).mean((2, 4)).var((1, 2)) / blocks.var((1, 2))


def flat_regions(intensity: np.ndarray, count: int = 4, side: int = 32) -> list[tuple[int, int, int, int]]:
    """Return left, top, width and height of the flattest squares of (H, W) intensity with 0 for nodata."""
    blocks, corners = _blocks(intensity, side)
    # A lone bright target is no structure to an average, but it is to the variance.
    plain = blocks.max((1, 2), initial=0) < 1 + 12 * np.median(blocks.std((1, 2))) if len(blocks) else []
    chosen = corners[plain][np.argsort(_structure(blocks[plain]))[:count]]
    return [(left, top, side, side) for left, top in chosen.tolist()]


def estimate_looks(patches: Iterable[np.ndarray]) -> float:
    """Return the equivalent number of looks in the flattest quarter of (H, W) intensity patches."""
    patches = list(patches)
    for side in (16, 8, 4):
        blocks = np.concatenate([_blocks(patch, side)[0] for patch in patches])
        if len(blocks):
            flattest = blocks[np.argsort(_structure(blocks))[: -(-len(blocks) // 4)]]
            return float(np.clip(1 / np.median(flattest.var((1, 2), ddof=1)), 0.5, MAX_LOOKS))
    return MAX_LOOKS
