"""The shipped despeckler: D2SE-CNN's pixel-unshuffle in front of a small U-Net on log intensity."""

from __future__ import annotations

from typing import Any, Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_sar.models.despecklers.base import CELL, BaseDespeckler, spread

_RANGE = 16.0


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class _Level(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.before, self.after = _Residual(channels[0]), _Residual(channels[0])
        self.coarser = None
        if len(channels) > 1:
            down, up = nn.Conv2d(*channels[:2], 2, 2), nn.Conv2d(channels[1], 4 * channels[0], 1)  # type: ignore
            self.coarser = nn.Sequential(down, _Level(channels[1:]), up, nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        return self.after(x if self.coarser is None else x + self.coarser(x))


def _local_mean(x: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(x, side, 1, side // 2, count_include_pad=False)


@MODELS.register_module()
class DespeckleUNet(BaseDespeckler):
    """Sees only contrast against the neighbourhood, and the looks. A gate lets steady targets through untouched.

    Args:
        channels: Widths at a half, a quarter and an eighth of the resolution.
    """

    def __init__(self, channels: Sequence[int] = (64, 96, 128), radiometric: bool = True, **kwargs: Any) -> None:
        super().__init__(radiometric, **kwargs)
        self.first = nn.Conv2d(12, channels[0], 3, padding=1)
        self.body = _Level(channels)
        self.last = nn.Conv2d(channels[0], 8, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def extract_feat(self, x: Tensor) -> tuple[Tensor]:
        """Run the convolutions, which are all that may train in half precision."""
        return (self.last(self.body(self.first(x))),)

    def estimate(self, intensity: Tensor, looks: Tensor) -> Tensor:
        # The depth of a fade, or of a rounded zero, says little and would swamp its neighbours.
        floor = 2e-3 * F.interpolate(F.avg_pool2d(intensity.sqrt(), 2).square(), scale_factor=2)
        logs = (intensity + floor + 1e-12).log()
        background = spread(F.avg_pool2d(logs, CELL))
        contrast = (logs - background).clamp(-_RANGE, _RANGE)
        noise = looks.rsqrt().expand_as(contrast)
        # Averaging is more exact on amplitude than on its logarithm, so the network gets both.
        features = torch.cat([contrast / 2, F.softplus(contrast) - 1, 2 * noise - 1], 1)
        x = F.pixel_unshuffle(features, 2).contiguous(memory_format=torch.channels_last)
        level, gate = F.pixel_shuffle(self.extract_feat(x)[0].float().contiguous(), 2).split(1, 1)
        smooth = (background + level.clamp(-_RANGE, _RANGE)).exp()
        return smooth * (3 - 2 * gate).sigmoid() + intensity * (2 * gate - 3).sigmoid()

    def loss(self, estimate: Tensor, clean: Tensor, noisy: Tensor, looks: Tensor) -> dict[str, Tensor]:
        """Errors count against the noisy input's local level, since weighing by the truth would bias the estimate."""
        estimate, weight = estimate + 1e-12, looks.clamp(max=25).sqrt()
        level = _local_mean(noisy, 9) + 0.3 * noisy.clamp(min=1e-12).log().mean((2, 3), keepdim=True).exp()
        amplitude = F.huber_loss(estimate.sqrt() / level.sqrt(), (clean / level).sqrt(), reduction="none")
        ratio = F.huber_loss(estimate.log(), clean.log(), reduction="none")
        return {"loss_amplitude": 20 * (weight * amplitude).mean(), "loss_ratio": 0.5 * (weight * ratio).mean()}
