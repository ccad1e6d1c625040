"""A scene before and after despeckling: whole, and a part of it pixel for pixel."""

from __future__ import annotations

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.pictures.drawing import GREEN, draw_boxes, sheet, to_picture
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import compress

_SIDE = 512


class Comparison:
    """Keeps what it needs of the first band's despeckled strips, as they pass."""

    def __init__(self, raster: Raster) -> None:
        self.raster, self.step = raster, -(-max(raster.width, raster.height) // _SIDE)
        # The fullest and most varied of a few places.
        self.detail = max(raster.patches(_SIDE, 4), key=self._interest)
        self.rows: list[np.ndarray] = []
        self.detail_rows: list[np.ndarray] = []

    def _interest(self, window: Window) -> float:
        scaled = self._scaled(self.raster.as_intensity(self.raster.read(window))[0])
        return float((scaled > 0).mean() ** 8 * cv2.blur(scaled, (9, 9)).std())

    def _scaled(self, intensity: np.ndarray) -> np.ndarray:
        return compress(np.sqrt(np.nan_to_num(intensity).clip(0)) / np.float32(self.raster.levels.mean[0]))

    def add(self, intensity: np.ndarray, window: Window) -> None:
        intensity, (rows, columns) = intensity + self.raster.noise_floors[0], self.detail.toslices()
        self.rows.append(intensity[-window.row_off % self.step :: self.step, :: self.step].copy())
        top, bottom = (max(edge - window.row_off, 0) for edge in (rows.start, rows.stop))
        self.detail_rows.append(intensity[top:bottom, columns].copy())

    def picture(self) -> np.ndarray:
        """Return the part before and after, and then the whole result if that is larger."""
        before = self.raster.as_intensity(self.raster.read(self.detail))[0]
        pair = to_picture(self._scaled(np.hstack([before, np.vstack(self.detail_rows)]))[..., None])
        panels = np.hsplit(pair, 2)
        if self.step > 1:
            panels.append(to_picture(self._scaled(np.vstack(self.rows))[..., None]))
            draw_boxes(panels[-1], np.reshape(self.detail.flatten(), (2, 2)).cumsum(0).reshape(1, 4) / self.step, GREEN)
        return sheet(panels, 3)
