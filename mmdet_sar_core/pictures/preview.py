"""A picture of a scene with its detections, over a sheet of them as chips."""

from __future__ import annotations

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.outlines import envelope
from mmdet_sar_core.pictures.drawing import GREEN, draw_boxes, sheet, to_picture
from mmdet_sar_core.pictures.overviews import overview, scaled_for_the_eye
from mmdet_sar_core.rasters.raster import Raster

_CHIP, _CHIP_ROWS = 96, 4


def _chip(raster: Raster, corners: np.ndarray, score: float) -> np.ndarray:
    box = envelope(corners)
    extent = np.array([raster.width, raster.height])
    view = np.minimum(int(max(1.6 * (box[2:] - box[:2]).max(), 32)), extent)
    corner = np.clip((box[:2] + box[2:] - view) / 2, 0, extent - view).astype(int)
    zoom = _CHIP / view.max()
    picture = to_picture(scaled_for_the_eye(raster, Window(*corner.tolist(), *view.tolist())))
    picture = cv2.resize(picture, np.maximum(view * zoom, 1).astype(int).tolist(), interpolation=cv2.INTER_AREA)
    draw_boxes(picture, (corners[None] - corner) * zoom, GREEN, [f"{score:.2f}"])
    return picture


def preview(raster: Raster, corners: np.ndarray, scores: np.ndarray, side: int) -> np.ndarray:
    """Take (N, 4, 2) corners, best first. The chips run evenly from the surest to the least sure."""
    scaled, factor = overview(raster, side)
    picture = to_picture(scaled)
    # At least a few pixels wide, or a ship in a whole scene would vanish.
    centres, sides = corners.mean(1, keepdims=True), np.ptp(corners, axis=1).max(1, initial=1e-3) / factor
    draw_boxes(picture, (centres + (corners - centres) * np.maximum(8 / sides, 1)[:, None, None]) / factor, GREEN)
    if not len(corners):
        return picture
    columns = max(picture.shape[1] // (_CHIP + 4), 4)
    chosen = np.unique(np.linspace(0, len(corners) - 1, columns * _CHIP_ROWS).astype(int))
    parts = [picture, sheet([_chip(raster, corners[index], scores[index]) for index in chosen], columns)]
    width = max(part.shape[1] for part in parts)
    return np.vstack(
        [np.pad(part, ((0, 0), (0, width - part.shape[1]), (0, 0)), constant_values=255) for part in parts]
    )
