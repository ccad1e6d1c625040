"""Speckle filters that learn nothing. Each maps (H, W) intensity and its looks to intensity."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np

from mmdet_sar_core.errors import InputError


def local_filter(intensity: np.ndarray, looks: float, method: str = "lee", window: int = 7) -> np.ndarray:
    """Lee's (1980) or Kuan's (1985) filter: the local mean, plus as much detail as speckle does not explain."""
    # Not OpenCV's box filter: its running sums carry a bright target's rounding into the dark beyond.
    kernel, peak = np.full(window, 1 / window, np.float32), max(float(intensity.max()), 1e-30)
    values = intensity * np.float32(1e6 / peak)
    smooth = partial(cv2.sepFilter2D, ddepth=-1, kernelX=kernel, kernelY=kernel, borderType=cv2.BORDER_REFLECT)
    mean: np.ndarray = smooth(values)
    weight: np.ndarray = smooth(values * values)
    # In place, since fresh memory costs more than the arithmetic.
    squared = mean * mean
    weight -= squared
    weight *= np.float32(looks)
    np.maximum(weight, squared + np.float32(1e-37), out=weight)
    np.subtract(1, np.divide(squared, weight, out=weight), out=weight)
    if method == "kuan":
        weight /= np.float32(1 + 1 / looks)
    values -= mean
    values *= weight
    values += mean
    values *= np.float32(peak / 1e6)
    return values


def _wavelet(logs: np.ndarray, sigma: float) -> np.ndarray:
    from skimage.restoration import denoise_wavelet

    # By default it would stop three levels early, which leaves a small image's speckle in.
    levels = int(np.clip(np.log2(min(logs.shape) / 7), 1, 5))
    return denoise_wavelet(logs, sigma, "sym4" if min(logs.shape) >= 16 else "db1", wavelet_levels=levels)


def _nlm(logs: np.ndarray, sigma: float) -> np.ndarray:
    from skimage.restoration import denoise_nl_means

    return denoise_nl_means(logs, patch_size=7, patch_distance=7, h=0.5 * sigma, sigma=sigma)


def _bm3d(logs: np.ndarray, sigma: float) -> np.ndarray:
    try:
        import bm3d
    except ImportError as error:
        raise InputError("BM3D is not installed, as it is for non-commercial use. Fix: pip install bm3d") from error
    # It wants more than one 8×8 block, and values that span about 1.
    padded, span = np.pad(logs, [(0, max(16 - side, 0)) for side in logs.shape], "symmetric"), np.ptp(logs) + sigma
    return bm3d.bm3d(padded / span, sigma / span)[: logs.shape[0], : logs.shape[1]] * span


LOG_FILTERS = {"wavelet": _wavelet, "nlm": _nlm, "bm3d": _bm3d}


def log_filter(intensity: np.ndarray, looks: float, method: str) -> np.ndarray:
    """Run a Gaussian denoiser on log intensity, and remove the logarithm's bias."""
    from scipy.special import digamma, polygamma

    logs = np.log(np.maximum(intensity, intensity.min(where=intensity > 0, initial=intensity.max() or 1e-30) / 2))
    centre = logs.mean()
    denoised = LOG_FILTERS[method](logs - centre, float(polygamma(1, looks)) ** 0.5) + centre
    return np.exp(denoised - digamma(looks) + np.log(looks)).astype(np.float32)
