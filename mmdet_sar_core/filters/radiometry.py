"""Giving a despeckled image its input's backscatter back."""

from __future__ import annotations

from typing import Callable

import cv2
import numpy as np

# Speckle lifts about one pixel in a million this many deviations, in the cube root of its intensity.
_RARE = 4.75
_NEAR, _WIDE = (7, 7), (33, 33)
_MOST_ROUNDS = 12


def _smoothed(values: np.ndarray) -> np.ndarray:
    # In float64, or running sums would carry a bright target's rounding into the dark beyond.
    once = cv2.boxFilter(values, cv2.CV_64F, _WIDE, borderType=cv2.BORDER_REFLECT)
    return cv2.blur(once, _WIDE, borderType=cv2.BORDER_REFLECT).astype(np.float32)


def with_true_mean(estimate: np.ndarray, noisy: np.ndarray, looks: float) -> np.ndarray:
    """Correct (H, W) intensity where a method has invented or lost power, as most do at bright targets."""
    peak = np.float32(max(float(noisy.max()), 1e-30))
    noisy, estimate = noisy / peak, np.nan_to_num(estimate / peak)
    estimate = np.minimum(estimate, 2 * cv2.dilate(noisy, np.ones(_NEAR, np.uint8))) + np.float32(1e-12)
    # What speckle cannot explain is a target, and keeps its value.
    most = (1 - 1 / (9 * looks) + _RARE / (3 * looks**0.5)) ** 3
    estimate = np.where(noisy > np.float32(max(most, 8)) * estimate, noisy, estimate)
    for _ in range(_MOST_ROUNDS):
        # What is still missing is shared among the pixels around it, but hardly among those far darker than it.
        shares = estimate * np.minimum(2 * estimate / _smoothed(estimate).clip(1e-12), 1)
        change = shares * _smoothed((noisy - estimate) / _smoothed(shares).clip(1e-12))
        estimate = estimate + np.maximum(change, -0.9 * estimate)
        # A pixel cannot give up more than it has, so a large excess takes several rounds.
        if estimate.mean() < 1.003 * noisy.mean() + 2e-12:
            break
    return estimate * peak


def _lift(intensity: np.ndarray) -> np.ndarray:
    """Guess what (H, W) intensity lost where much of it was set to 0, as over calm water."""
    zero = intensity <= 0
    if zero.mean() < 0.05 or zero.all():
        return np.zeros(zero.shape, np.float32)
    beside = intensity[cv2.dilate(zero.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~zero]
    least, usual = beside.min(), np.median(beside)
    if least < usual / 10:
        # Values right down to 0 show that noise was subtracted from them all.
        return np.full(zero.shape, 3 * usual, np.float32)
    # A gap above 0 shows that only the fades were rounded away.
    return zero * least * np.random.default_rng(0).random(zero.shape, np.float32)


def above_zero(smooth: Callable[[np.ndarray], np.ndarray], intensity: np.ndarray) -> np.ndarray:
    """Smooth (N, H, W) intensity with its zeros lifted. Beside those, any other pixel would pass for a target."""
    lifts = [] if intensity.all() else [_lift(tile) for tile in intensity]
    if not any(lift.any() for lift in lifts):
        return smooth(intensity)
    added = np.stack([cv2.GaussianBlur(lift, (0, 0), 3) for lift in lifts])
    return np.maximum(smooth(intensity + np.stack(lifts)) - added, 0)
