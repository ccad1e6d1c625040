"""Reading a raster into a pipeline, and scaling it to a network's input."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.logging import print_log

from mmdet_sar.errors import InputError
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.scaling import SceneLevels, scale_optical, scale_radar


@TRANSFORMS.register_module()
class LoadSARRaster(BaseTransform):
    """Read ``img_path``, or an array in ``img``, as (H, W, C) amplitude, in stored band order, with 0 for nodata.

    Adds ``img``, ``img_shape``, ``ori_shape``, ``scale_factor`` and ``scene_levels``.

    Args:
        bands: Bands to read, counted from 1.
        units: ``intensity``, ``amplitude``, ``db`` or ``complex``, if the file does not tell.
    """

    def __init__(self, bands: Sequence[int] | None = None, units: str | None = None) -> None:
        self.bands = bands
        self.units = units
        self._announced: set[str] = set()

    def transform(self, results: dict) -> dict:
        with Raster(results["img"] if "img" in results else results["img_path"], self.bands, self.units) as raster:
            results.update(scene_levels=raster.levels, img=raster.read_amplitude())
        if raster.units not in self._announced:
            self._announced.add(raster.units)
            print_log(f"Reading {raster.name} as {raster.units}", "current")
        results["img_shape"] = results["ori_shape"] = (raster.height, raster.width)
        # Detectors undo a resize by this factor, and expect it even when there was none.
        results["scale_factor"] = (1.0, 1.0)
        claimed = (results.get("height", raster.height), results.get("width", raster.width))
        if claimed != results["ori_shape"]:
            raise InputError(
                f"{raster.name}: is {raster.width}×{raster.height}, but its labels say {claimed[1]}×{claimed[0]}; "
                "correct the labels (`mmdet-sar data check` lists every such image)"
            )
        return results


@TRANSFORMS.register_module()
class ScaleSARRaster(BaseTransform):
    """Scale amplitude in ``img`` to float32 in 0..255 by its scene's statistics.

    Args:
        method: ``radar`` divides by the scene's level and compresses, so gain and unit drop out.
            ``optical`` keeps 8-bit values and stretches deeper ones linearly.
        channels: The bands that the model takes. One band is repeated to fill them, and an 8-bit
            colour picture is averaged if the model takes one.
    """

    METHODS = {"radar": scale_radar, "optical": scale_optical}

    def __init__(self, method: str = "radar", channels: int | None = None) -> None:
        if method not in self.METHODS:
            raise InputError(f"method={method!r} is unknown; use 'radar' or 'optical'")
        self.method = method
        self.channels = channels

    def transform(self, results: dict) -> dict:
        image = np.atleast_3d(results["img"])
        levels = results.get("scene_levels") or SceneLevels.measure(image.transpose(2, 0, 1))
        scaled = self.METHODS[self.method](image, levels)
        bands = image.shape[2]
        if self.channels in (None, bands):
            results["img"] = scaled
        elif bands == 1:
            results["img"] = scaled.repeat(self.channels, 2)
        elif self.channels == 1 and bands == 3 and (image.dtype == np.uint8 or (image == image[..., :1]).all()):
            results["img"] = scaled.mean(2, keepdims=True)
        else:
            raise InputError(
                f"{results.get('img_path') or 'the image'}: has {bands} bands and the model takes {self.channels}; "
                "choose them with --bands (bands=... in a config's LoadSARRaster)"
            )
        return results
