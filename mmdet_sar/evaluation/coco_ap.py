"""COCO average precision with no cap on detections."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster


@dataclass
class ScoredImage:
    """Truth and detections of one image. Boxes are (N, 4) corners in its own pixels."""

    name: str
    true_boxes: np.ndarray
    true_labels: np.ndarray
    true_ignored: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    true_areas: np.ndarray | None = None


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


def coco_precision(images: Sequence[ScoredImage], classes: int) -> np.ndarray:
    """Return precision by (IoU 0.50:0.95, 101 recalls, class, area: all, small, medium, large); -1 if no truth."""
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
    evaluation = COCOeval_faster(_index(images, classes, truth), _index(images, classes, found), "bbox")
    evaluation.params.maxDets = [max([1, *(len(image.scores) for image in images)])]
    evaluation.evaluate()
    evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"])[..., 0]
