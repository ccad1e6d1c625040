"""Find regions of pure speckle, and count its looks."""

from __future__ import annotations

from typing import Iterable

import numpy as np

MAX_LOOKS = 200.0


def _blocks(intensity: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, side, side) blocks that have data and vary, and their (N, 2) left and top."""
    rows, columns = intensity.shape[0] // side, intensity.shape[1] // side
    blocks = intensity[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
    # A block that is often at its maximum is saturated, and one that is often zero is nodata.
    saturated = (blocks == blocks.max((2, 3), keepdims=True, initial=0)).mean((2, 3)) > 0.1
    usable = ~saturated & ((blocks > 0).mean((2, 3)) > 0.9)
    return blocks[usable].astype(np.float64), np.argwhere(usable)[:, ::-1] * side


def _variation(samples: np.ndarray) -> np.ndarray:
    """Variance over squared mean, of each row."""
    return samples.var(1, ddof=1) / np.maximum(samples.mean(1) ** 2, 1e-300)


def flat_regions(intensity: np.ndarray, count: int = 4, side: int = 32) -> list[tuple[int, int, int, int]]:
    """Return left, top, width and height of the flattest squares of (H, W) intensity with 0 for nodata."""
    blocks, corners = _blocks(intensity, side)
    chosen = corners[np.argsort(_variation(np.sqrt(blocks).reshape(-1, side * side)))[:count]]
    return [(left, top, side, side) for left, top in chosen.tolist()]


def estimate_looks(patches: Iterable[np.ndarray]) -> float:
    """Return the equivalent number of looks in the flattest sixth of (H, W) intensity patches.

    Two quarters of a block choose it and the other two are measured: blocks that were chosen and measured by the
    same pixels would be the luckily smooth ones.
    """
    patches = list(patches)
    for side in (16, 8, 4):
        blocks = np.concatenate([_blocks(patch, side)[0] for patch in patches])
        if len(blocks):
            late = np.arange(side) >= side // 2
            halves = [blocks[:, late[:, None] == late], blocks[:, late[:, None] != late]]
            flattest = [np.argsort(_variation(np.sqrt(half)))[: -(-len(blocks) // 6)] for half in halves]
            variation = np.median(_variation(np.concatenate([halves[0][flattest[1]], halves[1][flattest[0]]])))
            return float(np.clip(1 / max(variation, 1e-9), 0.5, MAX_LOOKS))
    return MAX_LOOKS
