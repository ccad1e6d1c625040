"""Hide nodata from a filter that knows nothing of it."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage


def zero_patches(intensity: np.ndarray) -> np.ndarray:
    """Find zeros that fill 3×3 pixels or more. A lone zero is only a dark sample."""
    zero = intensity <= 0
    if not zero.any():
        return zero
    return cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)


def fill_holes(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Mirror (H, W) values into their holes, so that these look like more of the same speckle."""
    if not holes.any():
        return values
    inside = np.array(np.nonzero(holes))
    nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)[:, holes]
    mirrored = np.clip(2 * nearest - inside, 0, np.array(values.shape)[:, None] - 1)
    filled = values.copy()
    filled[holes] = values[tuple(np.where(holes[tuple(mirrored)], nearest, mirrored))]
    return filled
