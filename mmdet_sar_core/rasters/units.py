"""Conversion between the units that radar data comes in."""

from __future__ import annotations

import numpy as np

UNITS = ("intensity", "amplitude", "db", "complex")
UNITS_TAG = "UNITS"
UNDER_THE_NOISE_DB = -60.0


def from_complex(samples: np.ma.MaskedArray, units: str) -> np.ma.MaskedArray:
    if units == "complex":
        return samples
    amplitude = np.ma.abs(samples)
    if units == "db":
        return 20 * np.ma.log10(amplitude)
    return amplitude * amplitude if units == "intensity" else amplitude


def to_amplitude(values: np.ma.MaskedArray, units: str) -> np.ndarray:
    """Return float32 amplitude, with 0 for nodata and for the negatives of noise subtraction."""
    if units == "complex":
        return np.abs(values.filled(0)).astype(np.float32)
    if units == "db":
        return np.power(np.float32(10), np.ma.filled(values.astype(np.float32), -np.inf) / 20)
    linear = np.maximum(values.filled(0), 0)
    # The root comes first: intensity in float64 may not fit float32.
    return (np.sqrt(linear, dtype=np.promote_types(linear.dtype, "f4")) if units == "intensity" else linear).astype(
        "f4"
    )


def to_intensity(values: np.ma.MaskedArray, units: str) -> np.ndarray:
    """Return float32 intensity, with 0 where :func:`to_amplitude` has."""
    if units == "intensity":
        return np.maximum(values.filled(0), 0, dtype=np.float32)
    return np.square(to_amplitude(values, units))


def from_intensity(intensity: np.ndarray, units: str) -> np.ndarray:
    """Convert to amplitude or dB. Complex data has lost its phase, and stays intensity."""
    if units == "db":
        # What is left after noise subtraction may have no logarithm.
        return 10 * np.log10(np.where(intensity <= 0, np.float32(10 ** (UNDER_THE_NOISE_DB / 10)), intensity))
    if units != "amplitude":
        return intensity
    positive = np.maximum(intensity, 0)
    return np.sqrt(positive, out=positive)
