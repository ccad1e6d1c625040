"""GFL whose positive cells are chosen by its own predictions, as RTMDet's are (Lyu et al. 2022)."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from mmdet.models.task_modules import AssignResult, DynamicSoftLabelAssigner
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from mmdet_sar.models.heads.voting_gfl import VotingGFLHead


def _cells(levels: Sequence[Tensor]) -> Tensor:
    """Join (N, C, H, W) levels into (N, cells, C)."""
    return torch.cat([level.detach().flatten(2) for level in levels], 2).transpose(1, 2)


class _ByPrediction(DynamicSoftLabelAssigner):
    """Takes ATSS's arguments, which have no place for predictions, so those travel with the truth."""

    def assign(self, *, gt_instances: InstanceData, **unused: Any) -> AssignResult:
        return super().assign(gt_instances.predicted, gt_instances)


@MODELS.register_module()
class DynamicGFLHead(VotingGFLHead):
    """It has ``VotingGFLHead``'s weights and predictions, and uses neither the config's assigner nor ignored boxes.

    ATSS chooses by overlap with square anchors, which serves long thin boxes badly, and their close neighbours.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.assigner = _ByPrediction()

    def get_anchors(self, *args: Any, **kwargs: Any) -> tuple[list, list]:
        """Count padding too, so that anchors and predictions correspond."""
        anchors, valid = super().get_anchors(*args, **kwargs)
        return anchors, [[torch.ones_like(level) for level in image] for image in valid]

    def loss_by_feat(self, logits: list[Tensor], bins: list[Tensor], truths: list[InstanceData], *args: Any) -> dict:
        anchors = self.prior_generator.grid_priors([level.shape[2:] for level in logits], device=logits[0].device)
        centres = self.anchor_center(torch.cat(anchors))
        strides = torch.cat(
            [
                level.new_tensor(stride).expand(len(level), 2)
                for level, stride in zip(anchors, self.prior_generator.strides)
            ]
        )
        for truth, scores, distances in zip(truths, _cells(logits), _cells(bins)):
            boxes = self.bbox_coder.decode(centres, self.integral(distances.float()) * strides[:, :1])
            predicted = InstanceData(scores=scores.float(), bboxes=boxes, priors=torch.cat([centres, strides], 1))
            truth.set_metainfo({"predicted": predicted})
        return super().loss_by_feat(logits, bins, truths, *args)
