"""What the numbers on a YOLO line are: a box or an outline, and perhaps keypoints, a score and a track's number."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from mmdet_sar_core.files.text import number


def _is_parallelogram(points: np.ndarray) -> bool:
    return len(points) == 4 and bool(
        np.abs(points[0] + points[2] - points[1] - points[3]).max() < 0.1 * np.ptp(points, axis=0).max()
    )


def _has_keypoints(values: np.ndarray) -> bool:
    centre, size, rest = values[:2], values[2:4], values[4:]
    if (
        len(rest)
        and len(rest) % 3 == 0
        and np.isin(rest[2::3], (0, 1, 2)).all()
        and (size > 0).all()
        and not np.isin(values[:4], (0, 1)).all()
    ):
        return True
    # With no flags to go by: the points fill much of the box, whose size, taken as a point, lies outside it.
    for step in (2, 3):
        points = rest[: len(rest) // step * step].reshape(-1, step)[:, :2]
        points = points[points.any(1)]
        if len(points) > 1 and len(rest) % step < 2 and (np.abs(points - centre) <= 0.55 * size).all():
            turned = _is_parallelogram(values[:8].reshape(-1, 2)) and len(values) < 10
            if (np.ptp(points, axis=0) > 0.25 * size).any() and (np.abs(size - centre) > size / 2).any() and not turned:
                return True
    return False


def _without_track(fields: Sequence[str], values: np.ndarray) -> np.ndarray:
    """A track's number is whole and comes last. Only 1 could also be a coordinate, on the image's lower edge."""
    if len(values) < 5 or not fields[-1].isdigit() or values[-1] < 1:
        return values
    if values[-1] > 1 or len(values) in (5, 6) or len(values) % 2:
        return values[:-1]
    others = values[:-2].reshape(-1, 2)
    apart = np.maximum(others.min(0) - values[-2:], values[-2:] - others.max(0)).max() > np.ptp(others, axis=0).max()
    return values[:-1] if apart or _is_parallelogram(others) else values


def yolo_points(fields: Sequence[str]) -> np.ndarray:
    """Take a line's fields after its class. Return a centre and a size, or three points or more."""
    values = np.array([number(field) for field in fields])
    if len(values) < 4:
        raise ValueError(f"it has {len(fields) + 1} values")
    shape = _without_track(fields, values)
    # An odd last number is a prediction's score.
    shape = values[:4] if _has_keypoints(values) or _has_keypoints(shape) else shape[: len(shape) // 2 * 2]
    if np.abs(shape).max() > 2:
        raise ValueError("its coordinates are pixels or percent")
    return shape.reshape(-1, 2)
