"""How much boxes overlap, and dropping those that repeat another."""

from __future__ import annotations

import numpy as np
import shapely

from mmdet_sar_core.boxes.detections import Boxes


def shared_area(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Take shapely polygons, pair by pair."""
    return shapely.area(shapely.intersection(one, other))


def iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    shared = shared_area(one, other)
    return shared / np.maximum(shapely.area(one) + shapely.area(other) - shared, 1e-12)


def iou_matrix(corners: np.ndarray, others: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """Compare (N, 4, 2) corners with (M, 4, 2). As in COCO, with a crowd the overlap is the share within it."""
    shapes, others = shapely.polygons(corners), shapely.make_valid(shapely.polygons(others))
    rows, columns = shapely.STRtree(others).query(shapes)
    shared, matrix = shared_area(shapes[rows], others[columns]), np.zeros((len(shapes), len(others)))
    beyond = np.where(crowds[columns], 0, shapely.area(others)[columns] - shared)
    matrix[rows, columns] = shared / np.maximum(shapely.area(shapes)[rows] + beyond, 1e-12)
    return matrix


def one_for_each_object(boxes: Boxes, groups: np.ndarray, same_iou: float, inside: float = 1.0) -> Boxes:
    """Drop a box if a better one of another group overlaps it by ``same_iou``, or the smaller by ``inside``."""
    if len(np.unique(groups)) < 2:
        return boxes
    order = np.argsort(-boxes.scores, kind="stable")
    boxes, groups = boxes.take(order), groups[order]
    shapes = shapely.polygons(boxes.corners)
    better, worse = shapely.STRtree(shapes).query(shapes)
    wanted = (better < worse) & (groups[better] != groups[worse])
    better, worse, areas = better[wanted], worse[wanted], shapely.area(shapes)
    shared = shared_area(shapes[better], shapes[worse])
    same = shared > same_iou * (areas[better] + areas[worse] - shared)
    same |= shared > inside * np.minimum(areas[better], areas[worse]) + 1e-6
    kept = np.ones(len(shapes), bool)
    for first, second in sorted(zip(better[same].tolist(), worse[same].tolist())):
        kept[second] &= not kept[first]
    return boxes.take(kept)
