"""Where a raster's pixels lie on the Earth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

import numpy as np
import rasterio.warp
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.windows import Window


@dataclass(frozen=True)
class Georeference:
    """A transform or ground control points, in ``crs``. False when it has neither."""

    crs: CRS | None = None
    transform: Affine | None = None
    gcps: Sequence[GroundControlPoint] = ()

    @classmethod
    def of(cls, file: Any) -> Georeference:
        """Read it from an open rasterio dataset."""
        if not file.transform.is_identity:
            return cls(file.crs, file.transform)
        gcps, crs = file.gcps
        return cls(crs, gcps=tuple(gcps)) if gcps else cls(file.crs)

    def __bool__(self) -> bool:
        return self.transform is not None or bool(self.gcps)

    def cropped(self, window: Window) -> Georeference:
        if self.transform is not None:
            return replace(self, transform=rasterio.windows.transform(window, self.transform))
        moved = [
            GroundControlPoint(p.row - window.row_off, p.col - window.col_off, p.x, p.y, p.z, p.id, p.info)
            for p in self.gcps
        ]
        return replace(self, gcps=tuple(moved))

    def to_pixels(self, points: np.ndarray, crs: CRS) -> np.ndarray:
        """Map (N, 2) x and y in ``crs`` to (N, 2) column and row, counted from the top left corner."""
        if self.crs and crs != self.crs:
            points = np.column_stack(rasterio.warp.transform(crs, self.crs, points[:, 0], points[:, 1]))
        if self.transform is not None:
            matrix = np.reshape(tuple(~self.transform), (3, 3))
            return self._unwrapped(points, self.transform.c) @ matrix[:2, :2].T + matrix[:2, 2]
        from scipy.interpolate import RBFInterpolator  # Slow to import, and seldom needed.

        ground = self._unwrapped(np.array([(p.x, p.y) for p in self.gcps]), self.gcps[0].x)
        # A thin-plate spline: an affine fit to Sentinel-1's points is up to 2 km off.
        spline = RBFInterpolator(ground, [(p.col, p.row) for p in self.gcps], kernel="thin_plate_spline")
        return spline(self._unwrapped(points, self.gcps[0].x))

    def _unwrapped(self, points: np.ndarray, longitude: float) -> np.ndarray:
        """Bring longitudes within 180° of ``longitude``, so that a scene can span the antimeridian."""
        if not (self.crs and self.crs.is_geographic):
            return points
        return np.column_stack([(points[:, 0] - longitude + 180) % 360 - 180 + longitude, points[:, 1]])
