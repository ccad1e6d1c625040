"""What stands out in a speckled image: a few bright scatterers, or ground that is brighter or darker."""

from __future__ import annotations

import cv2
import numpy as np

from mmdet_sar_core.simulation.draws import log_uniform

_BLOCK, _SIDE = 8, 48


def is_speckled(image: np.ndarray) -> bool:
    """Tell radar from a photograph, in (H, W, C) of any scaling: it has no colour, and no smooth ground."""
    part = image[:256, :256].astype(np.float32)
    if min(part.shape[:2]) < _BLOCK or (part.shape[2] > 2 and np.ptp(part[::4, ::4], axis=2).mean() > 2):
        return False
    rows, columns = (side // _BLOCK for side in part.shape[:2])
    blocks = part[: rows * _BLOCK, : columns * _BLOCK, 0].reshape(rows, _BLOCK, columns, _BLOCK)
    return bool(np.quantile(blocks.std((1, 3)) / (blocks.mean((1, 3)) + 1e-6), 0.15) > 0.11)


def grain_of(image: np.ndarray) -> float:
    """Return the width, in pixels, of the Gaussian response that would correlate neighbours as the speckle does."""
    band = image[..., 0]
    near, far = (np.abs(band[:, step:] - band[:, :-step]).mean() ** 2 for step in (1, 6))
    return float(np.sqrt(-0.5 / np.log(np.clip(1 - near / max(far, 1e-9), 0.02, 0.9))))


def draw_scatterers(rng: np.random.Generator, grain: float) -> np.ndarray:
    """Return the amplitude, peaking at 1, of points that lie within a few resolution cells and interfere."""
    length = max(grain, 0.7) * log_uniform(rng, 4, 18)
    points = rng.uniform(-0.5, 0.5, (int(rng.integers(4, 20)), 2)) * (length, length * rng.uniform(0.2, 0.9))
    turn = np.exp(1j * rng.uniform(0, np.pi))
    places = (points @ (1, 1j) * turn)[:, None, None]
    steps = np.arange(_SIDE) - (_SIDE - 1) / 2 + rng.random()
    offsets = (steps + 1j * steps[:, None] - places) / turn
    across, along = max(grain, 0.5) * rng.uniform(0.9, 1.5, 2)
    responses = np.exp(-0.5 * ((offsets.real / along) ** 2 + (offsets.imag / across) ** 2))
    phases = np.exp(1j * rng.normal(0, rng.uniform(0, 2.5), len(points)))
    amplitude = np.abs(np.tensordot(rng.uniform(0.4, 1, len(points)) * phases, responses, 1))
    return (amplitude / amplitude.max()).astype(np.float32)


def add_scatterers(rng: np.random.Generator, ground: np.ndarray, shape: np.ndarray, clutter: float) -> np.ndarray:
    """Add ``shape`` to (H, W, C) ``ground``, brighter than its ``clutter``, in place. Return where it shows."""
    peak = clutter * log_uniform(rng, 1.5, 6)
    np.minimum(np.hypot(ground, peak * shape[..., None]), 255, out=ground)
    return cv2.dilate((shape > 0.35).view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
