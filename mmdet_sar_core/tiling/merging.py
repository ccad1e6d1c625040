"""Join the boxes of overlapping tiles: one whole box for each object, in time linear in their number."""

from __future__ import annotations

from typing import Iterable

import numpy as np
import shapely
from rasterio.windows import Window

from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.boxes.outlines import envelope, rectangle, upright_corners
from mmdet_sar_core.boxes.overlap import iou, one_for_each_object, shared_area
from mmdet_sar_core.tiling.windows import Grid

_SAME_IOU, _INSIDE, _PIECES_IOU = 0.5, 0.7, 0.15
_TWO_NAMES_IOU = 0.7


def _owned(grid: Grid, window: Window, boxes: Boxes) -> tuple[Boxes, np.ndarray]:
    """Keep the boxes that this tile sees best, in the scene's pixels, and tell which of them its edge cuts.

    A tile owns its half of each overlap, and a little more, since two views differ on where a centre is.
    """
    size, inner = np.array([window.width, window.height]), grid.inner_edges(window)
    slack = np.tile(3 + 0.1 * boxes.sides, 2)
    depth = np.hstack([boxes.centres, size - boxes.centres])
    mine = (~inner | (depth + slack >= grid.overlap / 2)).all(1)
    gaps = np.hstack([boxes.upright[:, :2], size - boxes.upright[:, 2:]])
    cut = (inner & (gaps < slack / 2)).any(1)
    return boxes.take(mine).moved((window.col_off, window.row_off)), cut[mine]


def _holds(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return shared_area(outer, inner) > _INSIDE * shapely.area(inner)


def _links(boxes: Boxes, cut: np.ndarray, views: np.ndarray) -> list[tuple[int, int, bool]]:
    """List pairs of one object, surest first: the box to keep, the box to drop, and whether both are pieces of it."""
    shapes = shapely.polygons(boxes.corners)
    first, second = shapely.STRtree(shapes).query(shapes)
    wanted = (views[first] != views[second]).any(1)
    first, second = first[wanted], second[wanted]
    one, other, lead = shapes[first], shapes[second], boxes.scores[first] - boxes.scores[second]
    # Pieces are compared only where both of their tiles look.
    zone = shapely.intersection(shapely.box(*views[first].T), shapely.box(*views[second].T))
    agreement = iou(*(np.where(cut[second], shapely.intersection(each, zone), each) for each in (one, other)))

    # Two tiles may give one object different classes, but a ship within a harbour is no part of it.
    alike = (boxes.labels[first] == boxes.labels[second]) | (agreement > _TWO_NAMES_IOU)
    copy = alike & ~cut[first] & ~cut[second] & (agreement > _SAME_IOU) & (lead >= 0)
    part = alike & ~cut[first] & cut[second] & _holds(one, other) & (lead > -boxes.scores[first])
    piece = alike & cut[first] & cut[second] & (agreement > _PIECES_IOU) & (lead >= 0)
    piece &= (lead < 2 * boxes.scores[second]) | (agreement > _SAME_IOU)
    pairs = np.flatnonzero(copy | part | piece)
    # Strong pieces pair first, or each would take a weak echo from the other tile and the object come twice.
    sureness = boxes.scores[first] * np.where(piece, agreement * boxes.scores[second], 1)
    pairs = pairs[np.lexsort((-sureness[pairs], piece[pairs]))]
    return list(zip(first[pairs].tolist(), second[pairs].tolist(), piece[pairs].tolist()))


def _leader(leaders: np.ndarray, index: int) -> int:
    while leaders[index] != index:
        index = leaders[index]
    return index


def _end_to_end(corners: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners and size of an object, given those of its two turned pieces."""
    sides = np.linalg.norm(corners[:, 1:3] - corners[:, :2], axis=2)
    # Longer pieces have more say. A stub that is cut off shorter than it is wide knows no direction.
    weights, points = sides[:, 0] ** 2, corners.reshape(-1, 2)
    along = np.linalg.eigh(np.cov(points.T, aweights=weights.repeat(4)))[1][:, 1]
    across, reach = np.array([-along[1], along[0]]), points @ along
    length, width = np.ptp(reach), np.average(np.ptp(corners @ across, axis=1).clip(max=sides[:, 1]), weights=weights)
    x, y = along * (reach.min() + length / 2) + across * np.average(corners.mean(1) @ across, weights=weights)
    blur = np.average(sides - sizes, 0, weights)
    return rectangle(x, y, length, width, np.arctan2(along[1], along[0])), np.maximum((length, width) - blur, 0.5)


def _grow(boxes: Boxes, kept: int, dropped: int) -> None:
    both = [kept, dropped]
    boxes.upright[kept] = envelope(boxes.upright[both].reshape(-1, 2))
    if np.isfinite(boxes.sizes[kept]).all():
        boxes.corners[kept], boxes.sizes[kept] = _end_to_end(boxes.corners[both], boxes.sizes[both])
    else:
        boxes.corners[kept] = upright_corners(boxes.upright[kept])


def _join(boxes: Boxes, cut: np.ndarray, tiles: np.ndarray, links: list[tuple[int, int, bool]]) -> np.ndarray:
    """Grow boxes in place, and return for each the box that it went into, or itself."""
    leaders, seen_area = np.arange(len(cut)), shapely.area(shapely.polygons(boxes.corners)).clip(1e-6)
    seen_in = {index: {tiles[index]} for index in np.flatnonzero(cut).tolist()}
    for first, second, pieces in links:
        kept, dropped = both = [_leader(leaders, first), _leader(leaders, second)]
        # An object has one piece in a tile; a second is its neighbour's.
        if pieces and cut[kept] and cut[dropped] and not seen_in[kept] & seen_in[dropped]:
            if len(seen_in[kept] | seen_in[dropped]) > 2 and 2 * boxes.scores[both].min() < boxes.scores[both].max():
                continue  # Two tiles agree already, and a faint third would only stretch the box.
            seen_in[kept] |= seen_in[dropped]
            _grow(boxes, kept, dropped)
            # A cut end of a quay can look like a ship, so the tile that sees more has more say.
            boxes.scores[kept] = np.average(boxes.scores[both], weights=seen_area[both])
            seen_area[kept] += seen_area[dropped]
            leaders[dropped] = kept
        elif not pieces and both == [first, second]:
            boxes.scores[kept], leaders[dropped] = boxes.scores[both].max(), kept

    # A piece that found no partner is an echo if it lies within the object that it was linked to.
    for first, second, pieces in links:
        if pieces and leaders[second] == second and len(seen_in[second]) == 1:
            kept = _leader(leaders, first)
            if _holds(*shapely.polygons(boxes.corners[[kept, second]])):
                leaders[second] = kept
    return leaders


def merge_boxes(grid: Grid, results: Iterable[tuple[Window, Boxes | None]]) -> Boxes:
    """Take each tile's boxes in its own pixels, and return the scene's, best first.

    Only boxes of different tiles or classes are ever joined, so objects that the detector told apart stay apart.
    """
    owned = [(window, *_owned(grid, window, boxes)) for window, boxes in results if boxes is not None]
    boxes = Boxes.joined([part for _, part, _ in owned])
    cut = np.concatenate([np.zeros(0, bool), *(flags for _, _, flags in owned)])
    tiles = np.repeat(np.arange(len(owned)), [len(flags) for _, _, flags in owned])
    views = np.reshape([window.flatten() for window, _, _ in owned], (-1, 2, 2)).cumsum(1).reshape(-1, 4)

    leaders = _join(boxes, cut, tiles, _links(boxes, cut, views[tiles]))
    boxes = boxes.take(leaders == np.arange(len(leaders)))
    boxes = one_for_each_object(boxes, boxes.labels, _TWO_NAMES_IOU)
    return boxes.take(np.argsort(-boxes.scores, kind="stable"))
