"""GFL with box voting (Gidaris and Komodakis 2015)."""

from __future__ import annotations

from typing import Any

import torch
from mmdet.models.dense_heads import GFLHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor, nn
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

    def predict(self, x: tuple[Tensor, ...], batch_data_samples: Any, rescale: bool = False) -> Any:
        """As ``GFLHead``, but regress only the cells that pass the score threshold, which at sea is nearly none."""
        if self.norm_cfg is not None or x[0].device.type != "cpu":
            return super().predict(x, batch_data_samples, rescale)
        logits = [self.gfl_cls(nn.Sequential(*self.cls_convs)(level)) for level in x]
        distances = [
            self._regress(level, scores.amax(1).sigmoid() > self.test_cfg.get("score_thr", 0), scale)
            for level, scores, scale in zip(x, logits, self.scales)
        ]
        metas = [sample.metainfo for sample in batch_data_samples]
        return self.predict_by_feat(logits, distances, batch_img_metas=metas, rescale=rescale)

    def _regress(self, x: Tensor, wanted: Tensor, scale: nn.Module) -> Tensor:
        layers = [*self.reg_convs, self.gfl_reg]
        steps, (image, row, column) = torch.arange(-len(layers), len(layers) + 1), wanted.nonzero().unbind(1)
        if len(image) * len(steps) ** 2 > wanted.numel():
            return scale(nn.Sequential(*layers)(x)).float()
        result = x.new_zeros(*wanted.shape, self.gfl_reg.out_channels)
        if len(image):
            rows, columns = (row[:, None] + steps)[:, :, None], (column[:, None] + steps)[:, None]
            near = rows.clamp(0, x.shape[2] - 1), columns.clamp(0, x.shape[3] - 1)
            # Outside the map each layer sees zeros.
            inside = ((near[0] == rows) & (near[1] == columns))[:, None]
            patches = x.permute(0, 2, 3, 1)[(image[:, None, None], *near)].permute(0, 3, 1, 2)
            for layer in layers:
                patches, inside = layer(patches * inside)[..., 1:-1, 1:-1], inside[..., 1:-1, 1:-1]
            result[image, row, column] = scale(patches).flatten(1)
        return result.permute(0, 3, 1, 2).float()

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
