"""A picture of a scene with its detections, over a sheet of them as chips."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import cv2
import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.outlines import envelope
from mmdet_sar_core.pictures.drawing import GREEN, draw_boxes, sheet, titled, to_picture
from mmdet_sar_core.pictures.overviews import overview, scaled_for_the_eye
from mmdet_sar_core.rasters.raster import Raster

_CHIP, _CHIP_ROWS = 96, 4


def chip(
    raster: Raster, corners: np.ndarray, caption: str, colour: tuple[int, int, int] = GREEN, side: int = _CHIP
) -> np.ndarray:
    """Draw one (4, 2) box with its surroundings."""
    box = envelope(corners)
    extent = np.array([raster.width, raster.height])
    view = np.minimum(int(max(1.6 * (box[2:] - box[:2]).max(), 32)), extent)
    corner = np.clip((box[:2] + box[2:] - view) / 2, 0, extent - view).astype(int)
    zoom = side / view.max()
    picture = to_picture(scaled_for_the_eye(raster, Window(*corner.tolist(), *view.tolist())))
    picture = cv2.resize(picture, np.maximum(view * zoom, 1).astype(int).tolist(), interpolation=cv2.INTER_AREA)
    draw_boxes(picture, (corners[None] - corner) * zoom, colour)
    return titled(np.pad(picture, ((0, 0), (0, side - picture.shape[1]), (0, 0))), caption)


def preview(raster: Raster, corners: np.ndarray, captions: Sequence[str], side: int) -> np.ndarray:
    """Take (N, 4, 2) corners, best first. The chips run evenly from the surest to the least sure."""
    scaled, factor = overview(raster, side)
    picture = to_picture(scaled)
    # At least a few pixels wide, or a ship in a whole scene would vanish.
    centres, sides = corners.mean(1, keepdims=True), np.ptp(corners, axis=1).max(1, initial=1e-3) / factor
    draw_boxes(picture, (centres + (corners - centres) * np.maximum(8 / sides, 1)[:, None, None]) / factor, GREEN)
    picture = titled(picture, f"{Path(raster.name).name}: {len(corners)} found")
    if not len(corners):
        return picture
    columns = max(picture.shape[1] // (_CHIP + 4), 4)
    chosen = np.unique(np.linspace(0, len(corners) - 1, columns * _CHIP_ROWS).astype(int))
    parts = [picture, sheet([chip(raster, corners[index], captions[index]) for index in chosen], columns)]
    width = max(part.shape[1] for part in parts)
    return np.vstack(
        [np.pad(part, ((0, 0), (0, width - part.shape[1]), (0, 0)), constant_values=255) for part in parts]
    )
