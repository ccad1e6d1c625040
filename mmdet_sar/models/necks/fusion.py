"""DF-RCNN's fusion of shallow and deep feature maps."""

from __future__ import annotations

from typing import Sequence

import torch
import torch.nn.functional as F
from mmcv.ops import DeformConv2dPack, ModulatedDeformConv2dPack
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmdet_sar_core.errors import InputError


class LocalResponseNorm(nn.Module):
    """torch's ``LocalResponseNorm(size, alpha=1, beta=0.5)``, as a 1×1 convolution, which is far quicker on a CPU."""

    band: Tensor

    def __init__(self, channels: int, size: int = 5) -> None:
        super().__init__()
        index = torch.arange(channels)
        near = (index[:, None] - index).abs() <= size // 2
        self.register_buffer("band", (near / size)[..., None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.conv2d(x.square(), self.band).add(1).rsqrt()


def _resampler(in_channels: int, channels: int, in_stride: int, stride: int) -> nn.Module:
    ratio = max(in_stride, stride) // min(in_stride, stride)
    if in_stride < stride:
        return nn.Conv2d(in_channels, channels, ratio, ratio)
    if in_stride > stride:
        return nn.ConvTranspose2d(in_channels, channels, 2 * ratio, ratio, ratio // 2)
    return nn.Conv2d(in_channels, channels, 3, padding=1)


def _front(in_channels: int, channels: int, deformable: bool, normalised: bool, modulated: bool) -> list[nn.Module]:
    if not deformable and not normalised:
        return []
    kind = nn.Conv2d if not deformable else ModulatedDeformConv2dPack if modulated else DeformConv2dPack
    conv = kind(in_channels, channels, 3, padding=1, bias=False)
    if normalised:
        return [nn.BatchNorm2d(in_channels, affine=False), conv, nn.BatchNorm2d(channels), nn.ReLU()]
    return [conv, nn.ReLU()]


@MODELS.register_module()
class DFRCNNFusionNeck(BaseModule):
    """Bring maps to one stride by convolution or deconvolution, normalise each by LRN, and stack them.

    Args:
        in_channels: Channels of each input.
        in_strides: Stride of each input, a power of 2.
        out_channels: Channels of the one output, shared evenly among the inputs.
        deformable: Pass each input through a narrow deformable convolution first, for backbones that have none.
        normalised: Put batch norm before and after that convolution, so that how fast offsets learn does not depend
            on the backbone's scale. Without ``deformable`` it is then an ordinary convolution.
        modulated: The deformable convolution also weighs each of its samples (Zhu et al. 2019).
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        in_strides: Sequence[int],
        out_channels: int = 192,
        stride: int = 4,
        deformable: bool = False,
        init_cfg: dict | None = None,
        normalised: bool = False,
        modulated: bool = False,
    ) -> None:
        super().__init__(init_cfg)
        if len(in_channels) != len(in_strides) or out_channels % len(in_channels):
            raise InputError(
                f"in_channels={in_channels} need as many in_strides, and out_channels that divide by {len(in_channels)}"
            )
        channels = out_channels // len(in_channels)
        self.normalised, self.branches = normalised, nn.ModuleList()
        for width, in_stride in zip(in_channels, in_strides):
            front = _front(width, channels, deformable, normalised, modulated)
            resampler = _resampler(channels if front else width, channels, in_stride, stride)
            self.branches.append(nn.Sequential(*front, resampler, nn.ReLU(inplace=True), LocalResponseNorm(channels)))

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor]:
        maps = [branch(x) for branch, x in zip(self.branches, inputs)]
        # Backbones round odd sizes differently at each stride.
        height, width = (min(x.shape[axis] for x in maps) for axis in (2, 3))
        return (torch.cat([x[:, :, :height, :width] for x in maps], 1),)
