"""Mosaics of crops around objects, so that few training pixels are spent on empty ground."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple, Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform, Compose
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.transforms.crowding import COARSE, Crowding, open_water
from mmdet_sar.datasets.transforms.outlines import Shape, put_shapes, shapes_in
from mmdet_sar.datasets.transforms.randomness import worker_rng
from mmdet_sar_core.boxes.outlines import envelope, rotation, upright_corners
from mmdet_sar_core.rasters.resizing import resized
from mmdet_sar_core.simulation.draws import log_uniform

# A smaller gap in the mosaic stays empty.
_LEAST_CELL = 24


class _Scene(NamedTuple):
    image: np.ndarray
    shapes: list[Shape]
    boxes: np.ndarray
    water: np.ndarray | None
    offset: float
    weight: float


def _weight(image: np.ndarray, boxes: np.ndarray) -> float:
    """Favour crowded images and busy backgrounds, such as harbours, where detectors fail."""
    coarse = (
        cv2.resize(image[..., 0], None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        if min(image.shape[:2]) > 8
        else image[..., 0]
    )
    background = np.ones(coarse.shape, bool)
    for x1, y1, x2, y2 in (boxes / 8 + [-1, -1, 2, 2]).clip(0).astype(int):
        background[y1:y2, x1:x2] = False
    clutter = np.clip(coarse[background].std() / 8 - 1, 0, 1) if background.any() else 1
    return float(np.clip(len(boxes), 1, 16) ** 0.5 * (1 + 3 * clutter))


def _warped(image: np.ndarray, matrix: np.ndarray, shift: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Move (H, W, C) pixels as ``points @ matrix + shift`` moves points, averaging where they shrink much."""
    if abs(np.linalg.det(matrix)) < 0.5:
        seen = envelope((upright_corners(np.array([0, 0, *size])) - shift) @ np.linalg.inv(matrix))
        low = seen[:2].astype(int).clip(0, np.array(image.shape[1::-1]) - 1)
        image, shift = image[low[1] : int(seen[3]) + 2, low[0] : int(seen[2]) + 2], shift + low @ matrix
        extent = np.array(image.shape[1::-1])
        smaller = np.maximum(extent * np.hypot(*matrix.T), 1).round().astype(int)
        image, matrix = resized(image, *smaller.tolist()), matrix * (extent / smaller)[:, None]
    # OpenCV counts from the centre of the first pixel.
    warp = np.column_stack([matrix.T, shift + np.full(2, 0.5) @ matrix - 0.5])
    return np.dstack([cv2.warpAffine(image[..., band], warp, size.tolist()) for band in range(image.shape[2])])


@TRANSFORMS.register_module()
class ObjectMosaic(BaseTransform):
    """Fill a square with crops of recent images, each resized, turned and mirrored at random.

    Args:
        size: Side of the result.
        zoom: Least and greatest resize factor, drawn evenly in its logarithm.
        stretch: Each axis is resized by up to this share more, or less.
        on_object: Share of the crops that are placed over an object.
        min_visible: A cut object is ignored unless this share of its area remains.
        whole: Share of the results that are one crop, not four, which suits large objects.
        per_crop: Transforms of ``img`` that move nothing, run on each crop.
        pool: How many recent images to draw from.
        any_angle: Share of the crops that are turned by any angle, if all objects of their image have outlines.
        unzoomed: Share of the crops that keep their size.
        lengths: The zoom keeps the object under a crop within these sizes, in pixels.
        enlarged: Share of the one-crop results in which a large object is zoomed towards the greatest of ``lengths``.
        crowding: Chances of an ``anchorage``, a ``row`` and a ``quay`` of pasted ships, for radar.
    """

    def __init__(
        self,
        size: int = 256,
        zoom: tuple[float, float] = (0.5, 1.4),
        stretch: float = 0.1,
        on_object: float = 0.8,
        min_visible: float = 0.4,
        whole: float = 0.12,
        per_crop: Sequence[dict] = (),
        pool: int = 256,
        any_angle: float = 0.0,
        unzoomed: float = 0.0,
        lengths: tuple[float, float] | None = None,
        enlarged: float = 0.0,
        crowding: dict | None = None,
    ) -> None:
        self.size, self.zoom, self.stretch, self.lengths = size, zoom, stretch, lengths
        self.on_object, self.min_visible, self.whole = on_object, min_visible, whole
        self.any_angle, self.unzoomed, self.enlarged = any_angle, unzoomed, enlarged
        self.per_crop = Compose([TRANSFORMS.build(transform) for transform in per_crop])
        self.crowding = None if crowding is None else Crowding(**crowding)
        self._pool: deque[_Scene] = deque(maxlen=pool)

    def _remember(self, rng: np.random.Generator, results: dict) -> None:
        image, offset = np.atleast_3d(results["img"]).astype(np.float32, copy=False), results.get("label_offset", 0)
        shapes = [shape.moved(np.eye(2), offset) for shape in shapes_in(results)]
        boxes, water = np.reshape([envelope(shape.outline) for shape in shapes], (-1, 4)), None
        if self.crowding and shapes:
            self.crowding.remember(rng, image, shapes)
            water = open_water(image, shapes)
        self._pool.append(_Scene(image, shapes, boxes, water, offset, _weight(image, boxes)))

    def transform(self, results: dict) -> dict:
        rng, size = worker_rng(), self.size
        self._remember(rng, results)
        weights = np.array([scene.weight for scene in self._pool])
        x, y = rng.integers(int(size * 0.3), int(size * 0.7), 2)
        cells = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
        if rng.random() < self.whole:
            cells = [(0, 0, size, size)]

        canvas, shapes = np.zeros((size, size, self._pool[-1].image.shape[2]), np.float32), []
        while cells:
            left, top, right, bottom = cells.pop()
            scene = self._pool[rng.choice(len(weights), p=weights / weights.sum())]
            crop, seen = self._crop(rng, scene, np.array([right - left, bottom - top]))
            x, y = left + crop.shape[1], top + crop.shape[0]
            canvas[top:y, left:x] = self.per_crop({"img": crop})["img"]
            shapes += [shape.moved(np.eye(2), np.subtract((left, top), scene.offset)) for shape in seen]
            # What a small image leaves of its cell goes to others.
            rest = [(x, top, right, y), (left, y, right, bottom)]
            cells += [cell for cell in rest if min(cell[2] - cell[0], cell[3] - cell[1]) >= _LEAST_CELL]
        results["img"] = canvas
        put_shapes(results, shapes)
        return results

    def _matrix(self, rng: np.random.Generator, scene: _Scene, target: np.ndarray | None, room: int) -> np.ndarray:
        zoom, length = log_uniform(rng, *self.zoom), 0 if target is None else np.hypot(*(target[2:] - target[:2]))
        if self.lengths and length:
            zoom = np.clip(zoom, self.lengths[0] / length, min(self.lengths[1], 1.1 * room) / length)
        scale = zoom * np.exp(rng.uniform(-self.stretch, self.stretch, 2))
        if rng.random() < self.unzoomed and length < 1.1 * room:
            scale = np.ones(2)
        if self.lengths and room == self.size and length > self.lengths[1] / 6 and rng.random() < self.enlarged:
            scale = np.full(2, rng.uniform(0.55, 1) * self.lengths[1] / length)
        free = rng.random() < self.any_angle and all(shape.oriented for shape in scene.shapes)
        turn = rotation(rng.uniform(0, 2 * np.pi)) if free else rotation(rng.integers(4) * np.pi / 2).round()
        return np.diag(scale * (rng.choice([-1, 1]), 1)) @ turn

    def _crop(self, rng: np.random.Generator, scene: _Scene, cell: np.ndarray) -> tuple[np.ndarray, list[Shape]]:
        """Return a crop of at most ``cell`` (width, height), and its objects."""
        aimed = len(scene.boxes) and rng.random() < self.on_object
        target = scene.boxes[rng.integers(len(scene.boxes))] if aimed else None
        matrix = self._matrix(rng, scene, target, cell.max())
        bounds = envelope(upright_corners(np.array([0, 0, *scene.image.shape[1::-1]])) @ matrix)
        extent = np.maximum(bounds[2:] - bounds[:2], 1)
        size = np.minimum(cell, extent).astype(int)
        if target is not None:
            box = envelope(upright_corners(target) @ matrix)
            corner = box[:2] - rng.random(2) * (size - (box[2:] - box[:2]))
        elif matrix.all():
            corner = rng.uniform(0.2, 0.8, 2) * scene.image.shape[1::-1] @ matrix - size / 2
        else:
            # Drawn past the edges and then pushed back, or the edges would hardly ever be seen.
            corner = bounds[:2] + rng.uniform(-0.3, 1.3, 2) * (extent - size)
        shift = -np.clip(corner.round(), bounds[:2], bounds[:2] + extent - size)

        crop = _warped(scene.image, matrix, shift, size)
        moved = envelope(upright_corners(scene.boxes) @ matrix + shift)
        near = np.flatnonzero((moved[:, 2:] > 0).all(1) & (moved[:, :2] < size).all(1))
        cut = (scene.shapes[index].moved(matrix, shift).cut_to(size, self.min_visible) for index in near)
        shapes = [shape for shape in cut if shape]
        if self.crowding and scene.water is not None:
            warp = np.column_stack([COARSE * matrix.T, shift + np.full(2, COARSE / 2) @ matrix - 0.5])
            return self.crowding(rng, crop, cv2.warpAffine(scene.water, warp, size.tolist()), shapes)
        return crop, shapes
