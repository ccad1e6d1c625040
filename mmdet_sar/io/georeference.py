"""Where a raster's pixels lie on the Earth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

import numpy as np
import rasterio.warp
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.windows import Window

from mmdet_sar.errors import InputError

LONLAT = CRS.from_epsg(4326)
_EQUATOR, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


def reproject(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """Map (N, 2) x and y. They come back infinite if ``target`` does not reach them."""
    if source == target or not len(points):
        return points
    try:
        return np.column_stack(rasterio.warp.transform(source, target, points[:, 0], points[:, 1]))
    except CPLE_BaseError:
        return np.full(points.shape, np.inf)


def _apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    matrix = np.reshape(tuple(transform), (3, 3))
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _spline(known: Any, values: Any, points: np.ndarray) -> np.ndarray:
    """A thin-plate spline: an affine fit to Sentinel-1's control points is up to 2 km off."""
    from scipy.interpolate import RBFInterpolator  # Slow to import, and seldom needed.

    known, first = np.unique(known, axis=0, return_index=True)
    try:
        return RBFInterpolator(known, np.asarray(values)[first], kernel="thin_plate_spline")(points)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError("the ground control points lie on one line; give the raster three that do not") from error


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

    @property
    def on_earth(self) -> bool:
        """Whether longitude and latitude follow. A world file alone, or a local CRS, gives neither."""
        located = self.transform is not None or len(self.gcps) >= 3
        return bool(located and self.crs and (self.crs.is_geographic or self.crs.is_projected))

    def to_pixels(self, points: np.ndarray, crs: CRS, wrap: bool = True) -> np.ndarray:
        """Map (N, 2) x and y in ``crs`` to (N, 2) column and row, counted from the top left corner.

        Longitudes are taken near the raster's own, unless ``wrap`` is off.
        """
        points = reproject(points, crs, self.crs or crs)
        if self.transform is not None:
            return _apply(~self.transform, self._unwrapped(points, self.transform.c) if wrap else points)
        ground = self._unwrapped(np.array([(p.x, p.y) for p in self.gcps]), self.gcps[0].x)
        return _spline(ground, [(p.col, p.row) for p in self.gcps], self._unwrapped(points, self.gcps[0].x))

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        """Map (N, 2) column and row to WGS 84 longitude, from -180 to 180, and latitude."""
        if self.transform is not None:
            longitude, latitude = reproject(_apply(self.transform, pixels), self.crs, LONLAT).T
            return np.column_stack([(longitude + 180) % 360 - 180, latitude])
        # On the sphere, which has no seam at the antimeridian and no pinch at the poles.
        east, north = np.radians(reproject(np.array([(p.x, p.y) for p in self.gcps]), self.crs, LONLAT)).T
        sphere = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        x, y, z = _spline([(p.col, p.row) for p in self.gcps], sphere, pixels).T
        return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))

    def metres_per_pixel(self, pixels: np.ndarray) -> np.ndarray:
        """Return (N, 2, 2): how far east and north a step along a row, and one down a column, goes on WGS 84."""
        here, *steps = self.to_lonlat(np.concatenate([pixels, pixels + (1, 0), pixels + (0, 1)])).reshape(3, -1, 2)
        latitude = np.radians(here[:, 1])
        bulge = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
        radii = _EQUATOR * np.column_stack([np.cos(latitude) / bulge**0.5, (1 - _ECCENTRICITY_SQUARED) / bulge**1.5])
        return np.stack([np.radians((step - here + 180) % 360 - 180) * radii for step in steps], 1)

    def _unwrapped(self, points: np.ndarray, longitude: float) -> np.ndarray:
        """Bring longitudes within 180° of ``longitude``, so that a scene can span the antimeridian."""
        if not (self.crs and self.crs.is_geographic):
            return points
        return np.column_stack([(points[:, 0] - longitude + 180) % 360 - 180 + longitude, points[:, 1]])
