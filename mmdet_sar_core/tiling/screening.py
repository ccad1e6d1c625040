"""Where in a tile of radar anything stands out. Open sea is nearly all of a scene, and needs no network."""

from __future__ import annotations

import cv2
import numpy as np
from rasterio.windows import Window

_CELL = 32
_MARGIN_CELLS = 2
# For means of 3×3 and of 8×8 pixels: how many robust deviations stand out, and the ratios between which that is held.
_SMALL, _LARGE = (4.6, 1.6, 4.5), (5.0, 1.35, 2.2)
# Wind makes a cell of sea up to this much brighter than its darkest neighbour.
_GUSTS = 1.35
# Beyond this share of a tile, its parts would cost more than the whole.
_MOST_IN_PARTS = 0.6


def _pooled(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(values, (values.shape[1] // side, values.shape[0] // side), interpolation=cv2.INTER_AREA)


def _peaks(values: np.ndarray, side: int) -> np.ndarray:
    rows = values.reshape(-1, side, values.shape[1]).max(1)
    return rows.reshape(len(rows), -1, side).max(2)


def _limit(means: np.ndarray, level: np.ndarray, full: np.ndarray, rule: tuple[float, float, float]) -> float:
    """Return the ratio to their cell's level at which ``means`` stand out, by how they vary in the calmer cells."""
    side = len(means) // len(level)
    cells = means.reshape(len(level), side, -1, side).swapaxes(1, 2)[full].reshape(-1, side * side)
    deviations, least, most = rule
    variation = np.percentile(cells.std(1, ddof=1) / cells.mean(1), 30) if len(cells) else 0
    return float(np.clip(np.exp(deviations * variation), least, most))


def standing_out(amplitude: np.ndarray) -> np.ndarray:
    """Mark the 32-pixel cells of (H, W) amplitude that hold something brighter than the ground around it."""
    bottom, right = (-side % _CELL for side in amplitude.shape)
    values = cv2.copyMakeBorder(amplitude.astype(np.float32, copy=False), 0, bottom, 0, right, cv2.BORDER_REFLECT)
    small, large = cv2.blur(values, (3, 3)), _pooled(values, 8)
    # Nodata, which is 0, must not pass for dark water. In an 8-bit picture, though, 0 may be just that.
    filled = _pooled((large > 0).astype(np.float32), 4)
    level, full = _pooled(large, 4), filled == 1
    # At most a little above the darkest neighbour, so that neither a large ship nor a quay hides what lies beside it.
    ground = cv2.erode(np.where(full, level, np.float32(np.inf)), np.ones((3, 3), np.uint8))
    ground = np.where(ground < 1e38, ground, 0)
    ground = np.minimum(np.where(full, level, ground), _GUSTS * ground)
    marked = _peaks(small, _CELL) > ground * _limit(small[::8, ::8], level, full, _SMALL)
    return marked | (_peaks(large, 4) > ground * _limit(large, level, full, _LARGE))


def worth_a_look(amplitude: np.ndarray) -> list[Window]:
    """Return windows, apart from each other, around all that stands out; or the whole tile, if that is much."""
    height, width = amplitude.shape
    wanted = cv2.dilate(standing_out(amplitude).view(np.uint8), np.ones((2 * _MARGIN_CELLS + 1,) * 2, np.uint8))
    # Boxes around the marks may overlap, and are then joined.
    while True:
        boxes = cv2.connectedComponentsWithStats(wanted, connectivity=4)[2][1:]
        if (boxes[:, 2] * boxes[:, 3] == boxes[:, 4]).all():
            break
        for left, top, across, down, _ in boxes:
            wanted[top : top + down, left : left + across] = 1
    whole = Window(0, 0, width, height)
    if wanted.mean() > _MOST_IN_PARTS:
        return [whole]
    return [Window(*box).intersection(whole) for box in (boxes[:, :4] * _CELL).tolist()]
