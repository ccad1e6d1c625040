"""Real ships pasted along their outlines into anchorages, rows and berths, which labelled sets have few of."""

from __future__ import annotations

from collections import deque
from typing import Any, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from mmdet_sar.datasets.transforms.outlines import Shape
from mmdet_sar_core.boxes.outlines import envelope, rotation, turned_box
from mmdet_sar_core.rasters.scaling import compress, expand
from mmdet_sar_core.simulation.draws import log_uniform

_MARGIN = 5
COARSE = 4
"""Pixels a side in a cell of a water mask."""


def _filled(shape: tuple[int, ...], outlines: Sequence[np.ndarray]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillConvexPoly(mask, ((outline - 0.5) * 16).round().astype(np.int32), 1, shift=4)
    return mask


def open_water(image: np.ndarray, shapes: Sequence[Shape]) -> np.ndarray:
    """Return a coarse mask of what is as dark as the water beside the ships, and joined to it."""
    size = [max(side // COARSE, 1) for side in image.shape[1::-1]]
    smooth = cv2.blur(cv2.resize(image[..., 0], size, interpolation=cv2.INTER_AREA), (2, 2))
    ships = _filled(smooth.shape, [shape.outline / COARSE for shape in shapes])
    beside = cv2.dilate(ships, np.ones((7, 7), np.uint8)) > ships
    if not (smooth[beside] > 0).any():
        return np.zeros_like(ships)
    dark = (smooth > 0) & (smooth < 1.25 * np.percentile(smooth[beside & (smooth > 0)], 25) + 7)
    _, parts = cv2.connectedComponents(cv2.morphologyEx(dark.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
    return (np.isin(parts, parts[beside]) & (parts > 0)).view(np.uint8)


class _CutOut(NamedTuple):
    """Amplitude that fades out past the ship's outline."""

    amplitude: np.ndarray
    shape: Shape
    centre: np.ndarray
    length: float
    width: float
    angle: float


class _Berths:
    """A crop that ships are added to, each only where there is free water."""

    def __init__(self, rng: np.random.Generator, image: np.ndarray, water: np.ndarray, shapes: list[Shape]) -> None:
        self.rng, self.amplitude, self.water, self.shapes = rng, expand(image), water, list(shapes)
        self.taken = _filled(image.shape, [shape.outline for shape in shapes])
        self.sea = float(self.amplitude[water > 0].mean())
        self.spots = np.argwhere(water[::2, ::2])[:, ::-1] * 2.0

    def any_spot(self) -> np.ndarray:
        return self.spots[self.rng.integers(len(self.spots))] + self.rng.uniform(0, 2, 2)

    def add(self, ship: _CutOut, centre: np.ndarray, angle: float, length: float, width: float, afloat: float) -> bool:
        """Add the ship if a share ``afloat`` of it would lie on water, and none on another."""
        stretch = np.diag(self.rng.choice([-1, 1], 2) * (length / ship.length, width / ship.width))
        matrix = rotation(-ship.angle) @ stretch @ rotation(angle)
        shift = centre - ship.centre @ matrix
        shape, extent = ship.shape.moved(matrix, shift), self.water.shape[::-1]
        low, high = (envelope(shape.outline).reshape(2, 2) + [[-_MARGIN], [_MARGIN]]).clip(0, extent).astype(int)
        if (high <= low).any():
            return False
        area = np.s_[low[1] : high[1], low[0] : high[0]]
        inside = _filled(self.water[area].shape, [shape.outline - low]) > 0
        seen = shape.cut_to(extent, 0.5)
        if seen is None or seen.ignored or not inside.any():
            return False
        if self.water[area][inside].mean() < afloat or self.taken[area][inside].mean() > 0.08:
            return False
        source, shrink = ship.amplitude, min(length / ship.length, width / ship.width)
        source = cv2.GaussianBlur(source, (0, 0), 0.35 / shrink) if shrink < 0.6 else source
        # OpenCV counts from the centre of the first pixel.
        warp = np.column_stack([matrix.T, shift - low + np.full(2, 0.5) @ matrix - 0.5])
        added: Any = np.atleast_3d(cv2.warpAffine(source, warp, (high - low).tolist()))
        level = max(float(added[inside].mean()), 1e-6)
        added *= max(level * log_uniform(self.rng, 0.6, 1.4), 2.5 * self.sea) / level
        self.amplitude[area] = np.hypot(self.amplitude[area], added)
        self.taken[area] |= inside
        self.shapes.append(seen)
        return True


class Crowding:
    """Keeps cut-outs of recent ships, and pastes them on open water.

    Args:
        anchorage: Chance that a crop gets a crowd of small ships.
        row: Chance that it gets ships side by side.
        quay: Chance that it gets ships along its shore.
    """

    def __init__(self, anchorage: float = 0.1, row: float = 0.1, quay: float = 0.2) -> None:
        self.chances = {self._anchorage: anchorage, self._row: row, self._quay: quay}
        self._ships: deque[_CutOut] = deque(maxlen=1500)

    def remember(self, rng: np.random.Generator, image: np.ndarray, shapes: Sequence[Shape]) -> None:
        """Cut out a few of an image's outlined ships."""
        for index in rng.permutation(len(shapes))[:4]:
            shape = shapes[index]
            low, high = (envelope(shape.outline).reshape(2, 2) + [[-_MARGIN], [_MARGIN]]).astype(int)
            if shape.oriented and not shape.ignored and low.min() >= 0 and (high <= image.shape[1::-1]).all():
                shape, patch = shape.moved(np.eye(2), -low), image[low[1] : high[1], low[0] : high[0]]
                outside = cv2.distanceTransform(1 - _filled(patch.shape, [shape.outline]), cv2.DIST_L2, 3)
                fade = np.exp(-np.square(outside / rng.uniform(1, 3)), dtype=np.float32)[..., None]
                x, y, *sizes = turned_box(shape.outline)
                self._ships.append(_CutOut(expand(patch) * fade, shape, np.array([x, y]), *sizes))

    def __call__(
        self, rng: np.random.Generator, image: np.ndarray, water: np.ndarray, shapes: list[Shape]
    ) -> tuple[np.ndarray, list[Shape]]:
        """Take a scaled crop with its water mask and ships, and return it and them with the new ones."""
        chosen = [fill for fill, chance in self.chances.items() if rng.random() < chance]
        if not chosen or not self._ships or water[::2, ::2].sum() < 200:
            return image, shapes
        berths = _Berths(rng, image, water, shapes)
        for fill in chosen:
            fill(berths)
        return compress(berths.amplitude), berths.shapes

    def _sized(self, rng: np.random.Generator, length: float) -> Iterator[tuple[_CutOut, float, float]]:
        """Yield ships of about ``length`` with their new length and width, shrunk rather than enlarged."""
        while True:
            wanted = max(length * log_uniform(rng, 0.75, 1.3), 5)
            drawn = [self._ships[index] for index in rng.integers(len(self._ships), size=5)]
            ship = min(drawn, key=lambda each: abs(np.log(each.length / wanted / 1.3)))
            width = ship.width * wanted / ship.length * log_uniform(rng, 0.75, 1.15)
            yield ship, wanted, min(max(width, 3), wanted)

    def _anchorage(self, berths: _Berths) -> None:
        rng, length = berths.rng, log_uniform(berths.rng, 8, 40)
        count, middle, current = int(log_uniform(rng, 4, 40)), berths.any_spot(), rng.uniform(0, np.pi)
        spread, swing = length * count**0.5 * rng.uniform(0.25, 0.8), rng.choice([0.08, 0.25, 3])
        for _, (ship, long, wide) in zip(range(count), self._sized(rng, length)):
            berths.add(ship, rng.normal(middle, spread), rng.normal(current, swing), long, wide, afloat=0.9)

    def _abreast(self, berths: _Berths, edge: np.ndarray, outwards: float, usual: float, count: int) -> None:
        """Moor ships side by side, from ``edge`` on in the direction ``outwards``."""
        rng, (across, along) = berths.rng, rotation(outwards)
        loose = rng.choice([0.1, 0.1, 0.5, 2])
        for _, (ship, length, width) in zip(range(count), self._sized(rng, usual)):
            centre = edge + across * width / 2 + along * rng.normal(0, 0.08 * length)
            if not berths.add(ship, centre, outwards + np.pi / 2 + rng.normal(0, 0.025), length, width, afloat=0.7):
                return
            edge = edge + across * (width * (1 + rng.uniform(0, loose)) + 0.3)

    def _row(self, berths: _Berths) -> None:
        rng = berths.rng
        hosts = [shape for shape in berths.shapes if shape.oriented and not shape.ignored]
        if hosts and rng.random() < 0.5:
            x, y, length, width, angle = turned_box(hosts[rng.integers(len(hosts))].outline)
            outwards = angle + rng.choice([-1, 1]) * np.pi / 2
            edge = (x, y) + rotation(outwards)[0] * (width / 2 + 0.5)
            self._abreast(berths, edge, outwards, length * rng.uniform(0.5, 1), int(rng.integers(1, 4)))
        else:
            length, count = log_uniform(rng, 12, 110), int(rng.integers(2, 6))
            self._abreast(berths, berths.any_spot(), rng.uniform(0, 2 * np.pi), length, count)

    def _quay(self, berths: _Berths) -> None:
        rng, wet = berths.rng, cv2.blur(berths.water.astype(np.float32), (17, 17))
        near_ships = cv2.dilate(berths.taken, np.ones((21, 21), np.uint8))
        shore = np.argwhere((np.abs(wet - 0.5) < 0.04) & (near_ships == 0) & (berths.amplitude[..., 0] > 0))
        if len(shore) < 30:
            return
        down, across = np.gradient(cv2.blur(wet, (9, 9)))
        for row, column in shore[rng.integers(len(shore), size=rng.integers(1, 5))]:
            outwards = np.arctan2(down[row, column], across[row, column])
            edge = (column, row) + rotation(outwards)[0] * rng.uniform(-2.5, 2)
            self._abreast(berths, edge, outwards, log_uniform(rng, 12, 110), rng.choice([1, 1, 2, 3]))
