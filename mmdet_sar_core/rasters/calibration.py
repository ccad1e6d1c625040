"""From a Sentinel-1 product's numbers to backscatter: (number² − noise) / table²."""

from __future__ import annotations

from typing import Sequence
from xml.etree.ElementTree import Element

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.sentinel1 import Sentinel1Source, numbers_in

QUANTITIES = {"sigma0": "sigmaNought", "gamma0": "gamma", "beta0": "betaNought"}


class _Table:
    """Values at some columns of some rows, interpolated linearly along both."""

    def __init__(self, vectors: Sequence[Element], name: str, width: int) -> None:
        self.lines, first = np.unique([float(vector.findtext("line", "")) for vector in vectors], return_index=True)
        rows = [
            np.interp(np.arange(width), numbers_in(vectors[at], "pixel"), numbers_in(vectors[at], name)) for at in first
        ]
        self.rows = np.array(rows, np.float32)
        self.steps = np.diff(self.rows, axis=0, append=self.rows[-1][None])

    def within(self, window: Window) -> np.ndarray:
        rows, columns = window.toslices()
        place = np.interp(np.arange(rows.start, rows.stop), self.lines, np.arange(len(self.lines)))
        before = place.astype(int)
        values = self.steps[before, columns]
        values *= (place - before).astype(np.float32)[:, None]
        values += self.rows[before, columns]
        return values


class _Noise:
    """The range table, times the azimuth table of each block. Products from before March 2018 have no blocks."""

    def __init__(self, table: Element, width: int) -> None:
        vectors = table.findall(".//noiseRangeVector")
        self.range = _Table(
            vectors or table.findall(".//noiseVector"), "noiseRangeLut" if vectors else "noiseLut", width
        )
        self.blocks = []
        for block in table.iter("noiseAzimuthVector"):
            edges = (f"{end}{axis}" for axis in ("AzimuthLine", "RangeSample") for end in ("first", "last"))
            top, bottom, left, right = (int(block.findtext(edge, "")) for edge in edges)
            gains = np.interp(
                np.arange(top, bottom + 1), numbers_in(block, "line"), numbers_in(block, "noiseAzimuthLut")
            )
            self.blocks.append((top, left, right + 1, gains.astype(np.float32)))

    def within(self, window: Window) -> np.ndarray:
        noise = self.range.within(window)
        for top, left, right, gains in self.blocks:
            gains, first = gains[max(window.row_off - top, 0) :], max(top - window.row_off, 0)
            part = noise[first : first + len(gains), max(left - window.col_off, 0) : max(right - window.col_off, 0)]
            part *= gains[: len(part), None]
        return noise


class Calibration:
    """Calibrates the bands of ``raster``, which must be a Sentinel-1 product."""

    def __init__(self, raster: Raster, quantity: str = "sigma0", keep_noise: bool = False) -> None:
        source = raster.source
        if not isinstance(source, Sentinel1Source):
            raise InputError(
                f"{raster.name}: is not a Sentinel-1 product, so it has no calibration tables; "
                "name the .zip, the .SAFE folder or its manifest.safe"
            )
        self.band_names = [f"{quantity.capitalize()}_{name}" for name in raster.band_names]
        self._gains, self._noises = [], []
        for band in raster.bands:
            with source.table("calibration", band) as table:
                self._gains.append(_Table(table.findall(".//calibrationVector"), QUANTITIES[quantity], raster.width))
            if not keep_noise:
                with source.table("noise", band) as table:
                    self._noises.append(_Noise(table, raster.width))

    def apply(self, squares: np.ndarray, window: Window) -> np.ndarray:
        """Calibrate (C, H, W) squared numbers in place. Values under the noise stay negative, so that means hold."""
        for band, noise in zip(squares, self._noises):
            band -= noise.within(window)
        for band, table in zip(squares, self._gains):
            gain = table.within(window)
            band /= np.square(gain, out=gain)
        return squares
