"""Detectors as one traceable function from an image to boxes. mmdet's own loops over images and cannot be traced."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from mmdet.models.dense_heads import ATSSHead, FCOSHead, GFLHead, RepPointsHead, RetinaHead, RTMDetHead, RTMDetSepBNHead
from mmdet.models.roi_heads import StandardRoIHead
from torch import Tensor, nn

from mmdet_sar.models import DenseRPNHead, OrientedSARHead, VotingGFLHead
from mmdet_sar_core.errors import InputError

_HEADS = (
    OrientedSARHead,
    VotingGFLHead,
    GFLHead,
    FCOSHead,
    RepPointsHead,
    RetinaHead,
    ATSSHead,
    RTMDetSepBNHead,
    RTMDetHead,
)
_DECODING = ("forward", "forward_single", "predict", "predict_by_feat", "_predict_by_feat_single", "_bbox_post_process")


def _is_decoded(head: Any) -> bool:
    """A subclass that changes only how it learns still is. One that predicts in its own way is not."""
    return any(
        isinstance(head, known)
        and all(getattr(type(head), name, None) is getattr(known, name, None) for name in _DECODING)
        for known in _HEADS
    )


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
    """Map (N, C, H, W) images in 0..255 to ``outputs``. ``peak`` is each image's highest first-stage score."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, head = model, getattr(model, "bbox_head", None)
        self.two_stage = (
            isinstance(getattr(model, "rpn_head", None), DenseRPNHead) and type(model.roi_head) is StandardRoIHead
        )
        self.oriented = isinstance(head, OrientedSARHead)
        self.outputs = (
            "boxes",
            "scores",
            "labels",
            "image_index",
            "peak",
            *(("corners", "sizes") if self.oriented else ()),
        )
        if not self.two_stage and not _is_decoded(head):
            raise InputError(
                f"a {type(model).__name__}{f' with {type(head).__name__}' if head else ''} is not exported; "
                "OrientedSARHead, GFL, FCOS, RepPoints, RetinaNet, ATSS, RTMDet and DF-RCNN are"
            )

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        settings = self.model.data_preprocessor
        x = image.flip(1) if settings._channel_conversion else image
        x = (x - settings.mean) / settings.std if settings._enable_normalize else x
        divisor = settings.pad_size_divisor
        right, bottom = ((divisor - x.shape[axis] % divisor) % divisor for axis in (3, 2))
        features = self.model.extract_feat(F.pad(x, (0, right, 0, bottom), value=float(settings.pad_value)))
        if self.oriented:
            return self._oriented(features, image)
        return (self._two_stages if self.two_stage else self._one_stage)(features, image)

    def _oriented(self, features: tuple[Tensor, ...], image: Tensor) -> tuple[Tensor, ...]:
        found = self.model.bbox_head.detect(features)
        boxes = _clipped(found.upright, image)
        kept = _has_area(boxes).nonzero()[:, 0]
        rows = [each[kept] for each in (boxes, found.scores, found.labels, found.images, found.corners, found.sizes)]
        return (*rows[:4], found.peaks, *rows[4:])

    def _decoded(self, level: int, regression: Tensor) -> Tensor:
        """Return a level's (N, cells · anchors, 4) boxes."""
        head, outwards = self.model.bbox_head, torch.tensor([-1.0, -1, 1, 1])
        stride = head.prior_generator.strides[level][0]
        corners = _cell_corners(regression, stride)
        if isinstance(head, GFLHead):
            shares = _by_cell(regression, 4 * (head.reg_max + 1)).reshape(regression.shape[0], -1, 4, head.reg_max + 1)
            return corners + outwards * stride * (shares.softmax(3) @ head.integral.project)
        if isinstance(head, RepPointsHead):
            return corners + stride * _by_cell(regression, 4)
        if isinstance(head, (FCOSHead, RTMDetHead)):
            return corners + stride * head.prior_generator.offset + outwards * _by_cell(regression, 4)
        anchors = (corners[:, None] + head.prior_generator.base_anchors[level]).reshape(1, -1, 4)
        deltas = _by_cell(regression, 4)
        return head.bbox_coder.decode(anchors.expand_as(deltas).reshape(-1, 4), deltas.reshape(-1, 4)).reshape_as(
            deltas
        )

    def _one_stage(self, features: tuple[Tensor, ...], image: Tensor) -> tuple[Tensor, ...]:
        head, cfg = self.model.bbox_head, self.model.bbox_head.test_cfg
        classes, levels = head.cls_out_channels, []
        for level, (logits, regression, *centredness) in enumerate(zip(*head(features))):
            boxes, scores = self._decoded(level, regression), _by_cell(logits, classes).sigmoid()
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
