"""Foreign objects to paste, as (H, W, 4) float32 RGBA in 0..255: read from a folder, or drawn."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import images_in
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import scale_optical
from mmdet_sar_core.simulation.ships import hull
from mmdet_sar_core.simulation.terrain import smooth_field

_SIDE = 64


def read_objects(folder: Path) -> list[np.ndarray]:
    """Read cut-outs, trimmed to what is not transparent or nodata."""
    objects = []
    for path in images_in(folder):
        with Raster(path, units="amplitude") as raster:
            opaque = raster.read().count(0) > 0
            if not opaque.any():
                raise InputError(f"{path}: is wholly transparent; remove it from the objects")
            colours = scale_optical(raster.read_amplitude(), raster.levels)
        colours = colours if colours.shape[2] == 3 else colours.mean(2, keepdims=True).repeat(3, 2)
        left, top, width, height = cv2.boundingRect(opaque.view(np.uint8))
        objects.append(np.dstack([colours, opaque * np.float32(255)])[top : top + height, left : left + width])
    return objects


def _silhouette(rng: np.random.Generator) -> np.ndarray:
    shape = np.zeros((_SIDE, _SIDE), np.uint8)

    def fill(points: object) -> None:
        cv2.fillPoly(shape, [(np.asarray(points) * (_SIDE - 1) + _SIDE / 2).astype(np.int32)], 255)

    kind = rng.choice(["box", "hull", "disc", "winged", "polygon"], p=[0.25, 0.25, 0.15, 0.2, 0.15])
    if kind == "box":
        fill(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (rng.uniform(0.14, 0.32), 0.48))
    elif kind == "hull":
        fill(hull(1, rng.uniform(0.15, 0.35), 0))
    elif kind == "disc":
        cv2.ellipse(shape, (_SIDE // 2, _SIDE // 2), (int(rng.integers(24, 32)), 31), 0, 0, 360, 255, -1)
    elif kind == "winged":
        fill(hull(1, rng.uniform(0.09, 0.16), 0))
        sweep = rng.uniform(0, 0.5)
        for span, root, chord in ((rng.uniform(0.35, 0.5), -0.15, rng.uniform(0.12, 0.25)), (0.18, 0.33, 0.1)):
            tip = root + sweep * span
            half = [(0, root), (span, tip), (span, tip + chord / 3), (0, root + chord)]
            fill(half + [(-x, y) for x, y in half[::-1]])
    else:
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(5, 10)))
        fill(np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.25, 0.5, (len(angles), 1)))
        cv2.circle(shape, (_SIDE // 2, _SIDE // 2), _SIDE // 6, 255, -1)
    return shape


def _draw_vehicle(rng: np.random.Generator, paint: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the colours and outline of a rounded body with glass around its roof, as a car or a van has."""
    rows, columns = np.abs(np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j])
    width, along = rng.uniform(0.34, 0.48), np.linspace(-1, 1, _SIDE)[:, None]

    def rounded(middle: float, length: float, share: float) -> np.ndarray:
        return ((along - middle) / length) ** 4 + (columns / (width * share)) ** 4 < 1

    colours = np.full((_SIDE, _SIDE, 3), paint, np.float32)
    front, back = rng.uniform(-0.6, -0.35), rng.uniform(0.55, 0.95)
    colours[rounded((front + back) / 2, (back - front) / 2, rng.uniform(0.75, 0.95))] = rng.uniform(10, 90)
    front, back = front + rng.uniform(0.2, 0.38), back - rng.uniform(0, 0.3)
    colours[rounded((front + back) / 2, (back - front) / 2, rng.uniform(0.65, 0.85))] = paint
    return colours, np.float32(255) * (rows**5 + (columns / width) ** 5 < 1)


def draw_object(rng: np.random.Generator) -> np.ndarray:
    """Draw something that looks built: a plain outline in mostly neutral paint, with panels and shading."""

    def paint() -> list[float]:
        return (255 * rng.beta(1.3, 0.9) + rng.normal(0, 45 if rng.random() < 0.3 else 6, 3)).tolist()

    if rng.random() < 0.35:
        colours, outline = _draw_vehicle(rng, paint())
    else:
        colours, outline = np.full((_SIDE, _SIDE, 3), paint(), np.float32), _silhouette(rng).astype(np.float32)
        for _ in range(rng.integers(0, 9)):
            half, top = int(rng.integers(2, 12)), int(rng.integers(_SIDE))
            centre = _SIDE // 2 + (int(rng.integers(-10, 11)) if rng.random() < 0.3 else 0)
            cv2.rectangle(colours, (centre - half, top), (centre + half, top + int(rng.integers(2, 14))), paint(), -1)
    for grain in (32, 4):
        colours *= 1 + rng.uniform(0, 0.18) * smooth_field(rng, (_SIDE, _SIDE), grain)[..., None]
    return np.dstack([colours.clip(0, 255), outline])
