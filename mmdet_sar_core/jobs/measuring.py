"""A target's length, width and heading from its own pixels, since an upright box overstates a diagonal one."""

from __future__ import annotations

from collections import defaultdict

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.rasters.raster import Raster

_BLOCK, _MARGIN = 512, 2
_CLOSING = np.ones((3, 3), np.uint8)


def _silhouette(chip: np.ndarray) -> np.ndarray:
    """Return the (N, 2) x and y of the pixels that differ from the chip's rim by half as much as the target does."""
    rim = np.concatenate([chip[0], chip[-1], chip[:, 0], chip[:, -1]])
    contrast = np.abs(cv2.GaussianBlur(chip, (3, 3), 0.6) - np.sort(rim)[len(rim) // 2])
    ordered = np.sort(contrast, None)
    limit = ordered.mean()
    for _ in range(4):
        limit = 0.45 * ordered[min((np.searchsorted(ordered, limit) + len(ordered)) // 2, len(ordered) - 1)]
    marked = cv2.morphologyEx((contrast >= limit).view(np.uint8), cv2.MORPH_CLOSE, _CLOSING, borderValue=0)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(marked if marked.any() else marked + 1)
    # Small parts are speckle, or the end of a neighbour.
    kept = stats[:, cv2.CC_STAT_AREA] >= 0.2 * stats[1:, cv2.CC_STAT_AREA].max()
    kept[0] = False
    return np.argwhere(kept[parts])[:, ::-1]


def _axes(chip: np.ndarray) -> np.ndarray:
    """Return the target's long and short side, as two vectors."""
    points = _silhouette(chip)
    points = points - points.mean(0)
    (xx, xy), (_, yy) = points.T @ points / len(points)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    # A uniform bar's variance is a twelfth of its width squared.
    width = np.sqrt(12 * np.square(points @ across).mean() + 1)
    return np.array([along * max(np.ptp(points @ along) + 1, width), across * width])


def target_axes(raster: Raster, upright: np.ndarray) -> np.ndarray:
    """Return (N, 2, 2) long and short sides in pixels for (N, 4) boxes, reading each part of the scene once."""
    limits = [raster.width, raster.height] * 2
    padded = np.clip(upright.round() + [-_MARGIN, -_MARGIN, _MARGIN, _MARGIN], 0, limits).astype(int)
    blocks = defaultdict(list)
    for index, (left, top) in enumerate((padded[:, :2] // _BLOCK).tolist()):
        blocks[top, left].append(index)
    axes = np.zeros((len(upright), 2, 2))
    for _, members in sorted(blocks.items()):
        start, stop = padded[members, :2].min(0), padded[members, 2:].max(0)
        block = raster.read_amplitude(Window(*start.tolist(), *(stop - start).tolist())).mean(2, np.float32)
        for index, (left, top, right, bottom) in zip(members, (padded[members] - np.tile(start, 2)).tolist()):
            axes[index] = _axes(block[top:bottom, left:right])
    return axes
