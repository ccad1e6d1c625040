"""Despecklers that learn nothing: the baselines."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor

from mmdet_sar.models.despecklers.base import BaseDespeckler
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.filters.speckle import LOG_FILTERS, local_filter, log_filter


class _Filter(BaseDespeckler):
    def filter(self, intensity: np.ndarray, looks: float) -> np.ndarray:
        raise NotImplementedError

    def estimate(self, intensity: Tensor, looks: Tensor) -> Tensor:
        bands = [self.filter(band, float(count)) for band, count in zip(intensity[:, 0].cpu().numpy(), looks)]
        return torch.from_numpy(np.stack(bands)[:, None]).to(intensity)


@MODELS.register_module()
class LocalSpeckleFilter(_Filter):
    """Lee's (1980) or Kuan's (1985) filter: the local mean, plus as much detail as speckle does not explain."""

    def __init__(self, method: str = "lee", window: int = 7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if method not in ("lee", "kuan") or window < 3 or window % 2 == 0:
            raise InputError(f"method={method!r}, window={window} is unknown; use 'lee' or 'kuan', and 3, 5, 7, ...")
        self.method, self.window = method, window

    def despeckle(self, intensity: Tensor, looks: Tensor) -> Tensor:
        """These are unbiased and proportional as they are, and take any size."""
        return self.estimate(intensity, looks)

    def filter(self, intensity: np.ndarray, looks: float) -> np.ndarray:
        return local_filter(intensity, looks, self.method, self.window)


@MODELS.register_module()
class LogSpeckleFilter(_Filter):
    """A Gaussian denoiser (``wavelet``, ``nlm`` or ``bm3d``) on log intensity, with the logarithm's bias removed."""

    def __init__(self, method: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if method not in LOG_FILTERS:
            raise InputError(f"method={method!r} is unknown; use 'wavelet', 'nlm' or 'bm3d'")
        self.method = method

    def filter(self, intensity: np.ndarray, looks: float) -> np.ndarray:
        return log_filter(intensity, looks, self.method)
