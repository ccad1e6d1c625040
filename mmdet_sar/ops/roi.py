"""RoIAlign (He et al. 2017) and deformable RoI pooling, which is RoIAlign with shifted bins."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor
from torch.nn.modules.utils import _pair

from mmdet_sar.ops import portable
from mmdet_sar.ops.sampling import Tap, at_least_float32, in_layout_of, linear_taps, pixel_table, weighted_gather


def _bin_taps(start: Tensor, length: Tensor, samples: int, size: int) -> Tap:
    """Return the pixels and weights, (..., taps), that average ``samples`` points along one side of each bin."""
    count = max(samples, 1)
    steps = (torch.arange(count, dtype=start.dtype, device=start.device) + 0.5) / count
    position = start[..., None] + steps * length[:, None, None, None]
    # Up to a pixel outside the map a sample takes the edge's value; further out, or in an empty RoI, zero.
    share = ((position >= -1) & (position <= size) & (samples > 0)).to(start.dtype) / count
    taps = linear_taps(position.clamp(0, size - 1), size)
    index = torch.cat([tap.pixel for tap in taps], -1)
    weight = torch.cat([tap.weight * share for tap in taps], -1)

    # Neighbouring samples share pixels, which then need reading only once. A GPU would stop to count them.
    if index.device.type != "cpu":
        return Tap(index, weight)
    first = index.amin(-1, keepdim=True)
    span = int((index - first).max()) + 1
    if span >= index.shape[-1]:
        return Tap(index, weight)
    merged = weight.new_zeros(*index.shape[:-1], span).scatter_add(-1, index - first, weight)
    return Tap((first + torch.arange(span, device=first.device)).clamp(max=size - 1), merged)


def _gather_adaptively(table: Tensor, bins: Tensor, taps: Callable[..., tuple[Tensor, Tensor]], count: int) -> Tensor:
    """Pool RoIs of ``count`` bins with a sample for each pixel. Only this way has to ask a GPU for the RoIs' sizes."""
    samples = bins.nan_to_num(0, 0, 0).ceil().clamp(min=0).long()
    # RoIs with as many samples are laid out together; one gather then serves all of them.
    kinds = (samples[:, 0] << 32 | samples[:, 1]).cpu()
    runs: dict[int, tuple[Tensor, Tensor]] = {}
    for kind in kinds.unique().tolist():
        chosen = (kinds == kind).nonzero()[:, 0]
        index, weight = taps(chosen.to(table.device), kind >> 32, kind & (2**32 - 1))
        runs.update(zip(chosen.tolist(), zip(index.unbind(), weight.unbind())))
    # Back in the RoIs' order before the gather: the taps are far smaller than its result.
    indices, weights = zip(*(runs[roi] for roi in range(len(bins))))
    length = torch.tensor([len(index) // count for index in indices]).repeat_interleave(count).to(table.device)
    return weighted_gather(table, torch.cat(indices), torch.cat(weights), length.cumsum(0) - length)


def roi_align(
    x: Tensor,
    rois: Tensor,
    output_size: int | tuple[int, int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    shift: Tensor | None = None,
) -> Tensor:
    """Average (N, C, H, W) over the bins of (R, 5) RoIs, each an image number and x1, y1, x2, y2.

    With ``aligned``, pixel i covers [i, i + 1) of the RoI's coordinates. A ``sampling_ratio`` of 0 takes
    a sample for each pixel of a bin's side. ``shift``, (R, 2, rows, columns) with x before y, moves each bin
    by that share of its RoI's size.
    """
    rows, columns = _pair(output_size)
    if torch.jit.is_tracing():
        return portable.roi_align(x, rois, (rows, columns), spatial_scale, sampling_ratio, aligned, shift)
    _, channels, height, width = x.shape
    if not len(rois):
        # Still part of the graph, so that DDP sees no unused parameter.
        return x.new_zeros(0, channels, rows, columns) + x[..., :0].sum() + (0 if shift is None else shift.sum())

    table = pixel_table(at_least_float32(x))
    corners = rois[:, 1:].detach().to(table.dtype) * spatial_scale - (0.5 if aligned else 0)
    extent = corners[:, 2:] - corners[:, :2]
    extent = extent if aligned else extent.clamp(min=1)
    bins = extent / extent.new_tensor([columns, rows])
    left = corners[:, 0, None, None] + bins[:, 0, None, None] * torch.arange(columns, device=x.device)
    top = corners[:, 1, None, None] + bins[:, 1, None, None] * torch.arange(rows, device=x.device)[:, None]
    if shift is not None:
        moved = shift * extent[:, :, None, None]
        left, top = left + moved[:, 0], top + moved[:, 1]

    def taps(chosen: Tensor | slice, across_count: int, down_count: int) -> tuple[Tensor, Tensor]:
        across = _bin_taps(left[chosen], bins[chosen, 0], across_count, width)
        down = _bin_taps(top[chosen], bins[chosen, 1], down_count, height)
        row_start = (rois[chosen, 0].long()[:, None, None, None] * height + down.pixel) * width
        index = (row_start[..., None] + across.pixel[..., None, :]).flatten(1)
        return index, (down.weight[..., None] * across.weight[..., None, :]).flatten(1)

    if sampling_ratio > 0:
        index, weight = (each.view(len(rois) * rows * columns, -1) for each in taps(slice(None), *[sampling_ratio] * 2))
        pooled = weighted_gather(table, index, weight)
    else:
        pooled = _gather_adaptively(table, bins, taps, rows * columns)
    pooled = pooled.view(-1, rows, columns, channels)
    return in_layout_of(pooled.permute(0, 3, 1, 2), x).to(x.dtype)


def deform_roi_pool(
    x: Tensor,
    rois: Tensor,
    offset: Tensor | None,
    output_size: int | tuple[int, int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    gamma: float = 0.1,
) -> Tensor:
    """Pool as mmcv's CUDA kernel does: each bin moves by ``gamma · offset`` of its RoI's size."""
    shift = None if offset is None or (len(rois) and not offset.numel()) else gamma * at_least_float32(offset)
    return roi_align(x, rois, output_size, spatial_scale, sampling_ratio, True, shift)
