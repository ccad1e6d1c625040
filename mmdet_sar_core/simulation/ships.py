"""Simulated SAR scenes: speckled sea, coast, and ships of many sizes and headings."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, NamedTuple

import cv2
import numpy as np

from mmdet_sar_core.boxes.outlines import envelope, rotation
from mmdet_sar_core.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar_core.simulation.draws import log_uniform
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.terrain import smooth_field


class Scene(NamedTuple):
    """(H, W) linear intensity with a sea level near 1, and its ships' (N, 4) boxes and (N, 5, 2) outlines."""

    intensity: np.ndarray
    boxes: np.ndarray
    outlines: np.ndarray


def hull(length: float, beam: float, heading: float, bow: float = 0.2) -> np.ndarray:
    """Return the (x, y) outline of a ship centred on 0, its bow ``heading`` degrees clockwise from up."""
    outline = np.array([(0, -0.5), (0.5, bow - 0.5), (0.5, 0.5), (-0.5, 0.5), (-0.5, bow - 0.5)])
    return outline * (beam, length) @ rotation(np.radians(heading))


def _plain_ship(rng: np.random.Generator) -> np.ndarray:
    length = log_uniform(rng, 10, 64)
    return hull(length, max(length / rng.uniform(4, 7), 3), rng.uniform(0, 360))[None]


def _varied_ships(rng: np.random.Generator) -> np.ndarray:
    """Return the (N, 5, 2) outlines of one ship, or of a few moored side by side."""
    length = log_uniform(rng, 6, 280)
    beam = max(length / rng.uniform(3.5, 9 if rng.random() < 0.8 else 18), 3)
    heading = 90 * rng.integers(4) + (rng.normal(0, 3) if rng.random() < 0.35 else rng.uniform(0, 90))
    count = rng.integers(2, 4) if length > 20 and rng.random() < 0.25 else 1
    across = np.array([np.cos(np.radians(heading)), np.sin(np.radians(heading))])
    spacing = beam + max(beam * rng.uniform(0.1, 0.7), 2)
    hulls = [hull(length * rng.uniform(0.9, 1), beam, heading, max(rng.uniform(-0.1, 0.3), 0)) for _ in range(count)]
    return np.array(hulls) + np.arange(count)[:, None, None] * spacing * across


def simulate_scene(
    rng: np.random.Generator, shape: tuple[int, int], ships: int, coast: bool = False, varied: bool = False
) -> Scene:
    """Place up to ``ships`` ships, 10 to 64 pixels long, clear of the land and of each other.

    ``varied`` ships are 6 to 280 pixels long, from faint to glaring and from plain to a cluster of glints. Some lie
    side by side, which can add two to their number.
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

    placed: list[np.ndarray] = []
    for _ in range(20 * ships):
        outlines = (_varied_ships if varied else _plain_ship)(rng) + rng.random(2) * shape[::-1]
        left, top = np.floor(outlines.min((0, 1))).astype(int) - 2
        right, bottom = np.ceil(outlines.max((0, 1))).astype(int) + 2
        area = np.s_[top:bottom, left:right]
        if len(placed) >= ships or min(left, top) < 0 or right > shape[1] or bottom > shape[0] or taken[area].any():
            continue
        # Drawn four times as fine and shrunk, for edges between pixels.
        fine = np.zeros((4 * (bottom - top), 4 * (right - left)), np.float32)
        cv2.fillPoly(fine, list(((outlines - (left, top)) * 4 - 0.5).round().astype(np.int32)), 1)
        cover = cv2.resize(fine, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        bels = rng.uniform(0.9, 2.9) if varied else rng.uniform(1.2, 2.2)
        glints, grain = (max(rng.uniform(-0.6, 2), 0), int(rng.integers(2, 5))) if varied else (0.6, 2)
        level[area] += cover * 10**bels * np.exp(glints * smooth_field(rng, cover.shape, grain))
        taken[area] = True
        placed.extend(outlines)
    noise = speckle(rng, shape, int(rng.integers(1, 6)), rng.uniform(0, 0.7))
    outlines = np.reshape(placed, (-1, 5, 2))
    return Scene(level * noise, envelope(outlines), outlines)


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
            boxes = [Box.around(outline, "ship") for outline in scene.outlines]
            labels.images.append(LabelledImage(path, str(path), boxes, (size, size)))
        write_coco(labels, root / "images", root / f"{split}.json")
