"""A raster, or a part of it, as a picture."""

from __future__ import annotations

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import scale_optical, scale_radar


def scaled_for_the_eye(raster: Raster, window: Window | None = None) -> np.ndarray:
    """Return (H, W, C) in 0..255 of three bands at most."""
    if not raster.has_data:
        return np.zeros((*raster.read(window).shape[1:], 1), np.float32)
    amplitude = raster.read_amplitude(window)
    scale = scale_radar if raster.is_radar else scale_optical
    return scale(amplitude[..., :3], raster.levels.select(range(min(raster.count, 3))))


def overview(raster: Raster, side: int) -> tuple[np.ndarray, int]:
    """Shrink by the least whole factor that fits ``side``, a strip at a time. Return it scaled, with the factor."""
    factor = -(-max(raster.width, raster.height) // side)
    rows = factor * max(2**22 // (factor * raster.width * raster.count), 1)
    parts = []
    for top in range(0, raster.height, rows):
        strip = scaled_for_the_eye(raster, Window(0, top, raster.width, min(rows, raster.height - top)))
        size = (-(-raster.width // factor), -(-len(strip) // factor))
        parts.append(np.atleast_3d(cv2.resize(strip, size, interpolation=cv2.INTER_AREA)))
    return np.concatenate(parts), factor
