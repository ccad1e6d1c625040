"""Reading a raster into a pipeline, and scaling it to a network's input."""

from __future__ import annotations

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.logging import print_log
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.holes import fill_holes
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import (
    SCALINGS,
    SceneLevels,
    scale_for_network,
)

_MOST_KEPT = 2**30


@TRANSFORMS.register_module()
class LoadSARRaster(BaseTransform):
    """Read ``img_path``, or an array in ``img``, as (H, W, C) amplitude, in stored band order, with 0 for nodata.

    Adds ``img``, ``img_shape``, ``ori_shape``, ``scale_factor`` and ``scene_levels``. A ``window`` of left, top,
    width and height reads only that part, and a sample's own ``bands`` win over the transform's. In a sample with
    ``fill_nodata``, the ground is mirrored into the holes, and ``nodata`` tells where they were.

    Args:
        bands: Bands to read: numbers from 1, names, or the preset ``vnir`` or ``swir``.
        units: ``intensity``, ``amplitude``, ``db`` or ``complex``, if the file does not tell.
        keep: Keep what was read in memory, up to 1 GB in each process, for small sets that are read often.
    """

    def __init__(self, bands: Bands = None, units: str | None = None, keep: bool = False) -> None:
        self.bands, self.units = bands, units
        self._room = _MOST_KEPT if keep else 0
        self._kept: dict[Any, tuple[np.ndarray, np.ndarray, SceneLevels]] = {}
        self._announced: set[str] = set()

    def _read(self, source: str | np.ndarray, window: tuple | None, bands: Any) -> tuple:
        key = (source, str(bands)) if isinstance(source, str) else None
        part = window and Window(*window)
        if key not in self._kept:
            with Raster(source, bands, self.units) as raster:
                if raster.units_in_words not in self._announced:
                    self._announced.add(raster.units_in_words)
                    print_log(f"Reading {raster.name} as {raster.units_in_words}", "current")
                fits = key is not None and 5 * raster.count * raster.height * raster.width <= self._room
                block = raster.read(None if fits else part)
                read = raster.as_amplitude(block), np.asarray(block.mask.all(0)), raster.levels
            if not fits:
                return read
            self._kept[key], self._room = read, self._room - read[0].nbytes - read[1].nbytes
        (image, nodata, levels), area = self._kept[key], part.toslices() if part else ...
        if part and nodata[area].shape != (part.height, part.width):
            raise InputError(f"{source}: {part} reaches outside its {image.shape[1]}×{image.shape[0]} pixels")
        return image[area].copy(), nodata[area], levels

    def transform(self, results: dict) -> dict:
        source = results["img"] if "img" in results else results["img_path"]
        window, bands = results.get("window"), results.get("bands", self.bands)
        results["img"], nodata, results["scene_levels"] = self._read(source, window, bands)
        if results.get("fill_nodata"):
            results.update(img=fill_holes(results["img"], nodata), nodata=nodata)
        height, width = results["img_shape"] = results["ori_shape"] = results["img"].shape[:2]
        # Detectors undo a resize by this factor, and expect it even when there was none.
        results["scale_factor"] = (1.0, 1.0)
        claimed = (results.get("height", height), results.get("width", width))
        if claimed != results["ori_shape"]:
            raise InputError(
                f"{source}: is {width}×{height}, but its labels say {claimed[1]}×{claimed[0]}; "
                "correct the labels (`mmdet-sar data check` lists every such image)"
            )
        return results


@TRANSFORMS.register_module()
class ScaleSARRaster(BaseTransform):
    """Scale amplitude in ``img`` to float32 in 0..255 by its scene's statistics.

    Args:
        method: ``radar`` divides by the scene's level and compresses, so gain and unit drop out.
            ``optical`` keeps 8-bit values and stretches deeper ones linearly.
            ``peak`` divides each band by its maximum.
        channels: The bands that the model takes. One band is repeated to fill them, and an 8-bit
            colour picture is averaged if the model takes one.
    """

    def __init__(self, method: str = "radar", channels: int | None = None) -> None:
        if method not in SCALINGS:
            raise InputError(f"method={method!r} is unknown; use 'radar', 'optical' or 'peak'")
        self.method = method
        self.channels = channels

    def transform(self, results: dict) -> dict:
        image = np.atleast_3d(results["img"])
        levels = results.get("scene_levels") or SceneLevels.measure(image.transpose(2, 0, 1))
        name = results.get("img_path") or "the image"
        results["img"] = scale_for_network(image, levels, self.method, self.channels, name)
        return results
