"""Labels drawn on a photograph that viewers turn by its EXIF orientation, while we read it as it is stored."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from mmdet_sar_core.boxes.outlines import envelope
from mmdet_sar_core.labels.model import LabelledImage, as_points
from mmdet_sar_core.rasters.opening import image_size

_JPEG = (".jpg", ".jpeg", ".jfif")
# For each orientation: whether the stored image is the shown one transposed, and then mirrored across and down.
_STEPS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


def _steps(path: Path) -> tuple[int, int, int] | None:
    from PIL import Image

    if path.suffix.lower() not in _JPEG:
        return None
    try:
        with Image.open(path) as picture:
            return _STEPS.get(picture.getexif().get(0x0112, 1))
    except (OSError, Image.DecompressionBombError):
        # The raster reader will name what is wrong with it.
        return None


def shown_size(path: Path) -> tuple[int, int]:
    width, height = image_size(path)
    return (height, width) if (_steps(path) or (0,))[0] else (width, height)


def into_stored_pixels(image: LabelledImage) -> None:
    """Move the boxes, unless the labels show, by the size that they claim, that they are in stored pixels already."""
    steps = None if image.in_stored_pixels else _steps(image.path)
    if steps is None:
        return
    size, (transposed, *mirrored) = image_size(image.path), steps
    if transposed and image.size == size != size[::-1]:
        return

    def moved(points: Any) -> np.ndarray:
        pairs = np.reshape(points, (-1, 2))[:, :: -1 if transposed else 1]
        return np.where(mirrored, size - pairs, pairs)

    boxes = []
    for box in image.boxes:
        # An empty box stays as it is, to be reported.
        x1, y1, x2, y2 = envelope(moved(box[:4])).tolist() if box.x2 > box.x1 and box.y2 > box.y1 else box[:4]
        outline, corners = (points and as_points(moved(points)) for points in (box.outline, box.corners))
        boxes.append(box._replace(x1=x1, y1=y1, x2=x2, y2=y2, outline=outline, corners=corners))
    image.boxes, image.size = boxes, image.size and (image.size[::-1] if transposed else image.size)
