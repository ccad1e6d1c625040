"""Detectors as one traceable function from an image to boxes. mmdet's own loops over images and cannot be traced."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from mmdet.models.dense_heads import FCOSHead, GFLHead, RepPointsHead
from torch import Tensor, nn

from mmdet_sar.errors import InputError
from mmdet_sar.models import DenseRPNHead, VotingGFLHead


def _by_cell(values: Tensor, width: int) -> Tensor:
    """(N, A · width, H, W) to (N, H · W · A, width)."""
    return values.permute(0, 2, 3, 1).reshape(values.shape[0], -1, width)


def _cell_corners(like: Tensor, stride: int) -> Tensor:
    """Return (H · W, 4): each cell's x, y, x, y in pixels."""
    y, x = torch.meshgrid(torch.arange(like.shape[2]), torch.arange(like.shape[3]), indexing="ij")
    return torch.stack([x, y, x, y], -1).reshape(-1, 4).float() * stride


def _clipped(boxes: Tensor, image: Tensor) -> Tensor:
    limits = torch.stack([torch.as_tensor(image.shape[axis]) for axis in (3, 2, 3, 2)]).float()
    return torch.minimum(boxes.clamp(min=0), limits)


def _nms(boxes: Tensor, scores: Tensor, groups: Tensor, image: Tensor, cfg: Any) -> Tensor:
    """Suppress within each group, by moving the groups apart."""
    apart = groups[:, None].float() * (image.shape[2] + image.shape[3])
    return torchvision.ops.nms(boxes + apart, scores, cfg.nms.iou_threshold)


def _has_area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] > boxes[..., 0]) & (boxes[..., 3] > boxes[..., 1])


class DetectorGraph(nn.Module):
    """Map (N, C, H, W) images in 0..255 to ``OUTPUTS``. ``peak`` is each image's highest first-stage score."""

    OUTPUTS = ("boxes", "scores", "labels", "image_index", "peak")

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.two_stage = isinstance(getattr(model, "rpn_head", None), DenseRPNHead)
        if not self.two_stage and not isinstance(getattr(model, "bbox_head", None), (GFLHead, FCOSHead, RepPointsHead)):
            raise InputError(
                f"a {type(model).__name__} with this head is not exported; GFL, FCOS, RepPoints and DF-RCNN are"
            )

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        settings = self.model.data_preprocessor
        x = image.flip(1) if settings._channel_conversion else image
        x = (x - settings.mean) / settings.std if settings._enable_normalize else x
        divisor = settings.pad_size_divisor
        right, bottom = ((divisor - x.shape[axis] % divisor) % divisor for axis in (3, 2))
        features = self.model.extract_feat(F.pad(x, (0, right, 0, bottom), value=float(settings.pad_value)))
        return (self._two_stages if self.two_stage else self._one_stage)(features, image)

    def _one_stage(self, features: tuple[Tensor, ...], image: Tensor) -> tuple[Tensor, ...]:
        head, cfg = self.model.bbox_head, self.model.bbox_head.test_cfg
        outwards, classes, levels = torch.tensor([-1.0, -1, 1, 1]), head.cls_out_channels, []
        for (stride, _), logits, regression, *centredness in zip(head.prior_generator.strides, *head(features)):
            corners, scores = _cell_corners(logits, stride), _by_cell(logits, classes).sigmoid()
            if isinstance(head, GFLHead):
                shares = _by_cell(regression, 4 * (head.reg_max + 1)).reshape(logits.shape[0], -1, 4, head.reg_max + 1)
                boxes = corners + outwards * stride * (shares.softmax(3) @ head.integral.project)
            elif isinstance(head, FCOSHead):
                boxes = corners + stride / 2 + outwards * _by_cell(regression, 4)
            else:
                boxes = corners + stride * _by_cell(regression, 4)
            levels.append((boxes, scores, scores * _by_cell(centredness[0], 1).sigmoid() if centredness else scores))
        boxes, class_scores, scores = (torch.cat(parts, 1) for parts in zip(*levels))
        boxes = _clipped(boxes, image)
        index, cell, labels = ((class_scores > cfg.score_thr) & _has_area(boxes)[..., None]).nonzero().unbind(1)
        boxes, scores, groups = boxes[index, cell], scores[index, cell, labels], index * classes + labels
        kept = _nms(boxes, scores, groups, image, cfg)
        final = boxes[kept]
        if isinstance(head, VotingGFLHead):
            final = head.vote(final, groups[kept], boxes, groups, scores)
        return final, scores[kept], labels[kept], index[kept], class_scores.amax((1, 2))

    def _two_stages(self, features: tuple[Tensor, ...], image: Tensor) -> tuple[Tensor, ...]:
        rpn, second, cfg = self.model.rpn_head, self.model.roi_head, self.model.test_cfg
        (logits,), (deltas,) = rpn(features)
        anchors = (
            _cell_corners(logits, rpn.prior_generator.strides[0][0])[:, None] + rpn.prior_generator.base_anchors[0]
        )
        objectness, least = _by_cell(logits, 1)[..., 0].sigmoid(), cfg.rpn.get("score_thr", 0)
        # The best proposal always goes on, because the second stage cannot take none.
        index, cell = (objectness >= objectness.max().clamp(max=least)).nonzero().unbind(1)
        boxes = _clipped(rpn.bbox_coder.decode(anchors.reshape(-1, 4)[cell], _by_cell(deltas, 4)[index, cell]), image)
        kept = _nms(boxes, objectness[index, cell], index, image, cfg.rpn)
        index, cell, proposals = index[kept], cell[kept], boxes[kept]
        wanted = (objectness[index, cell] >= least) & _has_area(proposals)

        pooled = second.bbox_roi_extractor.roi_layers[0](features[0], torch.cat([index[:, None].float(), proposals], 1))
        logits, deltas = second.bbox_head(pooled)
        classes = second.bbox_head.num_classes
        boxes = _clipped(
            second.bbox_head.bbox_coder.decode(proposals, deltas).reshape(-1, int(deltas.shape[1]) // 4, 4), image
        )
        scores = logits.softmax(1)[:, :classes]
        roi, labels = ((scores > cfg.rcnn.score_thr) & wanted[:, None]).nonzero().unbind(1)
        boxes, scores, index = boxes.expand(-1, classes, 4)[roi, labels], scores[roi, labels], index[roi]
        kept = _nms(boxes, scores, index * classes + labels, image, cfg.rcnn)
        return boxes[kept], scores[kept], labels[kept], index[kept], objectness.amax(1)
