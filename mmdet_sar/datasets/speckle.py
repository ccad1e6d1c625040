"""Fully developed speckle."""

from __future__ import annotations

import cv2
import numpy as np


def speckle(rng: np.random.Generator, shape: tuple[int, int], looks: int, blur: float = 0.0) -> np.ndarray:
    """Return float32 intensity of mean 1 and variance 1 / ``looks``.

    ``blur`` is the width, in pixels, of the Gaussian response that correlates neighbours.
    """
    field: np.ndarray = rng.standard_normal((*shape, 2 * looks), np.float32)
    if blur > 0:
        kernel = cv2.getGaussianKernel(2 * int(3 * blur + 1) + 1, blur)
        kernel = kernel / np.linalg.norm(kernel)
        field = cv2.sepFilter2D(field, -1, kernel, kernel, borderType=cv2.BORDER_REFLECT)
    return np.einsum("hwl,hwl->hw", field, field) / np.float32(2 * looks)
