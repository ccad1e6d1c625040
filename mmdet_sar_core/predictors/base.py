"""What runs a model: ONNX Runtime here, and PyTorch in the plugin."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import SceneLevels, scale_for_network


class Predictor:
    """Maps a batch of scaled tiles to arrays, which have the names of an exported file's outputs.

    It is called from several threads at once.
    """

    manifest: Manifest
    on_gpu = False
    settings: Any = None
    """Whatever its results depend on, besides its file."""

    def scaled(self, amplitude: np.ndarray, levels: SceneLevels, raster: Raster) -> np.ndarray:
        """Turn (H, W, C) amplitude from ``raster`` into the model's input."""
        method, channels = self.manifest.scaling, self.manifest.channels
        if method:
            return scale_for_network(amplitude, levels, method, channels, raster.name)
        colours = scale_for_network(amplitude, levels, "radar" if raster.is_radar else "optical", 3, raster.name)
        return np.ascontiguousarray(colours[..., ::-1].round(), np.uint8)

    def __call__(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        """Take (H, W, C) tiles of one size, and for a despeckler their ``looks``."""
        raise NotImplementedError
