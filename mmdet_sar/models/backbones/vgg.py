"""VGG-16 with deformable convolutions, the backbone of DF-RCNN."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from mmcv.ops import DeformConv2dPack
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmdet_sar_core.errors import InputError

_GROUPS = {1: (64, 2), 2: (128, 2), 3: (256, 3), 4: (512, 3), 5: (512, 3)}
"""Channels and convolutions of each group."""


class BiasedDeformConv(DeformConv2dPack):
    """mmcv's layer has no bias, and VGG's pretrained weights need theirs."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.bias = nn.Parameter(torch.zeros(self.out_channels))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) + self.bias[:, None, None]


@MODELS.register_module()
class DeformableVGG(BaseModule):
    """VGG-16 with torchvision's keys, up to its last output. Group g has a stride of 2^(g − 1).

    Args:
        out_groups: Groups, from 1 to 5, whose last convolution is returned.
        deformable_groups: Groups whose last convolution is deformable. Its offsets start at zero.
    """

    def __init__(
        self,
        out_groups: Sequence[int] = (1, 3, 5),
        deformable_groups: Sequence[int] = (1, 3, 5),
        in_channels: int = 3,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if not out_groups or not {*out_groups, *deformable_groups} <= set(_GROUPS):
            raise InputError(f"out_groups={out_groups} and deformable_groups={deformable_groups} must be from 1 to 5")
        layers: list[nn.Module] = []
        self._outputs = []
        for group in range(1, max(out_groups) + 1):
            channels, depth = _GROUPS[group]
            layers += [nn.MaxPool2d(2)] if layers else []
            for position in range(1, depth + 1):
                kind = BiasedDeformConv if position == depth and group in deformable_groups else nn.Conv2d
                conv = kind(in_channels, channels, 3, padding=1)
                nn.init.kaiming_normal_(conv.weight)
                layers += [conv, nn.ReLU(inplace=True)]
                in_channels = channels
            self._outputs += [len(layers) - 1] if group in out_groups else []
        self.features = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        outputs = []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self._outputs:
                outputs.append(x)
        return tuple(outputs)
