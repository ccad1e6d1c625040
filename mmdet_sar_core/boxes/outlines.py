"""Outlines of objects, as (N, 2) x and y, and the upright and turned boxes around them."""

from __future__ import annotations

import cv2
import numpy as np

_UNIT_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def rotation(angle: float) -> np.ndarray:
    """Return the matrix that turns row vectors by ``angle`` radians, clockwise in an image."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def rectangle(x: float, y: float, width: float, height: float, angle: float = 0.0) -> np.ndarray:
    """Return the corners of a box that is centred on x and y, and turned about them."""
    return (_UNIT_SQUARE * (width, height)) @ rotation(angle) + (x, y)


def envelope(points: np.ndarray) -> np.ndarray:
    """Return x1, y1, x2, y2 of (..., N, 2) points."""
    return np.concatenate([points.min(-2), points.max(-2)], -1)


def upright_corners(boxes: np.ndarray) -> np.ndarray:
    """Return (..., 4, 2) corners of (..., 4) x1, y1, x2, y2."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def area(points: np.ndarray) -> float:
    return float(cv2.contourArea((points - points[:1]).astype(np.float32))) if len(points) > 2 else 0.0


def convex(points: np.ndarray) -> np.ndarray:
    return points[cv2.convexHull((points - points[0]).astype(np.float32), returnPoints=False).ravel()]


def turned_box(points: np.ndarray) -> tuple[float, float, float, float, float]:
    """Return x, y, length, width and angle of the smallest rectangle that holds the points."""
    # OpenCV works in float32, which a whole scene's coordinates would exhaust.
    (x, y), (length, width), degrees = cv2.minAreaRect((points - points[0]).astype(np.float32))
    if length < width:
        length, width, degrees = width, length, degrees + 90
    return x + float(points[0, 0]), y + float(points[0, 1]), length, width, float(np.radians(degrees))


def cut_to(points: np.ndarray, width: float, height: float) -> np.ndarray:
    """Return the part of an outline from 0 to ``width`` and ``height``. It has no points if none lies there."""
    for axis, limit, sign in ((0, 0, 1), (1, 0, 1), (0, width, -1), (1, height, -1)):
        depth = sign * (points[:, axis] - limit)
        if (depth < 0).any():
            following, next_depth = np.roll(points, -1, 0), np.roll(depth, -1)
            crosses = depth * next_depth < 0
            crossing = points + (following - points) * (depth / np.where(crosses, depth - next_depth, 1))[:, None]
            points = np.stack([points, crossing], 1)[np.column_stack([depth >= 0, crosses])]
    return points
