"""A scene's pixel size beside a model's."""

from __future__ import annotations

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.rasters.raster import Raster

# Pixels may be this much longer than wide before they are made square.
_MOST_OBLONG = 2.0


def pixel_metres(raster: Raster) -> np.ndarray | None:
    """Return a middle pixel's width and height on the ground, if the scene is on the Earth."""
    if not raster.georeference.on_earth:
        return None
    sides = np.linalg.norm(
        raster.georeference.metres_per_pixel(np.array([[raster.width, raster.height]]) / 2)[0], axis=1
    )
    return sides if np.isfinite(sides).all() and sides.all() else None


def suited_scales(raster: Raster, manifest: Manifest) -> tuple[float, float]:
    """Return the factors across and down that bring a scene's pixels within the model's range."""
    sides = pixel_metres(raster) if manifest.pixel_m else None
    if sides is None or not manifest.pixel_m:
        return 1, 1
    finest, coarsest, limit = manifest.pixel_m
    if sides.max() > 1.05 * limit:
        raise InputError(
            f"{raster.name}: has pixels of {sides.max():.0f} m, in which what the model finds is under a few pixels "
            f"long; use the product at its full resolution, with pixels of up to {limit:g} m"
        )
    usual = float(np.sqrt(sides.prod()))
    wanted = usual if 0.75 * finest < usual < 1.1 * coarsest else float(np.clip(usual, finest, coarsest))
    scales = sides / wanted if sides.max() > _MOST_OBLONG * sides.min() else np.full(2, usual / wanted)
    across, down = scales.clip(1 / 16, 16).round(2).tolist()
    return across, down
