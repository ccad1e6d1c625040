"""From amplitude to a network's input, by statistics of the whole scene."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple, dataclass
from typing import Sequence

import numpy as np

LEVELS_TAG = "MMDET_SAR_SCENE_LEVELS"
RADAR_CEILING = 32.0
"""Amplitude saturates at this multiple of the scene's level, 30 dB above it."""

_RADAR_GAIN = np.float32(255 / np.log1p(RADAR_CEILING))


@dataclass(frozen=True)
class SceneLevels:
    """For each band, the 99th percentile of positive amplitudes, their mean once clipped to it, and their maximum."""

    mean: Sequence[float]
    peak: Sequence[float]
    highest: Sequence[float]

    @classmethod
    def measure(cls, amplitude: np.ndarray) -> SceneLevels:
        """Measure (C, ...) amplitude. Zeros count as nodata, so a border changes nothing."""
        means, peaks = [], []
        for band in amplitude:
            positive = band[band > 0]
            peak = float(np.percentile(positive, 99)) if positive.size else 1.0
            means.append(float(np.minimum(positive, peak).mean(dtype=np.float64)) if positive.size else 1.0)
            peaks.append(peak)
        return cls(means, peaks, [float(band.max(initial=0)) or 1.0 for band in amplitude])

    def select(self, indices: Sequence[int]) -> SceneLevels:
        return SceneLevels(*([values[index] for index in indices] for values in astuple(self)))

    def to_tag(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_tag(cls, tag: str) -> SceneLevels:
        return cls(**json.loads(tag))


def compress(relative: np.ndarray) -> np.ndarray:
    """Map amplitude over the scene's level to 0..255: linear in the dark, logarithmic above."""
    # numpy's log1p and expm1 are several times slower on most CPUs.
    return np.log(1 + np.minimum(relative, np.float32(RADAR_CEILING))) * _RADAR_GAIN


def expand(scaled: np.ndarray) -> np.ndarray:
    """Invert :func:`compress`, up to its ceiling."""
    return np.exp(scaled / _RADAR_GAIN) - 1


def scale_radar(amplitude: np.ndarray, levels: SceneLevels) -> np.ndarray:
    """Scale (H, W, C) amplitude to float32 in 0..255, whatever its gain."""
    return compress(amplitude.astype(np.float32, copy=False) / np.array(levels.mean, np.float32))


def scale_optical(values: np.ndarray, levels: SceneLevels) -> np.ndarray:
    """Scale (H, W, C) brightness to float32 in 0..255: 8-bit as it is, others linearly to the peak."""
    if values.dtype == np.uint8:
        return values.astype(np.float32)
    return np.minimum(values / np.array(levels.peak, np.float32), 1, dtype=np.float32) * 255


def scale_to_peak(values: np.ndarray, levels: SceneLevels) -> np.ndarray:
    """Scale each band of (H, W, C) to float32 in 0..255, linearly, up to its highest value."""
    return np.minimum(values / np.array(levels.highest, np.float32), 1, dtype=np.float32) * 255
