"""What a raster's numbers measure, and conversion between those units."""

from __future__ import annotations

import re
from typing import Iterable

import numpy as np

UNITS = ("intensity", "amplitude", "db", "complex")
UNITS_TAG = "UNITS"

# dB comes first: "Intensity_VV_db" is in dB.
_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amplitude", "magnitude"},
    "intensity": {"intensity", "power"},
}


def stated_units(texts: Iterable[str | None]) -> str | None:
    """Return the unit that band units, tags or band names spell out, if they agree on one."""
    found = set()
    for text in texts:
        words = set(re.findall(r"[a-z]+", (text or "").lower()))
        found.update([unit for unit, names in _WORDS.items() if words & names][:1])
    return found.pop() if len(found) == 1 else None


def is_complex_pair(sample: np.ma.MaskedArray) -> bool:
    """Tell whether (2, N) values are real and imaginary parts: zero-centred, of unrelated sign."""
    if len(sample) != 2 or sample.dtype.kind not in "if":
        return False
    values = sample.filled(0)
    real, imaginary = values[:, (values != 0).all(0)] < 0
    if not real.size:
        return False
    tolerance = min(0.05 + 2 / real.size**0.5, 0.3)
    return all(abs(signs.mean() - 0.5) < tolerance for signs in (real, imaginary, real == imaginary))


def evident_units(sample: np.ma.MaskedArray) -> str | None:
    """Return the unit that real values imply, or None if they could be in several."""
    values = sample.compressed()
    # Zeros may be untagged fill, and say nothing about the unit.
    negative = (values < 0).sum() / max((values != 0).sum(), 1)
    # About half negative could be one part of complex samples.
    if sample.dtype.kind in "iu":
        return "amplitude" if negative < 0.4 else None
    return "db" if negative > 0.55 else None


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
        return 10 * np.log10(np.maximum(intensity, np.finfo(np.float32).tiny))
    return np.sqrt(intensity) if units == "amplitude" else intensity
