"""Operators with mmcv's arguments, computed by ``ops`` and torchvision."""

from __future__ import annotations

from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.nn.modules.utils import _pair

from mmdet_sar import ops
from mmdet_sar.ops.deform_conv import output_size


class MissingKernelError(NotImplementedError):
    """An mmcv operator was called that is neither compiled nor supplied."""

    def __init__(self, operator: str) -> None:
        super().__init__(
            f"mmcv's operator {operator} needs compiled kernels, which this mmcv lacks and mmdet-sar does not supply. "
            "mmcv 2.1 does not build on current torch, so make a second environment with it ready built. Fix: "
            "micromamba create -n mmdet -c conda-forge python=3.10 mmdet=3.3.0 'mmcv=2.1.0=cpu*' torchvision "
            "'numpy<2' 'setuptools<80' pip, and install mmdet-sar there with no extra"
        )


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    grown = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(grown, scores.float(), iou_threshold)


def soft_nms(
    boxes: Tensor,
    scores: Tensor,
    dets: Tensor,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: int,
    offset: int,
) -> Tensor:
    """Fill ``dets`` with boxes and their lowered scores, and return their indices. Methods: naive, linear, Gaussian."""
    grown, kept = (boxes + boxes.new_tensor([0, 0, offset, offset])).detach(), []
    left, scores = torch.arange(len(boxes)), scores.detach().clone()
    while len(left):
        best = left[scores[left].argmax()]
        kept.append(int(best))
        left = left[left != best]
        iou = torchvision.ops.box_iou(grown[best, None], grown[left])[0]
        scores[left] *= (
            torch.exp(-iou * iou / sigma) if method == 2 else torch.where(iou < iou_threshold, 1, (1 - iou) * method)
        )
        left = left[scores[left] >= min_score]
    order = torch.tensor(kept, dtype=torch.long)
    dets[: len(order)] = torch.column_stack([boxes, scores])[order]
    return order


def deformable_attention(
    value: Tensor, shapes: Tensor, starts: Tensor, places: Tensor, weights: Tensor, step: Any
) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(value, shapes, places, weights)


def deform_conv2d(
    x: Tensor, offset: Tensor, weight: Tensor, stride: Any = 1, padding: Any = 0, dilation: Any = 1, *implied: Any
) -> Tensor:
    return ops.deform_conv2d(x, offset, weight, None, stride, padding, dilation)


def modulated_deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    *implied: Any,
) -> Tensor:
    size = output_size(x, weight, stride, padding, dilation)
    if offset.shape[2] * offset.shape[3] > size[0] * size[1]:
        # mmcv reads each image's first values as if the map had the output's size, and DyHead relies on it.
        offset, mask = (
            each.flatten(1)[:, : each.shape[1] * size[0] * size[1]].reshape(*each.shape[:2], *size)
            for each in (offset, mask)
        )
    return ops.deform_conv2d(x, offset, weight, bias, stride, padding, dilation, mask)


def roi_align(
    x: Tensor,
    rois: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = "avg",
    aligned: bool = True,
) -> Tensor:
    if pool_mode != "avg":
        raise MissingKernelError(f"roi_align with pool_mode={pool_mode!r}")
    return ops.roi_align(x, rois, output_size, spatial_scale, sampling_ratio, aligned)


def deform_roi_pool(*args: Any) -> Tensor:
    # mmcv's pack takes a flat view of the result.
    return ops.deform_roi_pool(*args).contiguous()


def roi_pool(x: Tensor, rois: Tensor, output_size: Any, spatial_scale: float = 1.0) -> Tensor:
    """torchvision rounds a RoI and mmcv only its bins, so each of mmcv's bins is pooled as a RoI of its own."""
    rows, columns = _pair(output_size)
    sides = []
    for axis, count, size in ((1, columns, x.shape[3]), (2, rows, x.shape[2])):
        start, end = rois[:, axis, None] * spatial_scale, (rois[:, axis + 2, None] + 1) * spatial_scale
        edges = start + (end - start) / count * torch.arange(count + 1, device=x.device)
        first, stop = edges[:, :-1].floor().clamp(0, size), edges[:, 1:].ceil().clamp(0, size)
        sides.append((first, torch.where(end > start, stop, first) - 1))
    (left, right), (top, bottom) = sides
    parts = (rois[:, :1, None], left[:, None], top[:, :, None], right[:, None], bottom[:, :, None])
    bins = torch.stack(torch.broadcast_tensors(*parts), -1).view(-1, 5)
    filled = (bins[:, 3:] >= bins[:, 1:3]).all(1, keepdim=True)
    pooled = torchvision.ops.roi_pool(x, bins.to(x.dtype), 1).flatten(1) * filled
    return pooled.view(-1, rows, columns, x.shape[1]).permute(0, 3, 1, 2).contiguous()


def sigmoid_focal_loss(
    logits: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    one_hot = target[:, None] == torch.arange(logits.shape[1], device=logits.device)
    loss = torchvision.ops.sigmoid_focal_loss(logits, one_hot.to(logits.dtype), alpha, gamma)
    if weight is not None:
        loss = loss * weight[target, None]
    return loss if reduction == "none" else loss.sum() / (len(logits) if reduction == "mean" else 1)
