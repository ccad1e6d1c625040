"""Where a mask lies over a scene. Places are carried from the scene to the mask, which works over a pole too."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.outlines import upright_corners

_POINTS_A_SIDE = 16


class Area(Protocol):
    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Tell which of a scene's (N, 2) columns and rows lie inside."""

    def covers(self, window: Window) -> bool:
        """Whether all of a window surely lies inside."""

    def touches(self, window: Window) -> bool:
        """Whether some of it may."""


def rim_of(window: Window) -> np.ndarray:
    """Return (N, 2) points around a window, close enough for its edges to bend with a map."""
    left, top, width, height = window.flatten()
    corners = upright_corners(np.array([left, top, left + width, top + height], float))
    return np.linspace(corners, np.roll(corners, -1, 0), _POINTS_A_SIDE, endpoint=False, axis=1).reshape(-1, 2)


def bounds_of(lonlat: np.ndarray) -> tuple[float, float, float, float]:
    """Return west, south, east and north of a ring. They pass ±180° if it does, and reach the pole that it holds."""
    longitudes, latitudes = np.unwrap(np.append(lonlat[:, 0], lonlat[0, 0]), period=360), lonlat[:, 1]
    if abs(longitudes[-1] - longitudes[0]) < 180:
        return longitudes.min(), latitudes.min(), longitudes.max(), latitudes.max()
    return (-180, latitudes.min(), 180, 90) if latitudes.mean() > 0 else (-180, -90, 180, latitudes.max())
