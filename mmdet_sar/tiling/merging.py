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


def _meeting_pairs(boxes: Boxes, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs of one class and different tiles that meet, and the area that each pair shares."""
    shapes = shapely.box(*boxes.corners.T)
    first, second = shapely.STRtree(shapes).query(shapes)
    wanted = (tiles[first] != tiles[second]) & (boxes.labels[first] == boxes.labels[second])
    one, other = boxes.corners[first[wanted]], boxes.corners[second[wanted]]
    shared = np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])
    return first[wanted], second[wanted], shared.prod(1)


def merge_boxes(grid: Grid, results: Iterable[tuple[Window, Boxes | None]]) -> Boxes:
    """Take each tile's boxes in its own pixels, and return the scene's, best first.

    Only boxes of different tiles are ever joined, so objects that the detector told apart stay apart.
    """
    owned = [_owned(grid, window, boxes) for window, boxes in results if boxes is not None]
    boxes = Boxes.joined([part for part, _ in owned])
    cut = np.concatenate([np.zeros(0, bool), *(flags for _, flags in owned)])
    tiles = np.repeat(np.arange(len(owned)), [len(flags) for _, flags in owned])
    first, second, shared = _meeting_pairs(boxes, tiles)
    area = boxes.sides.prod(1).clip(1e-9)
    iou = shared / (area[first] + area[second] - shared)

    # A pair says that the first box stands for the second.
    copy = ~cut[first] & ~cut[second] & (iou > _SAME_IOU) & (boxes.scores[first] >= boxes.scores[second])
    part = (
        ~cut[first] & cut[second] & (shared > _INSIDE * area[second]) & (boxes.scores[first] > boxes.scores[second] / 2)
    )
    piece = cut[first] & cut[second] & (iou > _PIECES_IOU) & (boxes.scores[first] >= boxes.scores[second])
    piece &= (boxes.scores[second] > boxes.scores[first] / 3) | (iou > _SAME_IOU)
    leader = np.arange(len(cut))
    seen_in: dict[int, set] = {}
    pairs = np.flatnonzero(copy | part | piece)
    for pair in pairs[np.lexsort((-iou[pairs], -boxes.scores[first[pairs]], piece[pairs]))].tolist():
        kept, dropped = _find(leader, first[pair]), _find(leader, second[pair])
        if kept == dropped or (not piece[pair] and (kept, dropped) != (first[pair], second[pair])):
            continue
        if piece[pair]:
            # One object is one piece of a tile; a second piece is its neighbour.
            ours, theirs = (seen_in.setdefault(each, {tiles[each]}) for each in (kept, dropped))
            if ours & theirs or not (cut[kept] and cut[dropped]):
                continue
            ours |= theirs
            both = boxes.corners[[kept, dropped]]
            boxes.corners[kept] = np.concatenate([both[:, :2].min(0), both[:, 2:].max(0)])
        boxes.scores[kept] = boxes.scores[[kept, dropped]].max()
        leader[dropped] = kept
    boxes = boxes.take(leader == np.arange(len(leader)))
    return boxes.take(np.argsort(-boxes.scores, kind="stable"))


def _find(leader: np.ndarray, index: int) -> int:
    while leader[index] != index:
        index = leader[index]
    return index
