"""The deformable operators in terms of ONNX's GridSample and RoiAlign. Slower, and used only in export."""

from __future__ import annotations

from typing import Sequence

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    mask: Tensor | None,
) -> Tensor:
    outputs, group_channels, *kernel = map(int, weight.shape)
    channels, points = int(x.shape[1]), kernel[0] * kernel[1]
    deform_groups = int(offset.shape[1]) // (2 * points)
    size = offset.shape[2:]
    shifts = offset.reshape(-1, *kernel, 2, *size)
    positions = []
    for axis in (1, 0):
        steps = torch.arange(size[axis]) * stride[axis] - padding[axis]
        taps = torch.arange(kernel[axis]) * dilation[axis]
        regular = taps[:, None, None] + steps if axis else taps[:, None, None, None] + steps[:, None]
        positions.append((2 * (shifts[:, :, :, axis] + regular) + 1) / x.shape[2 + axis] - 1)
    grid = torch.stack(positions, -1).reshape(-1, points * size[0], size[1], 2)
    samples = F.grid_sample(x.reshape(-1, channels // deform_groups, *x.shape[2:]), grid, align_corners=False)
    if mask is not None:
        samples = samples * mask.reshape(-1, 1, points * size[0], size[1])
    columns = samples.reshape(-1, channels * points, *size)
    return F.conv2d(columns, weight.reshape(outputs, -1, 1, 1), bias, groups=channels // group_channels)


def roi_align(
    x: Tensor, rois: Tensor, size: Sequence[int], scale: float, sampling_ratio: int, aligned: bool, shift: Tensor | None
) -> Tensor:
    """With a ``shift``, each bin is pooled as a RoI of its own."""
    if shift is None:
        return torchvision.ops.roi_align(x, rois, tuple(size), scale, sampling_ratio, aligned)
    counts = torch.tensor([size[1], size[0]])
    cells = torch.cartesian_prod(torch.arange(size[0]), torch.arange(size[1])).flip(1).tolist()
    extent = rois[:, None, 3:] - rois[:, None, 1:3]
    start = rois[:, None, 1:3] + extent * (torch.tensor(cells) / counts + shift.flatten(2).transpose(1, 2))
    bins = torch.cat([rois[:, None, :1].expand(-1, len(cells), 1), start, start + extent / counts], 2)
    pooled = torchvision.ops.roi_align(x, bins.reshape(-1, 5), 1, scale, sampling_ratio, aligned)
    return pooled.reshape(-1, *size, int(x.shape[1])).permute(0, 3, 1, 2)
