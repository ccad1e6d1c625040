"""COCO average precision with no cap on detections."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Sequence

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from mmdet_sar_core.boxes.outlines import upright_corners
from mmdet_sar_core.boxes.overlap import iou_matrix


@dataclass
class ScoredImage:
    """Truth and detections of one image. Boxes are (N, 4) corners in its own pixels.

    Turned boxes are (N, 4, 2). A true one is NaN where the labels give no direction.
    """

    name: str
    true_boxes: np.ndarray
    true_labels: np.ndarray
    true_ignored: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    true_areas: np.ndarray | None = None
    true_corners: np.ndarray | None = None
    corners: np.ndarray | None = None


def xywh(boxes: np.ndarray) -> np.ndarray:
    boxes = boxes.astype(np.float64)
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)


def _index(images: Sequence[ScoredImage], classes: int, annotations: list[dict]) -> COCO:
    # Ids start at 1: COCO's evaluation takes a match to id 0 for a miss.
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    return COCO(
        {
            "images": [{"id": number} for number in range(1, len(images) + 1)],
            "categories": [{"id": number} for number in range(1, classes + 1)],
            "annotations": annotations,
        }
    )


class _TurnedEvaluation(COCOeval_faster):
    images: Sequence[ScoredImage]

    def computeIoU(self, imgId: int, catId: int) -> Any:
        image = self.images[imgId - 1]
        found, true = np.flatnonzero(image.labels == catId - 1), image.true_labels == catId - 1
        if not len(found) or not true.any():
            return []
        found = found[np.argsort(-image.scores[found], kind="stable")]
        assert image.corners is not None
        assert image.true_corners is not None
        return iou_matrix(image.corners[found], image.true_corners[true], image.true_ignored[true])


def _with_corners(image: ScoredImage) -> ScoredImage:
    """An object with no direction is ignored, and an upright detection is scored as it stands."""
    plain = upright_corners(image.true_boxes)
    true = np.full(plain.shape, np.nan) if image.true_corners is None else image.true_corners
    unknown = np.isnan(true).any((1, 2))
    return replace(
        image,
        true_corners=np.where(unknown[:, None, None], plain, true),
        true_ignored=image.true_ignored | unknown,
        corners=upright_corners(image.boxes) if image.corners is None else image.corners,
    )


def coco_precision(images: Sequence[ScoredImage], classes: int, turned: bool = False) -> np.ndarray:
    """Return precision by (IoU 0.50:0.95, 101 recalls, class, area: all, small, medium, large); -1 if no truth."""
    images = [_with_corners(image) for image in images] if turned else images
    truth, found = [], []
    for number, image in enumerate(images, 1):
        boxes = xywh(image.true_boxes)
        areas = boxes[:, 2] * boxes[:, 3] if image.true_areas is None else image.true_areas
        truth += [
            {"image_id": number, "category_id": label + 1, "bbox": box, "area": area, "iscrowd": int(ignored)}
            for box, label, area, ignored in zip(
                boxes.tolist(), image.true_labels.tolist(), areas.tolist(), image.true_ignored.tolist()
            )
        ]
        found += [
            {"image_id": number, "category_id": label + 1, "bbox": box, "area": box[2] * box[3], "score": score}
            for box, label, score in zip(xywh(image.boxes).tolist(), image.labels.tolist(), image.scores.tolist())
        ]
    kind = _TurnedEvaluation if turned else COCOeval_faster
    evaluation = kind(_index(images, classes, truth), _index(images, classes, found), "bbox")
    evaluation.images = images
    evaluation.params.maxDets = [max([1, *(len(image.scores) for image in images)])]
    evaluation.evaluate()
    evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"])[..., 0]
