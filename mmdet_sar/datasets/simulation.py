"""Simulated SAR scenes: speckled sea, coast, and ships of many sizes and headings."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, NamedTuple

import cv2
import numpy as np

from mmdet_sar.datasets.speckle import speckle
from mmdet_sar.datasets.terrain import smooth_field
from mmdet_sar.io.labels import Box, LabelledImage, Labels, write_coco


class Scene(NamedTuple):
    """(H, W) linear intensity with a sea level near 1, and the (N, 4) corners of its ships."""

    intensity: np.ndarray
    boxes: np.ndarray


def hull(length: float, beam: float, heading: float) -> np.ndarray:
    """Return the (x, y) outline of a ship centred on 0, its bow ``heading`` degrees clockwise from up."""
    outline = np.array([(0, -0.5), (0.5, -0.3), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.3)]) * (beam, length)
    cos, sin = np.cos(np.radians(heading)), np.sin(np.radians(heading))
    return outline @ np.array([[cos, sin], [-sin, cos]])


def simulate_scene(
    rng: np.random.Generator, shape: tuple[int, int], ships: int, coast: bool = False, varied: bool = False
) -> Scene:
    """Place up to ``ships`` ships, 10 to 64 pixels long, clear of the land and of each other.

    ``varied`` ships are 6 to 280 pixels long, from faint to glaring and from plain to a cluster of glints.
    """
    level = np.exp(0.2 * smooth_field(rng, shape, 64))
    taken = np.zeros(shape, bool)
    if coast:
        angle = rng.uniform(0, 2 * np.pi)
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        inland = rows * np.sin(angle) + columns * np.cos(angle) + 10 * smooth_field(rng, shape, 32)
        taken = inland > np.quantile(inland, rng.uniform(0.65, 0.85))
        terrain = 6 * np.exp(0.5 * smooth_field(rng, shape, 16) + 0.7 * smooth_field(rng, shape, 3))
        level = np.where(taken, terrain, level)

    boxes: list[np.ndarray] = []
    for _ in range(20 * ships):
        length = np.exp(rng.uniform(*np.log((6, 280) if varied else (10, 64))))
        beam, heading = max(length / rng.uniform(4, 7), 3), rng.uniform(0, 360)
        heading = round(heading / 90) * 90 + rng.normal(0, 4) if varied and rng.random() < 0.2 else heading
        outline = hull(length, beam, heading) + rng.random(2) * shape[::-1]
        (left, top), (right, bottom) = np.floor(outline.min(0)).astype(int) - 2, np.ceil(outline.max(0)).astype(int) + 2
        area = np.s_[top:bottom, left:right]
        if len(boxes) == ships or min(left, top) < 0 or right > shape[1] or bottom > shape[0] or taken[area].any():
            continue
        # Drawn four times as fine and shrunk, for edges between pixels.
        fine = np.zeros((4 * (bottom - top), 4 * (right - left)), np.float32)
        cv2.fillConvexPoly(fine, ((outline - (left, top)) * 4 - 0.5).round().astype(np.int32), 1)
        cover = cv2.resize(fine, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        bels = rng.uniform(0.9, 2.9) if varied else rng.uniform(1.2, 2.2)
        glints, grain = (max(rng.uniform(-0.6, 2), 0), int(rng.integers(2, 5))) if varied else (0.6, 2)
        level[area] += cover * 10**bels * np.exp(glints * smooth_field(rng, cover.shape, grain))
        taken[area] = True
        boxes.append(np.concatenate([outline.min(0), outline.max(0)]))
    noise = speckle(rng, shape, int(rng.integers(1, 6)), rng.uniform(0, 0.7))
    return Scene(level * noise, np.array(boxes).reshape(-1, 4))


def write_ship_set(root: Path, splits: Mapping[str, int], size: int = 192, seed: int = 0) -> None:
    """Write 16-bit amplitude PNGs in ``images/``, each at its own gain, and a COCO file for each split."""
    rng = np.random.default_rng(seed)
    (root / "images").mkdir(parents=True, exist_ok=True)
    for split, count in splits.items():
        labels = Labels(classes=["ship"])
        for index in range(count):
            scene = simulate_scene(rng, (size, size), int(rng.integers(1, 8)), coast=rng.random() < 0.4)
            amplitude = (np.sqrt(scene.intensity) * rng.uniform(50, 300)).clip(1, 65535).astype(np.uint16)
            path = root / "images" / f"{split}_{index:04}.png"
            path.write_bytes(cv2.imencode(".png", amplitude)[1].tobytes())
            boxes = [Box(x1, y1, x2, y2, "ship") for x1, y1, x2, y2 in scene.boxes.tolist()]
            labels.images.append(LabelledImage(path, str(path), boxes, (size, size)))
        write_coco(labels, root / "images", root / f"{split}.json")
