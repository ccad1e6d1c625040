"""A radar scene's own geometry: when each row was seen, from where, and how far away each column lies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from mmdet_sar_core.geo.georeference import ECCENTRICITY_SQUARED, EQUATOR, Georeference, lonlat_of, on_sphere

_SQUARED_AXES = EQUATOR**2 * np.array([1, 1, 1 - ECCENTRICITY_SQUARED])


class Orbit(NamedTuple):
    """Times are seconds after ``first_row``. Each row of ``ranges`` is a time, a ground range, and the polynomial,
    lowest power first, that gives slant range from the ground range beyond it.
    """

    first_row: datetime
    row_seconds: float
    column_metres: float
    times: np.ndarray
    positions: np.ndarray
    ranges: np.ndarray

    def time_of(self, row: float) -> str:
        """Return the UTC time of a row that is counted from the scene's top edge, in ISO 8601."""
        moment = self.first_row + timedelta(seconds=(row - 0.5) * self.row_seconds)
        return f"{moment.isoformat(timespec='milliseconds')}Z"

    def on_ellipsoid(self, pixels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Solve the range-Doppler equations at a height of 0, from (N, 2) longitudes and latitudes near the answer."""
        times, ground = (pixels[:, 1] - 0.5) * self.row_seconds, (pixels[:, 0] - 0.5) * self.column_metres
        origin, *terms = (np.interp(times, self.ranges[:, 0], column) for column in self.ranges[:, 1:].T)
        slant = sum(term * (ground - origin) ** power for power, term in enumerate(terms))
        paths = [Polynomial.fit(self.times, axis, min(len(self.times) - 1, 7)) for axis in self.positions.T]
        satellite, velocity = (np.column_stack([path.deriv(order)(times) for path in paths]) for order in (0, 1))

        normals = on_sphere(guesses)
        points = normals * _SQUARED_AXES / np.sqrt((normals**2 * _SQUARED_AXES).sum(1, keepdims=True))
        for _ in range(4):
            sight = points - satellite
            errors = [(sight**2).sum(1) - slant**2, (sight * velocity).sum(1), (points**2 / _SQUARED_AXES).sum(1) - 1]
            slopes = np.stack([2 * sight, velocity, 2 * points / _SQUARED_AXES], 1)
            points = points - np.linalg.solve(slopes, np.column_stack(errors)[..., None])[..., 0]
        return lonlat_of(points / _SQUARED_AXES)


@dataclass(frozen=True)
class OrbitGeoreference(Georeference):
    """Control points, which lie on the terrain, and the orbit, which places things at sea level."""

    orbit: Orbit | None = None

    def at_sea_level(self) -> Georeference:
        return replace(self, height=0.0)

    def to_lonlat(self, pixels: np.ndarray) -> np.ndarray:
        on_terrain = super().to_lonlat(pixels)
        return on_terrain if self.height is None or self.orbit is None else self.orbit.on_ellipsoid(pixels, on_terrain)
