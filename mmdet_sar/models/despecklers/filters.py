"""Despecklers that learn nothing: the baselines."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import torch
from mmdet.registry import MODELS
from scipy.special import digamma, polygamma
from torch import Tensor

from mmdet_sar.errors import InputError
from mmdet_sar.models.despecklers.base import BaseDespeckler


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
        # Not OpenCV's box filter: its running sums carry a bright target's rounding into the dark beyond.
        kernel, peak = np.full(self.window, 1 / self.window, np.float32), max(float(intensity.max()), 1e-30)
        values = intensity * np.float32(1e6 / peak)
        mean, weight = (
            cv2.sepFilter2D(x, -1, kernel, kernel, borderType=cv2.BORDER_REFLECT) for x in (values, values * values)
        )
        squared = mean * mean
        weight = weight - squared
        weight = 1 - squared / np.maximum(weight * np.float32(looks), squared + np.float32(1e-37))
        if self.method == "kuan":
            weight /= np.float32(1 + 1 / looks)
        return (mean + weight * (values - mean)) * np.float32(peak / 1e6)


@MODELS.register_module()
class LogSpeckleFilter(_Filter):
    """A Gaussian denoiser (``wavelet``, ``nlm`` or ``bm3d``) on log intensity, with the logarithm's bias removed."""

    def __init__(self, method: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if method not in ("wavelet", "nlm", "bm3d"):
            raise InputError(f"method={method!r} is unknown; use 'wavelet', 'nlm' or 'bm3d'")
        self.denoise = getattr(self, f"_{method}")

    def filter(self, intensity: np.ndarray, looks: float) -> np.ndarray:
        logs = np.log(np.maximum(intensity, intensity.min(where=intensity > 0, initial=1) / 2))
        centre = logs.mean()
        denoised = self.denoise(logs - centre, float(polygamma(1, looks)) ** 0.5) + centre
        return np.exp(denoised - digamma(looks) + np.log(looks)).astype(np.float32)

    @staticmethod
    def _wavelet(logs: np.ndarray, sigma: float) -> np.ndarray:
        from skimage.restoration import denoise_wavelet

        # By default it would stop three levels early, which leaves a small image's speckle in.
        levels = int(np.clip(np.log2(min(logs.shape) / 7), 1, 5))
        return denoise_wavelet(logs, sigma, "sym4" if min(logs.shape) >= 16 else "db1", wavelet_levels=levels)

    @staticmethod
    def _nlm(logs: np.ndarray, sigma: float) -> np.ndarray:
        from skimage.restoration import denoise_nl_means

        return denoise_nl_means(logs, patch_size=7, patch_distance=7, h=0.5 * sigma, sigma=sigma)

    @staticmethod
    def _bm3d(logs: np.ndarray, sigma: float) -> np.ndarray:
        try:
            import bm3d
        except ImportError as error:
            raise InputError("BM3D is not installed, as it is for non-commercial use. Fix: pip install bm3d") from error
        # It wants more than one 8×8 block, and values that span about 1.
        padded, span = np.pad(logs, [(0, max(16 - side, 0)) for side in logs.shape], "symmetric"), np.ptp(logs) + sigma
        return bm3d.bm3d(padded / span, sigma / span)[: logs.shape[0], : logs.shape[1]] * span
