"""A score for each location, so that a small object is not averaged away."""

from __future__ import annotations

from typing import Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from torch import Tensor, nn


def _neighbour_sum(cells: Tensor) -> Tensor:
    padded = F.pad(cells, (1, 1, 1, 1))
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def neighbour_mean(cells: Tensor) -> Tensor:
    """Average 3×3 cells, of those that there are. On one channel ``avg_pool2d`` is several times slower."""
    return _neighbour_sum(cells) / _neighbour_sum(torch.ones_like(cells[:1]))


def cell_losses(logits: Tensor, wanted: Tensor, pasted: Tensor, strictness: float = 1) -> list[Tensor]:
    """Return the cross-entropy of all cells, of the worst normal ones, and of those under the ``wanted`` pixels.

    Pixels that are ``pasted`` but not wanted count for neither side.
    """
    size = logits.shape[2], logits.shape[3]
    cover, touched = (F.adaptive_avg_pool2d(mask[:, None].float(), size) for mask in (wanted, pasted))
    errors = F.binary_cross_entropy_with_logits(logits, (3 * cover).clamp(max=1), reduction="none") * (touched <= cover)
    # A false alarm is an image's one worst cell, so those count apart from the mean.
    worst = (errors * (F.max_pool2d(touched, 3, 1, 1) == 0)).flatten(1).topk(min(3, errors[0].numel())).values
    inside = (errors * cover).sum((1, 2, 3)) / cover.sum((1, 2, 3)).clamp(min=1)
    return [4 * errors.mean(), strictness * worst.mean(), 0.5 * inside.mean()]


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
        losses = cell_losses(self(features), masks > 0, masks > 0)
        return dict(zip(("loss_cells", "loss_worst", "loss_objects"), losses))

    def heat(self, features: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        logits = self(features)
        # An object excites its neighbours too; a stray cell does not.
        heat = (logits + neighbour_mean(logits)) / 2
        return F.interpolate(heat, size, mode="bilinear")
