"""Mosaics of crops around objects, so that few training pixels are spent on empty ground."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple, Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform, Compose
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from mmdet_sar.datasets.transforms.randomness import resized


class _Scene(NamedTuple):
    image: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray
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


@TRANSFORMS.register_module()
class ObjectMosaic(BaseTransform):
    """Fill a square with crops of recent images, each resized, turned and mirrored at random.

    Args:
        size: Side of the result.
        zoom: Least and greatest resize factor, drawn evenly in its logarithm.
        stretch: Each axis is resized by up to this share more, or less.
        on_object: Share of the crops that are placed over an object.
        min_visible: A cut box is kept if this share of its area remains.
        whole: Share of the results that are one crop, not four, which suits large objects.
        per_crop: Transforms of ``img`` that move nothing, run on each crop.
        pool: How many recent images to draw from.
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
    ) -> None:
        self.size, self.zoom, self.stretch = size, zoom, stretch
        self.on_object, self.min_visible, self.whole = on_object, min_visible, whole
        self.per_crop = Compose([TRANSFORMS.build(transform) for transform in per_crop])
        self._pool: deque[_Scene] = deque(maxlen=pool)

    def transform(self, results: dict) -> dict:
        image, boxes = np.atleast_3d(results["img"]), results["gt_bboxes"].numpy()
        self._pool.append(
            _Scene(image, boxes, results["gt_bboxes_labels"], results["gt_ignore_flags"], _weight(image, boxes))
        )
        weights = np.array([scene.weight for scene in self._pool])
        size = self.size
        x, y = np.random.randint(int(size * 0.3), int(size * 0.7), 2)
        cells = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
        if np.random.rand() < self.whole:
            cells = [(0, 0, size, size)]

        canvas = np.zeros((size, size, image.shape[2]), np.float32)
        placed = []
        for left, top, right, bottom in cells:
            scene = self._pool[np.random.choice(len(weights), p=weights / weights.sum())]
            crop, boxes, kept = self._crop(scene, np.array([right - left, bottom - top]))
            canvas[top:bottom, left:right] = self.per_crop({"img": np.ascontiguousarray(crop)})["img"]
            placed.append((boxes + [left, top, left, top], scene.labels[kept], scene.ignored[kept]))
        boxes, labels, ignored = map(np.concatenate, zip(*placed))
        results.update(
            img=canvas,
            img_shape=(size, size),
            gt_bboxes=HorizontalBoxes(boxes.astype(np.float32)),
            gt_bboxes_labels=labels,
            gt_ignore_flags=ignored,
        )
        return results

    def _crop(self, scene: _Scene, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a crop of ``cell`` (width, height), its boxes, and which of the scene's they are."""
        transposed = np.random.rand() < 0.5
        cell = cell[::-1] if transposed else cell
        scale = np.exp(np.random.uniform(*np.log(self.zoom)) + np.random.uniform(-self.stretch, self.stretch, 2))
        extent = np.array(scene.image.shape[1::-1])
        span = np.ceil(cell / scale).astype(int)
        # Drawn past the edges and then pushed back, or the edges would hardly ever be seen.
        corner = np.random.uniform(-0.3, 1.3, 2) * (extent - span)
        if len(scene.boxes) and np.random.rand() < self.on_object:
            target = scene.boxes[np.random.randint(len(scene.boxes))]
            corner = target[:2] - np.random.rand(2) * (span - (target[2:] - target[:2]))
        left, top = corner = np.clip(corner, 0, np.maximum(extent - span, 0)).round().astype(int)

        source = scene.image[top : top + span[1], left : left + span[0]]
        taken = np.array(source.shape[1::-1])
        filled = np.clip(np.round(taken * scale), 1, cell).astype(int)
        crop = np.zeros((cell[1], cell[0], source.shape[2]), np.float32)
        crop[: filled[1], : filled[0]] = resized(source, *filled.tolist())

        corners = (scene.boxes.reshape(-1, 2, 2) - corner) * filled / taken
        visible = corners.clip(0, filled)
        sides = visible[:, 1] - visible[:, 0]
        kept = (sides.prod(1) >= self.min_visible * (corners[:, 1] - corners[:, 0]).prod(1)) & (sides.min(1) >= 1.5)
        visible = visible[kept]
        for axis in (0, 1):
            if np.random.rand() < 0.5:
                crop = np.flip(crop, 1 - axis)
                visible[..., axis] = cell[axis] - visible[:, ::-1, axis]
        if transposed:
            crop, visible = crop.swapaxes(0, 1), visible[..., ::-1]
        return crop, visible.reshape(-1, 4), kept
