"""GFL with box voting (Gidaris and Komodakis 2015)."""

from __future__ import annotations

from typing import Any

from mmdet.models.dense_heads import GFLHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import box_iou

_BOXES_AT_ONCE = 256


@MODELS.register_module()
class VotingGFLHead(GFLHead):
    """Replace each box that NMS keeps by the score-weighted mean of those that overlap it by ``vote_iou``.

    It trains as ``GFLHead`` does and has the same weights.
    """

    def __init__(self, *args: Any, vote_iou: float = 0.6, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.vote_iou = vote_iou

    def _bbox_post_process(
        self,
        results: InstanceData,
        cfg: Any,
        rescale: bool = False,
        with_nms: bool = True,
        img_meta: dict | None = None,
    ) -> InstanceData:
        voters = super()._bbox_post_process(results, cfg, rescale, False, img_meta)
        if not with_nms or not len(voters):
            return voters
        kept = super()._bbox_post_process(voters, cfg, False, True, img_meta)
        for boxes, labels in zip(kept.bboxes.split(_BOXES_AT_ONCE), kept.labels.split(_BOXES_AT_ONCE)):
            boxes.copy_(self.vote(boxes, labels, voters.bboxes, voters.labels, voters.scores))
        return kept

    def vote(self, boxes: Tensor, groups: Tensor, voters: Tensor, voter_groups: Tensor, scores: Tensor) -> Tensor:
        agree = (box_iou(boxes, voters) > self.vote_iou) & (groups[:, None] == voter_groups)
        weights = (agree * scores.square()).to(boxes.dtype)
        total = weights.sum(1, keepdim=True)
        return (weights @ voters).div(total).where(total > 0, boxes)
