"""Despeckling inside a detector's pipeline."""

from __future__ import annotations

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar_core.jobs.despecklers import Despeckler
from mmdet_sar_core.rasters.flat_regions import estimate_looks


@TRANSFORMS.register_module()
class DespeckleSARRaster(BaseTransform):
    """Despeckle the amplitude in ``img`` on the CPU, between ``LoadSARRaster`` and ``ScaleSARRaster``."""

    def __init__(self, method: str = "unet", looks: float | None = None) -> None:
        self.method, self.looks = method, looks
        # A wrong name fails now, and not in a worker. The model is kept, but cannot be sent to one.
        Despeckler(method, "cpu")

    def transform(self, results: dict) -> dict:
        image, despeckler = np.atleast_3d(results["img"]), Despeckler(self.method, "cpu")
        if image.dtype == np.uint8 and image.shape[2] == 3:
            # A radar picture that JPEG has tinted. Its levels are measured anew.
            image, results["scene_levels"] = image.mean(2, keepdims=True), None
        intensity = np.square(image, dtype=np.float32).transpose(2, 0, 1)
        bands = [despeckler(band[None], self.looks or estimate_looks([band]))[0] for band in intensity]
        results["img"] = np.sqrt(np.dstack(bands))
        return results
