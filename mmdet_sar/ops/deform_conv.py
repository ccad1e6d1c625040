"""Deformable convolution (Dai et al. 2017), plain and modulated."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.modules.utils import _pair

from mmdet_sar.ops import portable
from mmdet_sar.ops.sampling import at_least_float32, in_layout_of, linear_taps, pixel_table, weighted_gather

# Samples held at once. On a CPU they should stay in the cache; a GPU wants few, large launches.
_CPU_CHUNK, _GPU_CHUNK = 2**21, 2**27


class _Geometry(NamedTuple):
    height: int
    width: int
    deform_groups: int
    first_row: Tensor
    """For each output pixel, the table row at which its image starts."""

    def chunks(self, values_per_pixel: int) -> Iterator[slice]:
        budget = _CPU_CHUNK if self.first_row.device.type == "cpu" else _GPU_CHUNK
        step = max(budget // values_per_pixel, 256)
        return (slice(start, start + step) for start in range(0, len(self.first_row), step))

    def taps(self, chunk: slice, y: Tensor, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return four table rows and their weights for each (pixel, kernel point, deform group)."""
        groups = self.deform_groups
        base = self.first_row[chunk, None, None] + torch.arange(groups, device=y.device)
        rows = [
            (index * (self.width * groups) + base, weight if mask is None else weight * mask)
            for index, weight in linear_taps(y, self.height)
        ]
        columns = [(index * groups, weight) for index, weight in linear_taps(x, self.width)]
        index = torch.stack([row + column for row, _ in rows for column, _ in columns], -1)
        weight = torch.stack([row * column for _, row in rows for _, column in columns], -1)
        return index.view(-1, 4), weight.view(-1, 4)


def _by_group(samples: Tensor, kernel: Tensor, points: int) -> Tensor:
    """Arrange a chunk's samples as (groups, pixels, points · channels of the group)."""
    groups, depth, _ = kernel.shape
    return samples.view(-1, points, groups, depth // points).permute(2, 0, 1, 3).flatten(2)


class _SampleAndMultiply(torch.autograd.Function):
    """Works chunk by chunk and samples again in backward, so the 9-fold unfolded map never exists."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, kernel: Tensor, y: Tensor, x: Tensor, mask: Tensor | None, geometry: _Geometry
    ) -> Tensor:
        ctx.save_for_backward(table, kernel, y, x, mask)
        ctx.geometry = geometry
        groups, depth, outputs = kernel.shape
        result = table.new_empty(groups, len(y), outputs)
        for chunk in geometry.chunks(groups * depth):
            taps = geometry.taps(chunk, y[chunk], x[chunk], None if mask is None else mask[chunk])
            torch.bmm(_by_group(weighted_gather(table, *taps), kernel, y.shape[1]), kernel, out=result[:, chunk])
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        table, kernel, *placement = ctx.saved_tensors
        grads = [torch.zeros_like(t) if need else None for t, need in zip(ctx.saved_tensors, ctx.needs_input_grad)]
        table_grad, kernel_grad, *placement_grads = grads
        for chunk in ctx.geometry.chunks(kernel.shape[0] * kernel.shape[1]):
            with torch.enable_grad():
                parts = [None if t is None else t[chunk].detach().requires_grad_() for t in placement]
                index, weight = ctx.geometry.taps(chunk, *parts)
                # Only the band of rows that this chunk touches, or each chunk would clear a whole map.
                # A GPU has few chunks, and would have to stop to tell the band.
                band = slice(int(index.min()), int(index.max()) + 1) if index.device.type == "cpu" else slice(0, None)
                rows = table[band].detach().requires_grad_(table_grad is not None)
                samples = _by_group(weighted_gather(rows, index - band.start, weight), kernel, placement[0].shape[1])
            if kernel_grad is not None:
                kernel_grad.baddbmm_(samples.detach().transpose(1, 2), gradient[:, chunk])
            samples.backward(torch.bmm(gradient[:, chunk], kernel.transpose(1, 2)))
            if table_grad is not None:
                table_grad[band] += rows.grad
            for grad, part in zip(placement_grads, parts):
                if grad is not None and part is not None:
                    grad[chunk] = part.grad
        return (*grads, None)


def output_size(x: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any) -> list[int]:
    axes = zip(x.shape[2:], weight.shape[2:], _pair(stride), _pair(padding), _pair(dilation))
    return [(side + 2 * pad - gap * (reach - 1) - 1) // step + 1 for side, reach, step, pad, gap in axes]


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | tuple[int, int] = 1,
    padding: int | tuple[int, int] = 0,
    dilation: int | tuple[int, int] = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """Convolve (N, C, H, W) at shifted points. Outside the map lie zeros.

    ``offset`` is (N, G·K·2, H', W') with y before x, and ``mask`` is (N, G·K, H', W'), for G deform groups
    and K kernel points. The numbers of groups follow from the shapes, as in torchvision.
    """
    if torch.jit.is_tracing():
        return portable.deform_conv2d(x, offset, weight, bias, _pair(stride), _pair(padding), _pair(dilation), mask)
    batch, channels, height, width = x.shape
    outputs, group_channels, *kernel_size = weight.shape
    points = kernel_size[0] * kernel_size[1]
    groups, deform_groups = channels // group_channels, max(offset.shape[1] // (2 * points), 1)
    axes = list(zip((height, width), kernel_size, _pair(stride), _pair(padding), _pair(dilation)))
    size = output_size(x, weight, stride, padding, dilation)
    expected = (batch, 2 * points * deform_groups, *size)
    if offset.shape != expected or channels % group_channels or channels % deform_groups:
        raise ValueError(
            f"input {tuple(x.shape)} and weight {tuple(weight.shape)} need groups that divide {channels} channels "
            f"and an offset of shape {expected}, not {tuple(offset.shape)}"
        )

    def by_pixel(values: Tensor) -> Tensor:
        return values.permute(0, 3, 4, 2, 1).reshape(-1, points, deform_groups)

    with torch.autocast(x.device.type, enabled=False):
        table = pixel_table(at_least_float32(x)).view(-1, channels // deform_groups)
        shifts = offset.to(table.dtype).reshape(batch, deform_groups, points, 2, *size)
        grid_y, grid_x = (
            torch.arange(reach, device=x.device)[:, None] * gap + torch.arange(side, device=x.device) * step - pad
            for side, (_, reach, step, pad, gap) in zip(size, axes)
        )
        sample_y = by_pixel(shifts[:, :, :, 0] + grid_y.repeat_interleave(kernel_size[1], 0)[:, :, None])
        sample_x = by_pixel(shifts[:, :, :, 1] + grid_x.repeat(kernel_size[0], 1)[:, None, :])
        if mask is not None:
            mask = by_pixel(mask.to(table.dtype).reshape(batch, deform_groups, points, *size))
        first_row = torch.arange(batch, device=x.device).repeat_interleave(size[0] * size[1])
        geometry = _Geometry(height, width, deform_groups, first_row * (height * width * deform_groups))
        kernel = weight.to(table.dtype).permute(0, 2, 3, 1).reshape(groups, outputs // groups, -1).transpose(1, 2)
        result = _SampleAndMultiply.apply(table, kernel, sample_y, sample_x, mask, geometry)
        result = result.transpose(0, 1).reshape(batch, *size, outputs)
        if bias is not None:
            result = result + bias
        return in_layout_of(result.permute(0, 3, 1, 2), x).to(x.dtype)
