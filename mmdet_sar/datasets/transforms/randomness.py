"""Random draws that several transforms make."""

from __future__ import annotations

import numpy as np

from mmdet_sar_core.rasters.resizing import resized


def worker_rng() -> np.random.Generator:
    """Seed a generator from numpy's global state, which is the one that mmengine seeds in each worker."""
    return np.random.default_rng(np.random.randint(2**31, size=2))


def random_crop(rng: np.random.Generator, image: np.ndarray, size: int, zoom: float = 1) -> np.ndarray:
    """Return a square of ``size``, turned and mirrored at random. A smaller image is mirrored out to fill it."""
    span = max(round(size / zoom), 1)
    short = [(0, max(span - side, 0)) for side in image.shape[:2]]
    image = np.pad(image, short + [(0, 0)] * (image.ndim - 2), "symmetric") if np.any(short) else image
    top, left = (rng.integers(side - span + 1) for side in image.shape[:2])
    crop = resized(image[top : top + span, left : left + span], size, size)
    return np.ascontiguousarray(np.rot90(crop, int(rng.integers(4)))[:: rng.choice([-1, 1])])
