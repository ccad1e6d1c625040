"""Where a raster's pixels lie on the Earth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Callable, Sequence

import numpy as np
import rasterio.warp
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError

LONLAT = CRS.from_epsg(4326)
EQUATOR, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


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


def _spline(known: Any, values: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A thin-plate spline: an affine fit to Sentinel-1's control points is up to 2 km off."""
    from scipy.interpolate import RBFInterpolator  # Slow to import, and seldom needed.

    known, first = np.unique(known, axis=0, return_index=True)
    try:
        return RBFInterpolator(known, np.asarray(values)[first], kernel="thin_plate_spline")
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError("the ground control points lie on one line; give the raster three that do not") from error


def on_sphere(lonlat: np.ndarray) -> np.ndarray:
    """Return (..., 3) unit vectors, which have no seam at the antimeridian and no pinch at the poles."""
    east, north = np.radians(lonlat[..., 0]), np.radians(lonlat[..., 1])
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1)


def lonlat_of(vectors: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], -1))


@dataclass(frozen=True)
class Georeference:
    """A transform or ground control points in ``crs``, or else RPCs. False when it has none."""

    crs: CRS | None = None
    transform: Affine | None = None
    gcps: Sequence[GroundControlPoint] = ()
    rpcs: RPC | None = None
    height: float | None = None
    """At which RPCs are solved, in metres. By default their own mean."""

    @classmethod
    def of(cls, file: Any) -> Georeference:
        """Read it from an open rasterio dataset."""
        if not file.transform.is_identity:
            return cls(file.crs, file.transform, rpcs=file.rpcs)
        gcps, crs = file.gcps
        return cls(crs, gcps=tuple(gcps), rpcs=file.rpcs) if gcps else cls(file.crs, rpcs=file.rpcs)

    def __bool__(self) -> bool:
        return self.transform is not None or bool(self.gcps) or self.rpcs is not None

    def cropped(self, window: Window) -> Georeference:
        left, top, rpcs = window.col_off, window.row_off, self.rpcs
        if rpcs is not None:
            rpcs = RPC(**{**rpcs.to_dict(), "line_off": rpcs.line_off - top, "samp_off": rpcs.samp_off - left})
        transform = None if self.transform is None else rasterio.windows.transform(window, self.transform)
        moved = [GroundControlPoint(p.row - top, p.col - left, p.x, p.y, p.z, p.id, p.info) for p in self.gcps]
        return Georeference(self.crs, transform, tuple(moved), rpcs)

    def at_sea_level(self) -> Georeference:
        """Return the places of things that float, as far as the scene's geometry is known."""
        return replace(self, height=0.0) if self._by_rpcs else self

    @property
    def _by_rpcs(self) -> bool:
        located = self.transform is not None or len(self.gcps) >= 3
        return self.rpcs is not None and not (located and self.crs)

    @property
    def on_earth(self) -> bool:
        """Whether longitude and latitude follow. A world file alone, or a local CRS, gives neither."""
        located = self.transform is not None or len(self.gcps) >= 3
        return self._by_rpcs or bool(located and self.crs and (self.crs.is_geographic or self.crs.is_projected))

    def _solve_rpcs(self, method: str, first: np.ndarray, second: np.ndarray, **options: Any) -> np.ndarray:
        assert self.rpcs is not None
        heights = np.full(len(first), self.rpcs.height_off if self.height is None else self.height)
        # GDAL stops at a tenth of a pixel, which is too coarse for the size of one.
        with RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4) as solver:
            return np.column_stack(getattr(solver, method)(first, second, heights, **options))

    @cached_property
    def _gcp_lonlat(self) -> np.ndarray:
        return reproject(np.array([(p.x, p.y) for p in self.gcps]), self.crs, LONLAT)

    @cached_property
    def _to_sphere(self) -> Callable[[np.ndarray], np.ndarray]:
        return _spline([(p.col, p.row) for p in self.gcps], on_sphere(self._gcp_lonlat))

    def _flattened(self, lonlat: np.ndarray) -> np.ndarray:
        """Project about the middle of the control points, stereographically."""
        middle = on_sphere(self._gcp_lonlat).mean(0)
        frame = on_sphere(lonlat) @ np.linalg.svd(middle[None])[2].T
        return frame[:, 1:] / np.maximum(1 + on_sphere(lonlat) @ middle, 1e-3)[:, None]

    def to_pixels(self, points: np.ndarray, crs: CRS, column: float = 0) -> np.ndarray:
        """Map (N, 2) x and y in ``crs`` to column and row from the top left corner, within 180° of ``column``."""
        if self._by_rpcs:
            return self._solve_rpcs("rowcol", *reproject(points, crs, LONLAT).T, op=lambda value: value)[:, ::-1]
        if self.transform is not None:
            points = reproject(points, crs, self.crs or crs)
            if self.crs and self.crs.is_geographic:
                # Near the raster's own longitudes, so that it can span the antimeridian.
                west = self.transform.c + self.transform.a * column - 180
                points = np.column_stack([(points[:, 0] - west) % 360 + west, points[:, 1]])
            return _apply(~self.transform, points)
        to_pixels = _spline(self._flattened(self._gcp_lonlat), [(p.col, p.row) for p in self.gcps])
        return to_pixels(self._flattened(reproject(points, crs, LONLAT)))

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        """Map (N, 2) column and row to WGS 84 longitude, from -180 to 180, and latitude."""
        if self._by_rpcs:
            longitude, latitude = self._solve_rpcs("xy", pixels[:, 1], pixels[:, 0], offset="ul").T
        elif self.transform is not None:
            longitude, latitude = reproject(_apply(self.transform, pixels), self.crs, LONLAT).T
        else:
            return lonlat_of(self._to_sphere(pixels))
        return np.column_stack([(longitude + 180) % 360 - 180, latitude])

    def metres_per_pixel(self, pixels: np.ndarray) -> np.ndarray:
        """Return (N, 2, 2): how far east and north a step along a row, and one down a column, goes on WGS 84."""
        here, *steps = self.to_lonlat(np.concatenate([pixels, pixels + (1, 0), pixels + (0, 1)])).reshape(3, -1, 2)
        latitude = np.radians(here[:, 1])
        bulge = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
        radii = EQUATOR * np.column_stack([np.cos(latitude) / bulge**0.5, (1 - ECCENTRICITY_SQUARED) / bulge**1.5])
        return np.stack([np.radians((step - here + 180) % 360 - 180) * radii for step in steps], 1)
