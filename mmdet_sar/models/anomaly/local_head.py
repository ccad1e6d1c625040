"""A score for each location, so that a small object is not averaged away."""

from __future__ import annotations

from typing import Sequence

import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class LocalAnomalyHead(nn.Module):
    """Give the log odds of a foreign object at each cell of the first map. An image scores as its highest cell."""

    def __init__(self, in_channels: Sequence[int] = (128, 256), channels: int = 64) -> None:
        super().__init__()
        norm = {"type": "BN"}
        self.laterals = nn.ModuleList(ConvModule(width, channels, 1, norm_cfg=norm) for width in in_channels)
        self.mix = ConvModule(channels, channels, 3, padding=1, norm_cfg=norm)
        self.logit = nn.Conv2d(channels, 1, 1)
        nn.init.constant_(self.logit.bias, -3)  # type: ignore[arg-type]

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        merged, *coarser = (lateral(x) for lateral, x in zip(self.laterals, features))
        for x in coarser:
            merged = merged + F.interpolate(x, merged.shape[2:], mode="bilinear")
        return self.logit(self.mix(merged))

    def loss(self, features: Sequence[Tensor], anomalous: Tensor, masks: Tensor) -> dict[str, Tensor]:
        logits = self(features)
        cover = F.adaptive_avg_pool2d(masks[:, None].float(), logits.shape[2:])
        target = (3 * cover).clamp(max=1)
        errors = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        # A false alarm is an image's one worst cell, so those count apart from the mean.
        worst = (errors * (F.max_pool2d(cover, 3, 1, 1) == 0)).flatten(1).topk(min(3, errors[0].numel())).values
        inside = (errors * cover).sum((1, 2, 3)) / cover.sum((1, 2, 3)).clamp(min=1)
        return {"loss_cells": 4 * errors.mean(), "loss_worst": worst.mean(), "loss_objects": 0.5 * inside.mean()}

    def heat(self, features: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        logits = self(features)
        # An object excites its neighbours too; a stray cell does not.
        heat = (logits + F.avg_pool2d(logits, 3, 1, 1, count_include_pad=False)) / 2
        return F.interpolate(heat, size, mode="bilinear")
