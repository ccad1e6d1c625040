"""One type for the boxes of upright and oriented detectors."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from mmdet_sar_core.boxes.outlines import upright_corners


class Boxes(NamedTuple):
    """(N, 4) upright x1, y1, x2, y2, with scores and class numbers; and (N, 4, 2) corners, a long side first.

    ``sizes`` are the (N, 2) length and width of the objects themselves. An upright detector's are NaN, and its
    corners those of the upright box.
    """

    upright: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, upright: Any, scores: Any, labels: Any, corners: Any = None, sizes: Any = None) -> Boxes:
        upright = np.array(upright, float).reshape(-1, 4)
        return cls(
            upright,
            np.array(scores, float),
            np.array(labels, np.int64),
            upright_corners(upright) if corners is None else np.array(corners, float),
            np.full((len(upright), 2), np.nan) if sizes is None else np.array(sizes, float),
        )

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        return cls(*map(np.concatenate, zip(cls.of([], [], []), *parts)))

    def take(self, chosen: np.ndarray | slice) -> Boxes:
        return Boxes(*(values[chosen] for values in self))

    def moved(self, shift: Any, factor: Any = (1.0, 1.0)) -> Boxes:
        """Multiply x and y by ``factor``, and then add ``shift``."""
        sides = self.corners[:, 1:3] - self.corners[:, :2]
        stretch = np.linalg.norm(sides * factor, axis=2) / np.linalg.norm(sides, axis=2).clip(1e-9)
        upright = self.upright * np.tile(factor, 2) + np.tile(shift, 2)
        return self._replace(upright=upright, corners=self.corners * factor + shift, sizes=self.sizes * stretch)

    @property
    def oriented(self) -> bool:
        return bool(np.isfinite(self.sizes).any())

    @property
    def centres(self) -> np.ndarray:
        return (self.upright[:, :2] + self.upright[:, 2:]) / 2

    @property
    def sides(self) -> np.ndarray:
        return self.upright[:, 2:] - self.upright[:, :2]
