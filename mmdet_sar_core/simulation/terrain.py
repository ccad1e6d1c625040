"""Simulated backscatter of sea and land, with the 40 dB of range that photographs lack."""

from __future__ import annotations

import cv2
import numpy as np


def smooth_field(rng: np.random.Generator, shape: tuple[int, int], grain: int) -> np.ndarray:
    """Return noise of about unit variance that varies over ``grain`` pixels."""
    coarse = rng.standard_normal((shape[0] // grain + 2, shape[1] // grain + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def open_sea(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return (H, W) intensity near 1, from dead calm to gusts and waves."""
    gusts, waves = np.maximum(rng.uniform(-0.3, 0.45, 2), 0).tolist()
    return np.exp(gusts * smooth_field(rng, shape, 96) + waves * smooth_field(rng, shape, int(rng.integers(2, 14))))


def _rectangle(rng: np.random.Generator, centre: np.ndarray, sides: np.ndarray, angle: float) -> np.ndarray:
    turned = angle if rng.random() < 0.7 else rng.uniform(0, 180)
    return cv2.boxPoints((centre.tolist(), sides.tolist(), turned)).round().astype(np.int32)


def land(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return (H, W) intensity near 1: fields, woods, roads, a town and a dark lake."""
    area, extent, angle = shape[0] * shape[1], np.array(shape[::-1]), rng.uniform(0, 180)
    decibels, rough = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    size = np.exp(rng.uniform(np.log(20), np.log(140)))
    for _ in range(int(2 * area / size**2) + 1):
        field = _rectangle(rng, rng.random(2) * extent, size * np.exp(rng.normal(0, 0.5, 2)), angle)
        cv2.fillConvexPoly(decibels, field, rng.normal(0, 3.5))
        cv2.fillConvexPoly(rough, field, max(rng.uniform(-3, 3), 0))
    decibels += rough * smooth_field(rng, shape, int(rng.integers(2, 8)))
    for _ in range(rng.poisson(area / 12000)):
        start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * extent).astype(int).tolist()
        cv2.line(decibels, start, end, float(rng.choice([-10, 7]) * rng.uniform(0.5, 1.3)), int(rng.integers(1, 5)))
    town, spread = rng.random(2) * extent, rng.uniform(15, 70)
    for _ in range(int(spread**2 / 40) if rng.random() < 0.5 else 0):
        building = _rectangle(rng, rng.normal(town, spread), rng.uniform(1, 9, 2), angle)
        cv2.fillConvexPoly(decibels, building, rng.uniform(-8, 0) if rng.random() < 0.3 else rng.exponential(5) + 2)
    if rng.random() < 0.5:
        water = smooth_field(rng, shape, 128) + 0.12 * smooth_field(rng, shape, 12) > rng.uniform(-0.3, 1)
        decibels[water] = rng.uniform(-28, -6)
    return np.exp(np.minimum(decibels, 35) * np.float32(np.log(10) / 10))
