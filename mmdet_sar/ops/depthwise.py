"""A strided depthwise convolution whose input gradient, unlike oneDNN's, is as quick as its forward pass."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


class _Strided(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, None, 2, 1, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        x, weight = ctx.saved_tensors
        spread = torch.zeros_like(x)
        spread[:, :, ::2, ::2] = gradient
        of_weight = conv2d_weight(x, weight.shape, gradient, 2, 1, 1, len(weight))
        return F.conv2d(spread, weight.flip(2, 3), None, 1, 1, 1, len(weight)), of_weight


def is_strided_depthwise(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or layer.bias is not None or layer.padding_mode != "zeros":
        return False
    geometry = (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
    return geometry == ((3, 3), (2, 2), (1, 1), (1, 1)) and layer.groups == layer.in_channels == layer.out_channels


def strided_depthwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    return _Strided.apply(x, layer.weight.to(x.dtype))
