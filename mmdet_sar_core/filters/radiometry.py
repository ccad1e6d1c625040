"""Giving a despeckled image its input's backscatter back."""

from __future__ import annotations

import cv2
import numpy as np

# Speckle lifts about one pixel in a million this many deviations, in the cube root of its intensity.
_RARE = 4.75
_NEAR, _WIDE = (7, 7), 12


def _smoothed(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), _WIDE, borderType=cv2.BORDER_REFLECT)


def with_true_mean(estimate: np.ndarray, noisy: np.ndarray, looks: float) -> np.ndarray:
    """Correct (H, W) intensity where a method has invented or lost power, as most do at bright targets."""
    tiny = np.float32(max(float(noisy.max()), 1e-30) * 1e-12)
    estimate = np.minimum(np.nan_to_num(estimate), 1.5 * cv2.dilate(noisy, np.ones(_NEAR, np.uint8))) + tiny
    # What speckle cannot explain is a target, and keeps its value.
    most = (1 - 1 / (9 * looks) + _RARE / (3 * looks**0.5)) ** 3
    estimate = np.where(noisy > most * estimate, noisy, estimate)
    # Each pixel's power is shared among the estimates around it, in their proportions, so none is lost.
    return estimate * _smoothed(noisy / _smoothed(estimate))
