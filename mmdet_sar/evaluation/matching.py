"""Which detections are right at one IoU, and the precision and recall that follow."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from faster_coco_eval.core import mask as coco_mask

from mmdet_sar.evaluation.coco_ap import ScoredImage, xywh


class Matches(NamedTuple):
    """Flags for the detections (``right``, ``wrong``; neither on an ignored box) and the truth (``missed``)."""

    right: np.ndarray
    wrong: np.ndarray
    missed: np.ndarray


def match(image: ScoredImage, iou_thr: float, score_thr: float) -> Matches:
    """Match as COCO does: in order of score, each detection takes the best free box of its class."""
    right, wrong, missed = np.zeros(len(image.scores), bool), image.scores >= score_thr, ~image.true_ignored
    order = np.argsort(-image.scores, kind="stable")[: wrong.sum()]
    if len(order) and len(missed):
        ious = coco_mask.iou(xywh(image.boxes[order]), xywh(image.true_boxes), image.true_ignored.astype(int).tolist())
        rank, truth = np.nonzero((ious >= iou_thr) & (image.labels[order, None] == image.true_labels))
        pairs = np.lexsort((-truth, -ious[rank, truth], image.true_ignored[truth], rank))
        for found, true in zip(order[rank[pairs]].tolist(), truth[pairs].tolist()):
            if wrong[found] and (missed[true] or image.true_ignored[true]):
                right[found], wrong[found], missed[true] = missed[true], False, False
    return Matches(right, wrong, missed)


class Curve(NamedTuple):
    """Precision and recall over all classes, at each score from the highest down."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @classmethod
    def of(cls, images: Sequence[ScoredImage], matches: Sequence[Matches]) -> Curve:
        counted = np.concatenate([each.right | each.wrong for each in matches])
        scores = np.concatenate([image.scores for image in images])[counted]
        order = np.argsort(-scores, kind="stable")
        hits = np.concatenate([each.right for each in matches])[counted][order].cumsum()
        objects = max(sum(int((~image.true_ignored).sum()) for image in images), 1)
        # A threshold cannot part equal scores.
        last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        return cls(scores[order][last], hits[last] / (last + 1), hits[last] / objects)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)

    def at(self, score_thr: float) -> tuple[float, float, float]:
        """Return precision, recall and F1 of the detections that score at least ``score_thr``."""
        index = int((self.scores >= score_thr).sum()) - 1
        if index < 0:
            return 0.0, 0.0, 0.0
        return float(self.precision[index]), float(self.recall[index]), float(self.f1[index])
