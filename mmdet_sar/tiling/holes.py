"""Hide nodata from a model that knows nothing of it."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage

_PATCH = np.ones((7, 7), np.uint8)


def zero_patches(values: np.ndarray) -> np.ndarray:
    """Find zeros that fill 7×7 pixels or more. Fewer are only dark samples."""
    zero = values <= 0
    if not zero.any():
        return zero
    return cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, _PATCH).view(bool)


def fill_holes(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Mirror (H, W) or (H, W, C) values into their (H, W) holes, so that these look like more of the same ground."""
    if holes.all() or not holes.any():
        return values
    inside = np.array(np.nonzero(holes))
    nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)[:, holes]
    mirrored = np.clip(2 * nearest - inside, 0, np.array(holes.shape)[:, None] - 1)
    filled = values.copy()
    filled[holes] = values[tuple(np.where(holes[tuple(mirrored)], nearest, mirrored))]
    return filled
