"""A hyperspectral raster as spectra."""

from __future__ import annotations

from typing import Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.rasters.raster import Raster


class Cube:
    """A band that is mostly nodata is dead, and is left out instead of its pixels."""

    def __init__(self, raster: Raster) -> None:
        self.raster = raster
        filled = raster.band_cover
        self.live = np.flatnonzero(filled >= 0.5 * filled.max())

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return (H · W, bands) values and which pixels have all of theirs."""
        block = self.raster.read(window)
        block = block if len(self.live) == len(block) else block[self.live]
        if not block.mask.any():
            return block.data.reshape(len(block), -1).T, np.ones(block[0].size, bool)
        return block.filled(0).reshape(len(block), -1).T, ~block.mask.any(0).ravel()

    def spectra(self) -> Iterator[np.ndarray]:
        for window in self.raster.strips():
            values, valid = self.read(window)
            yield values if valid.all() else values[valid]
