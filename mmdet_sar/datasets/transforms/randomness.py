"""Random draws that several transforms make."""

from __future__ import annotations

import cv2
import numpy as np


def worker_rng() -> np.random.Generator:
    """Seed a generator from numpy's global state, which is the one that mmengine seeds in each worker."""
    return np.random.default_rng(np.random.randint(2**31, size=2))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize (H, W) or (H, W, C) with any number of bands, averaging where it shrinks much."""
    if image.ndim == 3 and image.shape[2] > 4:
        return np.dstack([resized(image[..., band], width, height) for band in range(image.shape[2])])
    method = cv2.INTER_AREA if width * height < 0.5 * image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method).reshape(height, width, *image.shape[2:])


def random_crop(rng: np.random.Generator, image: np.ndarray, size: int, zoom: float = 1) -> np.ndarray:
    """Return a square of ``size``, turned and mirrored at random. A smaller image is mirrored out to fill it."""
    span = max(round(size / zoom), 1)
    short = [(0, max(span - side, 0)) for side in image.shape[:2]]
    image = np.pad(image, short + [(0, 0)] * (image.ndim - 2), "symmetric") if np.any(short) else image
    top, left = (rng.integers(side - span + 1) for side in image.shape[:2])
    crop = resized(image[top : top + span, left : left + span], size, size)
    return np.ascontiguousarray(np.rot90(crop, int(rng.integers(4)))[:: rng.choice([-1, 1])])
