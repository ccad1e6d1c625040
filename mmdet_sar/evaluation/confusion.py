"""Which classes are taken for which."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import torch
from mmdet.structures.bbox import bbox_overlaps

from mmdet_sar.evaluation.coco_ap import ScoredImage
from mmdet_sar.evaluation.matching import match


def confusion_matrix(images: Sequence[ScoredImage], classes: int, score_thr: float) -> np.ndarray:
    """Count true classes by row and found ones by column, at IoU 0.5. The last of each is the background."""
    counts = np.zeros((classes + 1, classes + 1), int)
    for image in images:
        right, wrong, missed = match(image, 0.5, score_thr)
        np.add.at(counts, (image.labels[right], image.labels[right]), 1)
        overlaps = bbox_overlaps(torch.from_numpy(image.boxes), torch.from_numpy(image.true_boxes)).numpy()
        for found in sorted(np.flatnonzero(wrong), key=lambda index: -image.scores[index]):
            free = np.append(overlaps[found] * missed, 0)
            true = free.argmax()
            if free[true] >= 0.5:
                missed[true] = False
            counts[image.true_labels[true] if free[true] >= 0.5 else classes, image.labels[found]] += 1
        np.add.at(counts, (image.true_labels[missed], classes), 1)
    return counts
