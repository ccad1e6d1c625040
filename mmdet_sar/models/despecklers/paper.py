"""D2SE-CNN (Zhang et al. 2023) and the ID-CNN (Wang et al. 2017) that it builds on. Both work on amplitude."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_sar.models.despecklers.base import MEAN_AMPLITUDE, BaseDespeckler
from mmdet_sar_core.errors import InputError

_DISTANCES = {"l1": F.l1_loss, "l2": F.mse_loss}
_STD = 0.224


def _layers(count: int, channels: int) -> nn.Sequential:
    return nn.Sequential(*(ConvModule(channels, channels, 3, padding=1, norm_cfg={"type": "BN"}) for _ in range(count)))


class _AmplitudeNetwork(BaseDespeckler):
    def __init__(self, loss: str, tv_weight: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if loss not in _DISTANCES:
            raise InputError(f"loss={loss!r} is unknown; use 'l1' or 'l2'")
        self.distance, self.tv_weight = _DISTANCES[loss], tv_weight

    def amplitude(self, noisy: Tensor, looks: Tensor) -> Tensor:
        raise NotImplementedError

    def estimate(self, intensity: Tensor, looks: Tensor) -> Tensor:
        amplitude = self.amplitude(intensity.sqrt(), looks).float()
        # In training it stays an amplitude: a root of a clamped square would stop the gradient.
        return amplitude if self.training else amplitude.clamp(min=1e-3).square()

    def loss(self, estimate: Tensor, clean: Tensor, noisy: Tensor, looks: Tensor) -> dict[str, Tensor]:
        losses = {"loss_pixels": self.distance(estimate, clean.sqrt())}
        if self.tv_weight:
            steps = estimate.diff(dim=2)[..., :-1].square() + estimate.diff(dim=3)[:, :, :-1].square()
            losses["loss_tv"] = self.tv_weight * (steps + 1e-12).sqrt().mean()
        return losses


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, max(channels // reduction, 1), bias=False)
        self.excite = nn.Linear(self.squeeze.out_features, channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(self.squeeze(x.mean((2, 3))).relu()).sigmoid()[..., None, None]


@MODELS.register_module()
class D2SECNN(_AmplitudeNetwork):
    """Thirteen convolutions at half resolution, with one SE block used three times and no residual.

    ``loss`` (``l1`` or ``l2``), ``tv_weight``, ``downsample`` and ``se`` are the paper's ablations.

    Args:
        with_looks: Give it the number of looks as one more input plane.
        identity_start: Start as the identity, and hold batch norm's statistics still. From random weights, fine
            detail takes very long to get through thirteen layers.
    """

    def __init__(
        self,
        downsample: bool = True,
        se: bool = True,
        loss: str = "l1",
        tv_weight: float = 0,
        channels: int = 64,
        with_looks: bool = False,
        identity_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(loss, tv_weight, **kwargs)
        self.factor, self.with_looks, self.identity_start = 2 if downsample else 1, with_looks, identity_start
        self.first = nn.Conv2d(self.factor**2 + with_looks, channels, 3, padding=1)
        self.se = SqueezeExcitation(channels) if se else nn.Identity()
        self.stages = nn.ModuleList(_layers(count, channels) for count in (4, 4, 3))
        self.last = nn.Conv2d(channels, self.factor**2, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def init_weights(self) -> None:
        super().init_weights()
        if not self.identity_start:
            return
        # A pair of channels carries each pixel past the ReLUs.
        signs = torch.cat([torch.eye(self.factor**2), -torch.eye(self.factor**2)])
        for parameter in (self.first.weight[: len(signs)], self.first.bias, *self.last.parameters()):
            nn.init.zeros_(parameter)  # type: ignore[arg-type]
        self.first.weight[: len(signs), : self.factor**2, 1, 1] = signs
        self.last.weight[:, : len(signs), 1, 1] = signs.T
        for name, weight in self.stages.named_parameters():
            if name.endswith("conv.weight"):
                weight[: len(signs)] = 0
                weight.mul_(0.1).add_(nn.init.dirac_(torch.empty_like(weight)))
            elif name.endswith(".0.bn.weight") and isinstance(self.se, SqueezeExcitation):
                # The gate before it starts at a half.
                weight.fill_(2)
                nn.init.zeros_(self.se.excite.weight)

    def train(self, mode: bool = True) -> D2SECNN:
        super().train(mode)
        self.stages.train(mode and not self.identity_start)
        return self

    def extract_feat(self, x: Tensor) -> tuple[Tensor]:
        """Run the convolutions, which are all that may train in half precision."""
        x = self.first(x).relu()
        for stage in self.stages:
            x = stage(self.se(x))
        return (self.last(x),)

    def amplitude(self, noisy: Tensor, looks: Tensor) -> Tensor:
        x = F.pixel_unshuffle((noisy - MEAN_AMPLITUDE) / _STD, self.factor)
        if self.with_looks:
            x = torch.cat([x, (2 * looks.rsqrt() - 1).expand_as(x[:, :1])], 1)
        (x,) = self.extract_feat(x.contiguous(memory_format=torch.channels_last))
        return F.pixel_shuffle(x, self.factor).float() * _STD + MEAN_AMPLITUDE


@MODELS.register_module()
class IDCNN(_AmplitudeNetwork):
    """Eight convolutions estimate the speckle, which the input is then divided by."""

    def __init__(self, loss: str = "l2", tv_weight: float = 0.002, channels: int = 64, **kwargs: Any) -> None:
        super().__init__(loss, tv_weight, **kwargs)
        self.first = nn.Conv2d(1, channels, 3, padding=1)
        self.body = _layers(6, channels)
        self.last = nn.Conv2d(channels, 1, 3, padding=1)
        # Starting as the identity avoids dividing by nearly nothing.
        nn.init.zeros_(self.last.weight)
        nn.init.ones_(self.last.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def amplitude(self, noisy: Tensor, looks: Tensor) -> Tensor:
        speckle = self.last(self.body(self.first((noisy - MEAN_AMPLITUDE) / _STD).relu())).float()
        return noisy / (F.softplus(speckle, beta=20) + 1e-2)
