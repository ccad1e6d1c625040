"""Anchor matching for one fine map that serves objects of every size."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, MaxIoUAssigner
from mmdet.registry import TASK_UTILS
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor


def planar_overlaps(first: Any, second: Any, mode: str = "iou") -> Tensor:
    """mmdet's ``bbox_overlaps``, a coordinate at a time, which a CPU does several times as fast."""
    a, b = get_box_tensor(first).T.contiguous()[:, :, None], get_box_tensor(second).T.contiguous()
    across, down = (torch.minimum(a[i + 2], b[i + 2]).sub_(torch.maximum(a[i], b[i])).clamp_(min=0) for i in (0, 1))
    shared, (own, other) = across.mul_(down), ((x[2] - x[0]) * (x[3] - x[1]) for x in (a, b))
    return shared.div_((own.clone() if mode == "iof" else (own + other).sub_(shared)).clamp_(min=1e-6))


@TASK_UTILS.register_module()
class BalancedIoUAssigner(MaxIoUAssigner):
    """Keep about ``most`` of each object's anchors and ignore the rest, or one bus would outweigh a car park."""

    def __init__(self, *args: Any, most: int = 12, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.most, self.iou_calculator = most, planar_overlaps

    def assign_wrt_overlaps(self, overlaps: Tensor, gt_labels: Tensor) -> AssignResult:
        result = super().assign_wrt_overlaps(overlaps, gt_labels)
        matched = (result.gt_inds > 0).nonzero()[:, 0]
        owners = result.gt_inds[matched]
        spare = matched[torch.rand(len(owners), device=owners.device) * owners.bincount()[owners] > self.most]
        result.gt_inds[spare] = result.labels[spare] = -1
        return result
