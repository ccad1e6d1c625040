"""From amplitude to a network's input, by statistics of the whole scene."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple, dataclass
from typing import Sequence

import numpy as np

from mmdet_sar_core.errors import InputError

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

    def to_tag(self, own: SceneLevels) -> str:
        """Describe the scene to a tile of it, whose ``own`` levels will show whether its values have changed."""
        return json.dumps({**asdict(self), "own_highest": own.highest})

    @classmethod
    def from_tag(cls, tag: str, bands: Sequence[int], own: SceneLevels) -> SceneLevels | None:
        """Return None unless the tag still belongs to values with these ``own`` levels."""
        try:
            stored = json.loads(tag)
            levels = cls(stored["mean"], stored["peak"], stored["highest"]).select(bands)
            if "own_highest" in stored:
                fits = np.allclose([stored["own_highest"][band] for band in bands], own.highest, rtol=1e-3, atol=0)
            else:
                fits = bool(np.abs(np.log10(np.divide(levels.mean, own.mean))).max() < 1)
        except (ValueError, KeyError, IndexError, TypeError):
            return None
        return levels if fits else None


EIGHT_BITS = SceneLevels([255.0], [255.0], [255.0])
"""Stands in for the levels of an 8-bit picture, which optical scaling takes as it is, and saves measuring them."""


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


SCALINGS = {"radar": scale_radar, "optical": scale_optical, "peak": scale_to_peak}


def scale_for_network(
    amplitude: np.ndarray, levels: SceneLevels, method: str, channels: int | None, name: str
) -> np.ndarray:
    """Scale (H, W, C). One band is repeated to fill ``channels``, and an 8-bit colour picture averaged for one."""
    scaled, bands = SCALINGS[method](amplitude, levels), amplitude.shape[2]
    if channels in (None, bands):
        return scaled
    if bands == 1:
        return scaled.repeat(channels or 1, 2)
    if channels == 1 and bands == 3 and (amplitude.dtype == np.uint8 or (amplitude == amplitude[..., :1]).all()):
        return scaled.mean(2, keepdims=True)
    raise InputError(
        f"{name}: has {bands} bands and the model takes {channels}; "
        "choose them with --bands (bands=... in a config's LoadSARRaster)"
    )
