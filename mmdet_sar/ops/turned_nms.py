"""Non-maximum suppression of turned boxes, in operators that ONNX has."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from mmdet_sar.ops import turned_boxes

_ROUNDS = 8
_INSIDE = 0.75


def _near_pairs(boxes: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
    """List each pair whose upright bounds meet, by a sweep down the images, since all pairs would fill the memory."""
    corners = turned_boxes.corners(boxes)
    low, high = corners.amin(1), corners.amax(1)
    apart = images.double() * 1e6
    order = (low[:, 1] + apart).argsort()
    low, high, apart = low[order], high[order], apart[order]
    # ONNX has no searchsorted, so tops and bottoms are sorted together to count the tops above each bottom.
    count = low.shape[0]
    events = torch.cat([low[:, 1] + apart, high[:, 1] + apart]).argsort()
    ahead = (events < count).long().cumsum(0)[events.argsort()][count:] - torch.arange(count, device=low.device) - 1
    most: Any = ahead.max().clamp(min=1)
    first, step = (torch.arange(most, device=low.device) < ahead[:, None]).nonzero().unbind(1)
    second = first + step + 1
    meet = ((low[first, 0] < high[second, 0]) & (low[second, 0] < high[first, 0])).nonzero()[:, 0]
    return order[first[meet]], order[second[meet]]


def turned_nms(boxes: Tensor, images: Tensor, iou_threshold: float) -> tuple[Tensor, ...]:
    """Take one or more (N, 6) boxes, best first, and drop those that overlap a better one.

    Returns which are kept; for each pair of neighbours the better box, the other and their IoU; and which boxes
    nearly hold or lie in a better one that is kept.
    """
    first, second = _near_pairs(boxes, images)
    # A pair of the first box with itself, since ONNX Runtime's products fail on empty input.
    better, worse = (torch.cat([first.new_zeros(1), pick(first, second)]) for pick in (torch.minimum, torch.maximum))
    areas, shared = boxes[:, 2] * boxes[:, 3], turned_boxes.shared_area(boxes[better], boxes[worse])
    iou = shared / (areas[better] + areas[worse] - shared) * (better != worse)
    nested = (shared > _INSIDE * torch.minimum(areas[better], areas[worse])) & (better != worse)
    rivals = (iou > iou_threshold).to(areas.dtype)
    # Each round settles one more link of a chain of rivals, as in Cluster-NMS (Zheng et al. 2021).
    kept = torch.ones_like(areas)
    for _ in range(_ROUNDS):
        kept = (torch.zeros_like(areas).scatter_add(0, worse, kept[better] * rivals) == 0).to(areas.dtype)
    doubtful = torch.zeros_like(areas).scatter_add(0, worse, kept[better] * nested.to(areas.dtype)) > 0
    return kept > 0, better, worse, iou, doubtful
