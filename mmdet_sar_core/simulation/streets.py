"""Simulated aerial photographs: fields, and a street with cars."""

from __future__ import annotations

import cv2
import numpy as np

from mmdet_sar_core.simulation.terrain import smooth_field

_CAR = (40, 18)


def simulate_fields(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return 8-bit RGB grass and soil."""
    soil = 1 / (1 + np.exp(-6 * (smooth_field(rng, shape, 96) - 0.4)))[..., None]
    texture = 1 + 0.05 * np.sum([smooth_field(rng, shape, grain) for grain in (2, 5, 24)], 0)
    return (((1 - soil) * (70, 105, 60) + soil * (135, 115, 85)) * texture[..., None]).clip(0, 255).astype(np.uint8)


def draw_car(rng: np.random.Generator, picture: np.ndarray, centre: np.ndarray, angle: float) -> np.ndarray:
    """Draw a car from above, and return the corners of its upright box."""
    paint = np.array([(235, 235, 235), (190, 195, 200), (180, 40, 40), (50, 70, 150)][rng.integers(4)], float)
    heading, (length, width) = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]), _CAR
    for middle, sides, colour in (
        (centre + 2, (length, width), (45, 45, 50)),
        (centre, (length, width - 5), paint),
        (centre, (length - 5, width), paint),
        (centre - 3 * heading, (0.6 * length, width - 4), (30, 35, 45)),
        (centre - 4 * heading, (0.3 * length, width - 4), paint),
    ):
        corners = cv2.boxPoints((middle.tolist(), sides, angle))
        cv2.fillConvexPoly(picture, (16 * corners).astype(np.int32), tuple(map(float, colour)), cv2.LINE_AA, 4)
    outline = cv2.boxPoints((centre.tolist(), _CAR, angle))
    return np.concatenate([outline.min(0), outline.max(0)])


def simulate_street(rng: np.random.Generator, shape: tuple[int, int], cars: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 8-bit RGB, and the (N, 4) corners of up to ``cars`` cars parked in rows."""
    picture, (height, width) = simulate_fields(rng, shape), shape
    paved = np.s_[height // 8 : -height // 8]
    picture[paved] = (120 + 4 * smooth_field(rng, shape, 3) + 5 * smooth_field(rng, shape, 40))[paved][..., None]
    bays = [(x, y) for y in range(height // 8 + 28, height - height // 8 - 24, 64) for x in range(20, width - 16, 28)]
    for x, y in bays:
        cv2.line(picture, (x + 14, y - 20), (x + 14, y + 20), (200, 200, 200))
    taken = rng.permutation(bays)[:cars]
    boxes = [
        draw_car(rng, picture, bay + rng.normal(0, 1, 2), rng.choice([90, 270]) + rng.normal(0, 3)) for bay in taken
    ]
    return cv2.GaussianBlur(picture, (0, 0), 0.7), np.reshape(boxes, (-1, 4))
