"""What a band's numbers measure: what is claimed of them, checked against how they are spread."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from mmdet_sar_core.rasters.bands import words_of

# dB comes first: "Intensity_VV_db" is in dB.
_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amplitude", "magnitude"},
    "intensity": {"intensity", "power", "sigma0", "gamma0", "beta0", "linear"},
}
# Neighbouring pixels of one look differ by 4.8 dB in the median, and no radar's by much more.
_LARGEST_STEP_DB = 9.0
_FEWEST_VALUES = 256


class Reading(NamedTuple):
    """How to read a band. Without ``units``, ``remark`` says why; with, it says what was overruled.

    Stored values are ``divisor`` times the true ones. ``floor`` is about the noise that was subtracted from
    intensity. ``wrapped`` values are unsigned ones in a signed type.
    """

    units: str | None
    remark: str = ""
    divisor: int = 1
    floor: float = 0.0
    wrapped: bool = False


def unit_in(text: str | None) -> str | None:
    words = set(words_of(text))
    return next((unit for unit, names in _WORDS.items() if words & names), None)


def unit_in_tags(tags: Mapping[str, str]) -> str | None:
    telling = (text for key, text in tags.items() if re.fullmatch("(?i)units?|unittype|scale|.*pixelcontent", key))
    return unit_in(" ".join(telling))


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


class _Spread:
    """The figures by which units differ, from values in the order of their rows."""

    def __init__(self, values: np.ndarray) -> None:
        self.integers, self.is_int16 = values.dtype.kind in "iu", values.dtype == np.int16
        stride = 1 + len(values) // 8192
        own, following = values[:-1:stride].astype(float), values[1::stride].astype(float)
        own = own if len(own) else values.astype(float)
        self.negative = float((own < 0).mean())
        self.least, self.low, self.lower, self.median, self.higher, self.high = np.percentile(
            own, (0.05, 1, 5, 50, 95, 99)
        )
        self.step = float(np.median(np.abs(own - following))) if len(following) else 0.0
        self.telling = len(values) >= _FEWEST_VALUES and self.high > self.low
        self.slightly_negative = bool(((own < 0) & (own > -1000)).any())

    @property
    def is_tiny(self) -> bool:
        """Linear backscatter lies within a range that would be nothing in dB."""
        return self.telling and self.higher - self.lower < 0.5 and abs(self.median) < 1

    @property
    def leans_bright(self) -> bool:
        """Linear speckle has a long bright tail, and speckle in dB a long dark one."""
        return self.high - self.median > 1.2 * (self.median - self.low)

    def as_db(self) -> Reading | None:
        if self.is_tiny or (self.telling and self.least >= 0 and self.median < max(2.6 * self.step, 3)):
            return None
        for divisor in (1, 10, 100, 1000):
            low, median, high, step = (value / divisor for value in (self.low, self.median, self.high, self.step))
            if divisor == 1:
                # Uncalibrated dB lies at any level, but spreads as dB does.
                usual = -75 < median < 110 and high - low < 120
                fits = not self.telling or (step <= _LARGEST_STEP_DB and (usual or (high - low < 30 and step > 0.9)))
            else:
                smooth_enough = median < 0 or step < 0.1 * median
                fits = low > -70 and high < 110 and 0.1 < step <= _LARGEST_STEP_DB and smooth_enough
            if fits:
                return Reading("db", f"stored × {divisor}" if divisor > 1 else "", divisor)
        return None

    def as_linear(self, units: str) -> Reading | None:
        wrapped = self.is_int16 and units == "amplitude" and not self.slightly_negative and self.negative < 0.4
        if wrapped or self.negative < 0.01 or not self.telling and self.negative < 0.55:
            return Reading(units, wrapped=wrapped)
        near_zero = self.is_tiny or (self.leans_bright and self.median > -3 * self.step) or self.median > 2 * self.step
        if units == "intensity" and near_zero:
            return Reading(units, "noise-subtracted", floor=-float(self.least))
        return Reading(units) if self.negative < (0.4 if self.integers else 0.1) else None

    def read_as(self, units: str) -> Reading | None:
        return self.as_db() if units == "db" else self.as_linear(units)

    def evident(self) -> Reading | None:
        if self.negative >= 0.01 and self.is_tiny and not self.integers:
            return self.as_linear("intensity")
        if self.negative > 0.55:
            return self.as_db()
        # About half negative could be one part of complex samples.
        return self.as_linear("amplitude") if self.integers and self.negative < 0.4 else None


def reading_of(values: np.ndarray, claims: Sequence[str | None], assumed: str | None = None) -> Reading:
    """Take the first of the ``claims`` that a band's real values bear out, or what they show, or ``assumed``."""
    claimed = [claim for claim in claims if claim]
    if not values.size or (values.dtype == np.uint8 and "db" not in claimed):
        return Reading(next(iter(claimed), "amplitude" if values.dtype.kind in "iu" else assumed))
    spread = _Spread(values)
    candidates = [*map(spread.read_as, claimed), spread.evident(), spread.read_as(assumed) if assumed else None]
    found = next(filter(None, candidates), None)
    if found and claimed and found.units != claimed[0]:
        return found._replace(
            remark=", ".join(filter(None, [found.remark, f"since its values cannot be {claimed[0]}"]))
        )
    if found:
        return found
    span = f"its values, mostly from {spread.low:.4g} to {spread.high:.4g},"
    if claimed or spread.negative > 0.55:
        return Reading(None, f"{span} cannot be {claimed[0] if claimed else 'db'}, and show no other unit")
    doubt = "amplitude or intensity" if spread.least >= 0 else "dB, signed samples or noise-subtracted intensity"
    return Reading(None, f"its values could be {doubt}, and the file does not say")
