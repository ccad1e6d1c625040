"""Fully developed speckle."""

from __future__ import annotations

import cv2
import numpy as np

_MOST_SUMMED_LOOKS = 5


def _response(blur: float) -> np.ndarray:
    kernel = cv2.getGaussianKernel(2 * int(3 * blur + 1) + 1, max(blur, 1e-3))
    return kernel / np.linalg.norm(kernel)


def blurred(field: np.ndarray, blur: float | tuple[float, float]) -> np.ndarray:
    """Filter by a Gaussian response of unit energy, ``blur`` pixels wide, or that wide across and down."""
    across, down = np.broadcast_to(blur, 2).tolist()
    return cv2.sepFilter2D(field, -1, _response(across), _response(down), borderType=cv2.BORDER_REFLECT_101)


def speckle(
    rng: np.random.Generator, shape: tuple[int, int], looks: float, blur: float | tuple[float, float] = 0.0
) -> np.ndarray:
    """Return float32 intensity of mean 1 and variance 1 / ``looks``, correlated by :func:`blurred`."""
    if not np.any(blur):
        return rng.standard_gamma(looks, shape, np.float32) / np.float32(looks)
    summed = looks == int(looks) and looks <= _MOST_SUMMED_LOOKS
    # A mirrored border would be brighter than the rest, so it is cut off.
    margin = int(3 * np.max(blur)) + 1
    size = (shape[0] + 2 * margin, shape[1] + 2 * margin)
    fields = [
        blurred(rng.standard_normal(size, np.float32), blur)[margin:-margin, margin:-margin]
        for _ in range(2 * int(looks) if summed else 1)
    ]
    if summed:
        return np.square(fields).mean(0)
    # Wilson and Hilferty: the cube root of a Gamma variable is nearly normal.
    root = np.maximum(np.float32(1 - 1 / (9 * looks)) + fields[0] / np.float32(3 * looks**0.5), 0)
    return root * root * root
