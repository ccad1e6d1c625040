"""Resampling an image."""

from __future__ import annotations

import cv2
import numpy as np


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize (H, W) or (H, W, C) with any number of bands, averaging where it shrinks much."""
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([resized(image[..., band], width, height) for band in range(image.shape[2])])
    method = cv2.INTER_AREA if width * height < 0.5 * image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method).reshape(height, width, *image.shape[2:])
