"""Hide nodata from a model that knows nothing of it."""

from __future__ import annotations

from typing import Callable

import cv2
import numpy as np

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
    from scipy import ndimage  # Slow to import.

    inside = np.array(np.nonzero(holes))
    nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)[:, holes]
    mirrored = np.clip(2 * nearest - inside, 0, np.array(holes.shape)[:, None] - 1)
    filled = values.copy()
    filled[holes] = values[tuple(np.where(holes[tuple(mirrored)], nearest, mirrored))]
    return filled


def around_holes(
    smooth: Callable[[np.ndarray], np.ndarray], intensity: np.ndarray, nodata: np.ndarray | bool = False
) -> np.ndarray:
    """Despeckle (N, H, W) by ``smooth``. Nodata, and patches of zeros, come back as 0 and affect no neighbour."""
    if intensity.all():
        return smooth(intensity)
    holes = np.stack([zero_patches(tile) for tile in intensity]) | nodata
    return np.where(holes, np.float32(0), smooth(np.stack([fill_holes(*tile) for tile in zip(intensity, holes)])))
