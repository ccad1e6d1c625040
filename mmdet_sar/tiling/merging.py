"""Join the boxes of overlapping tiles: one whole box for each object, in time linear in their number."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

import numpy as np
import shapely
from rasterio.windows import Window

from mmdet_sar.tiling.windows import Grid

_SAME_IOU, _INSIDE, _PIECES_IOU = 0.5, 0.7, 0.15


class Boxes(NamedTuple):
    """(N, 4) corners, (N,) scores and (N,) class numbers."""

    corners: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> Boxes:
        return Boxes(*(values[chosen] for values in self))

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        none = cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))
        return cls(*map(np.concatenate, zip(none, *parts)))

    @property
    def centres(self) -> np.ndarray:
        return (self.corners[:, :2] + self.corners[:, 2:]) / 2

    @property
    def sides(self) -> np.ndarray:
        return self.corners[:, 2:] - self.corners[:, :2]


def _owned(grid: Grid, window: Window, boxes: Boxes) -> tuple[Boxes, np.ndarray]:
    """Keep the boxes that this tile sees best, in the scene's pixels, and tell which of them its edge cuts.

    A tile owns its half of each overlap, and a little more, since two views differ on where a centre is.
    """
    size, inner = np.array([window.width, window.height]), grid.inner_edges(window)
    slack = np.tile(3 + 0.1 * boxes.sides, 2)
    depth = np.hstack([boxes.centres, size - boxes.centres])
    mine = (~inner | (depth + slack >= grid.overlap / 2)).all(1)
    gaps = np.hstack([boxes.corners[:, :2], size - boxes.corners[:, 2:]])
    cut = (inner & (gaps < slack / 2)).any(1)
    return boxes._replace(corners=boxes.corners + [window.col_off, window.row_off] * 2).take(mine), cut[mine]


def _common(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.hstack([np.maximum(one[:, :2], other[:, :2]), np.minimum(one[:, 2:], other[:, 2:])])


def _area(corners: np.ndarray) -> np.ndarray:
    return (corners[:, 2:] - corners[:, :2]).clip(1e-6).prod(1)


def _iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    shared = _area(_common(one, other))
    return shared / (_area(one) + _area(other) - shared)


def _holds(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return _area(_common(outer, inner)) > _INSIDE * _area(inner)


def _links(boxes: Boxes, cut: np.ndarray, views: np.ndarray) -> list[tuple[int, int, bool]]:
    """List pairs of one object, surest first: the box to keep, the box to drop, and whether both are pieces of it."""
    shapes = shapely.box(*boxes.corners.T)
    first, second = shapely.STRtree(shapes).query(shapes)
    wanted = (views[first] != views[second]).any(1) & (boxes.labels[first] == boxes.labels[second])
    first, second = first[wanted], second[wanted]
    one, other, lead = boxes.corners[first], boxes.corners[second], boxes.scores[first] - boxes.scores[second]
    # Pieces are compared only where both of their tiles look.
    zone = _common(views[first], views[second])
    agreement = np.where(cut[second], _iou(_common(one, zone), _common(other, zone)), _iou(one, other))

    copy = ~cut[first] & ~cut[second] & (agreement > _SAME_IOU) & (lead >= 0)
    part = ~cut[first] & cut[second] & _holds(one, other) & (lead > -boxes.scores[first])
    piece = cut[first] & cut[second] & (agreement > _PIECES_IOU) & (lead >= 0)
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


def _join(boxes: Boxes, cut: np.ndarray, tiles: np.ndarray, links: list[tuple[int, int, bool]]) -> np.ndarray:
    """Grow boxes in place, and return for each the box that it went into, or itself."""
    leaders, seen_area = np.arange(len(cut)), _area(boxes.corners)
    seen_in = {index: {tiles[index]} for index in np.flatnonzero(cut).tolist()}
    for first, second, pieces in links:
        kept, dropped = both = [_leader(leaders, first), _leader(leaders, second)]
        # An object has one piece in a tile; a second is its neighbour's.
        if pieces and cut[kept] and cut[dropped] and not seen_in[kept] & seen_in[dropped]:
            if len(seen_in[kept] | seen_in[dropped]) > 2 and 2 * boxes.scores[both].min() < boxes.scores[both].max():
                continue  # Two tiles agree already, and a faint third would only stretch the box.
            seen_in[kept] |= seen_in[dropped]
            boxes.corners[kept] = np.concatenate([boxes.corners[both, :2].min(0), boxes.corners[both, 2:].max(0)])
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
            if _holds(boxes.corners[[kept]], boxes.corners[[second]]).item():
                leaders[second] = kept
    return leaders


def merge_boxes(grid: Grid, results: Iterable[tuple[Window, Boxes | None]]) -> Boxes:
    """Take each tile's boxes in its own pixels, and return the scene's, best first.

    Only boxes of different tiles are ever joined, so objects that the detector told apart stay apart.
    """
    owned = [(window, *_owned(grid, window, boxes)) for window, boxes in results if boxes is not None]
    boxes = Boxes.joined([part for _, part, _ in owned])
    cut = np.concatenate([np.zeros(0, bool), *(flags for _, _, flags in owned)])
    tiles = np.repeat(np.arange(len(owned)), [len(flags) for _, _, flags in owned])
    views = np.reshape([window.flatten() for window, _, _ in owned], (-1, 2, 2)).cumsum(1).reshape(-1, 4)

    leaders = _join(boxes, cut, tiles, _links(boxes, cut, views[tiles]))
    boxes = boxes.take(leaders == np.arange(len(leaders)))
    return boxes.take(np.argsort(-boxes.scores, kind="stable"))
