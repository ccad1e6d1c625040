"""Fill that no tag declares: a zero border, a sentinel such as −9999, or a floor such as 1e-7."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

_RUN, _SQUARE, _LONG_RUN = (9, 1), (33, 33), (65, 1)
_LOW_SENTINELS = (-99, -999, -9999, -32767, -32768, -99999, -(2**31))
_HIGH_SENTINELS = (9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1)
_NETCDF_FILL = 9.9e36


def impossible(values: np.ndarray) -> np.ndarray | bool:
    """Mark floats that no measurement has. It is False, and quick, if there are none."""
    if values.dtype.kind == "c":
        return ~np.isfinite(values)
    if values.dtype.kind != "f" or -9999 < float(values.min()) <= float(values.max()) < _NETCDF_FILL:
        return False
    with np.errstate(over="ignore"):
        return ~(np.abs(values) < _NETCDF_FILL) | (values == -9999) | (values == -32768) | (values == -99999)


def _is_scattered(marked: np.ndarray) -> bool:
    """Whether data lies among the marked values pixel by pixel, as in water that was rounded or clipped to them."""
    alone = marked[:-2] & ~marked[1:-1] & marked[2:]
    return bool(alone.sum() > 8 + 0.002 * (~marked).sum())


def _opened(marked: np.ndarray, length: int, width: int) -> np.ndarray:
    """Keep the marks that fill such a rectangle, lying or standing. Its length may reach past the edge."""
    kept, reach = [], length - 1
    for values in (marked, marked.T):
        padded = np.pad(np.ascontiguousarray(values).view(np.uint8), ((0, 0), (reach, reach)), constant_values=1)
        shape = np.ones((width, length), np.uint8)
        eroded = cv2.erode(padded, shape, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        kept.append(cv2.dilate(eroded, shape)[:, reach:-reach] > 0)
    return kept[0] | kept[1].T


@dataclass
class Fill:
    """Values that are fill ``anywhere``, and those that are only where they fill a rectangle of given sides."""

    anywhere: list[float] = field(default_factory=list)
    shaped: list[tuple[float, tuple[int, int]]] = field(default_factory=list)

    @classmethod
    def of(cls, sample: np.ma.MaskedArray, zero: bool) -> Fill:
        """Take (C, N) values, row by row. ``zero`` says whether 0 can be fill."""
        fill, first = cls(), sample.data[0][~np.ma.getmaskarray(sample[0])]
        if zero:
            fill.shaped.append((0, _SQUARE if _is_scattered(first == 0) else _RUN))
        if first.dtype.kind == "c" or first.dtype == np.uint8:
            return fill
        values = first[first != 0]
        for pick in (np.max, np.min, np.min):
            extreme = pick(values) if values.size else 0
            rest = values[values != extreme]
            if len(values) - len(rest) >= 16 and len(rest) >= 64 and fill._consider(extreme, rest, first):
                values = rest
        return fill

    def _consider(self, extreme: Any, rest: np.ndarray, ordered: np.ndarray) -> bool:
        """Take a value that many pixels share, if it lies far from all the others."""
        value, (low, high) = float(extreme), np.percentile(rest[:: 1 + len(rest) // 4096].astype(float), (1, 99))
        spread, is_float = high - low, rest.dtype.kind == "f"
        if value in _HIGH_SENTINELS and value > high + spread:
            # A saturated ship may have it too, but not over so large a square or so long a line.
            self.shaped += [(extreme, _SQUARE), (extreme, _LONG_RUN)]
        elif value < min(low - spread, 0) and (value in _LOW_SENTINELS or is_float and value < low - 8 * spread < low):
            self.anywhere.append(extreme)
        elif is_float and spread and (value < min(low - spread, 0) or 0 < value < low / 30):
            self.shaped.append((extreme, _SQUARE if _is_scattered(ordered == extreme) else _RUN))
        else:
            return False
        return True

    @property
    def values(self) -> list[float]:
        return [*self.anywhere, *dict(self.shaped)]

    @property
    def reach(self) -> int:
        """How far around a window :meth:`within` must see."""
        return max(length for _, (length, _) in self.shaped) - 1

    def may_be_in(self, values: np.ndarray) -> bool:
        return any((values[0] == value).any() for value in dict(self.shaped))

    def within(self, values: np.ndarray) -> np.ndarray:
        """Return (H, W): where all bands of (C, H, W) hold runs or squares of fill."""
        found = np.zeros(values.shape[1:], bool)
        for value, sides in self.shaped:
            marked = (values == value).all(0)
            found |= marked if marked.all() or not marked.any() else _opened(marked, *sides)
        return found
