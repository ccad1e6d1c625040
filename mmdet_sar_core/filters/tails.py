"""How often normal ground passes a score, for areas far larger than those that were measured."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mmdet_sar_core.errors import InputError

_CELL, _ENOUGH_PEAKS = 48, 50


class Tail(NamedTuple):
    """Of ``pixels`` normal ones, the ``peaks`` highest local maxima pass ``base``, by ``scale`` on average.

    The excess is taken as exponential. Its mean is itself uncertain, which widens the tail to a Lomax one.
    """

    pixels: float
    peaks: float
    base: float
    scale: float

    @classmethod
    def of(cls, maxima: np.ndarray, pixels: float) -> Tail:
        count = int(np.clip(len(maxima) // 5, 1, max(_ENOUGH_PEAKS, len(maxima) // 100)))
        highest = np.sort(maxima)[::-1][: count + 1].astype(np.float64)
        # Rare structures make a tail heavier than exponential, which shows in the very highest.
        excesses = [(top - top[-1]).sum() / max(len(top) - 1, 1) for top in (highest, highest[: count // 5 + 1])]
        return cls(pixels, count, float(highest[-1]), float(max(*excesses, 1e-6)))

    def expected(self, score: float, pixels: float) -> float:
        """Return how many regions of that many normal pixels are expected to pass ``score``."""
        share = (1 + max(score - self.base, 0) / (self.peaks * self.scale)) ** -self.peaks
        return self.peaks * share * pixels / self.pixels

    def threshold(self, expected: float, pixels: float) -> float:
        """Invert :meth:`expected`."""
        share = min(expected / self.expected(self.base, pixels), 1)
        return self.base + self.peaks * self.scale * math.expm1(-math.log(share) / self.peaks)

    def raised(self, score: float, times: float) -> float:
        """Return the score that ``times`` the area passes as often as the area itself passes ``score``."""
        start = max(score, self.base)
        return score + self.threshold(self.expected(start, 1), max(times, 1)) - start


class Alarms(NamedTuple):
    """The ``threshold`` for images of up to ``area`` pixels, and the ``tail`` that raises it for larger ones."""

    threshold: float
    area: float = 0
    tail: Tail | None = None

    def for_image(self, pixels: float) -> float:
        return self.tail.raised(self.threshold, pixels / self.area) if self.tail else self.threshold

    @property
    def region_rate(self) -> str:
        assert self.tail
        rate = self.tail.expected(self.threshold, 1e6)
        return f"Regions score over {self.threshold:.3f}; normal ground has about {rate:.2g} of them in a megapixel"


def local_maxima(heat: np.ndarray) -> np.ndarray:
    """Return the highest value of each square of (H, W), so that one object counts about once. NaN is nodata."""
    for axis, side in enumerate(heat.shape):
        heat = np.fmax.reduceat(heat, np.linspace(0, side, max(side // _CELL, 1), False, dtype=int), axis)
    return heat[np.isfinite(heat)]


class BulkTail(NamedTuple):
    """Pixel scores as a normal distribution of their ``power``, fitted to their bulk, which anomalies hardly move."""

    power: float
    normal: NormalDist

    @classmethod
    def of(cls, scores: np.ndarray, power: float) -> BulkTail:
        median, upper = np.quantile(scores.clip(0), (0.5, 0.95)).astype(float) ** power
        return cls(power, NormalDist(median, max((upper - median) / NormalDist().inv_cdf(0.95), 1e-9)))

    def expected(self, score: float, pixels: float) -> float:
        return pixels * math.erfc((max(score, 0) ** self.power - self.normal.mean) / self.normal.stdev / 2**0.5) / 2

    def threshold(self, expected: float, pixels: float) -> float:
        return (2 * self.normal.mean - self.normal.inv_cdf(expected / pixels)) ** (1 / self.power)


def check_rate(false_alarms: float) -> None:
    if not 0 < false_alarms < 1:
        raise InputError(f"a false-alarm rate of {false_alarms} is not between 0 and 1; write 5 % as 0.05")
