"""The methods of ``despeckle``, by name."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.filters.radiometry import above_zero, with_true_mean
from mmdet_sar_core.filters.speckle import LOG_FILTERS, local_filter, log_filter
from mmdet_sar_core.predictors.choosing import open_predictor
from mmdet_sar_core.rasters.holes import around_holes

_TILE, _OVERLAP = 768, 32
# A local filter reaches only half its window, and is quickest on tiles that fit the cache.
_LOCAL_TILE, _LOCAL_OVERLAP = 512, 24
_LOCAL = ("lee", "kuan")
_NETWORKS = {"unet": "despeckle", "d2se-cnn": "d2se-cnn", "id-cnn": "id-cnn"}


class Despeckler:
    """A filter or a network, on (N, H, W) float32 intensity of one number of looks."""

    def __init__(self, method: str | Path, device: str | None = None) -> None:
        self.name, self.predictor = str(method).lower(), None
        if self.name in _NETWORKS or self.name.endswith((".safetensors", ".onnx")):
            self.predictor = open_predictor(_NETWORKS.get(self.name, method), "despeckle", device)
        elif self.name not in (*_LOCAL, *LOG_FILTERS):
            known = ", ".join([*_NETWORKS, *_LOCAL, *LOG_FILTERS])
            raise InputError(f"the method {method} is unknown; use {known}, or a .safetensors or .onnx file")
        self.tiling = (_LOCAL_TILE, _LOCAL_OVERLAP) if self.name in _LOCAL else (_TILE, _OVERLAP)
        self.on_gpu = bool(self.predictor and self.predictor.on_gpu)

    def _smooth(self, intensity: np.ndarray, looks: float) -> np.ndarray:
        if self.name in _LOCAL:
            return np.stack([local_filter(tile, looks, self.name) for tile in intensity])
        if self.predictor:
            each = np.full(len(intensity), looks, np.float32)
            estimates = self.predictor(list(intensity[..., None]), looks=each)["despeckled"][:, 0]
        else:
            estimates = np.stack([log_filter(tile, looks, self.name) for tile in intensity])
        if self.predictor and not self.predictor.manifest.true_mean:
            return estimates
        return np.stack([with_true_mean(*pair, looks) for pair in zip(estimates, intensity)])

    def __call__(self, intensity: np.ndarray, looks: float, nodata: np.ndarray | bool = False) -> np.ndarray:
        return around_holes(partial(above_zero, partial(self._smooth, looks=looks)), intensity, nodata)
