"""Three classifiers of pasted things, joined with a density of normal features for what was never pasted."""

from __future__ import annotations

from typing import Any, Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_sar.models.anomaly.local_head import LocalAnomalyHead, cell_losses, neighbour_mean

_CELLS_OF_AN_IMAGE, _SHRINKAGE, _CELL, _BRIGHTNESSES = 64, 0.3, 8, 6


def _classifier(in_channels: int, channels: int, *layers: nn.Module) -> nn.Sequential:
    logit = nn.Conv2d(channels, 1, 1)
    nn.init.constant_(logit.bias, -3)  # type: ignore[arg-type]
    return nn.Sequential(nn.BatchNorm2d(in_channels), *layers, nn.ReLU(), logit)


def _brightness(image: Tensor) -> Tensor:
    """Give each cell its mean, and its brightest spot at five sizes. That is too little to tell pasting by."""
    grey = image.mean(1, keepdim=True).contiguous()
    # The last cells are filled out by padding, since older torch cannot export ceil_mode.
    cells, margins = [], (0, _CELL - 1, 0, _CELL - 1)
    for smoothings in (0, 1, 1, 2, 3):
        for _ in range(smoothings):
            grey = neighbour_mean(grey)
        cells.append(F.max_pool2d(F.pad(grey, margins, value=-1e4), _CELL))
    total, share = (F.avg_pool2d(F.pad(x, margins), _CELL) for x in (grey, torch.ones_like(grey)))
    return torch.cat([*cells, total / share], 1)


def _without_rim(x: Tensor) -> Tensor:
    """Give the outermost cells their neighbours' values. Padding makes their own features unusual."""
    for axis in (2, 3):
        index = torch.arange(x.shape[axis], device=x.device)
        x = x.index_select(axis, torch.minimum(index.clamp(min=1), index[-1] - 1).clamp(min=0))
    return x


@MODELS.register_module()
class JointAnomalyHead(nn.Module):
    """Heat is the highest log odds of three classifiers, which fail in different places.

    One finds scatterers by the image's brightness. One finds small objects by fine features, but also learns the signs
    of pasting. One has only coarse features and too few weights for that, and so finds objects as they really look.

    Args:
        dropout: Of the coarse channels, so that no few signs of pasting can decide.
        density_weight: Log odds that each deviation of a cell's log Mahalanobis distance adds to the third.
        details_doubt: Log odds taken off the second. It is saved with the weights, as the threshold depends on it.
    """

    takes_image = True
    centre: Tensor
    whitening: Tensor
    usual: Tensor
    details_doubt: Tensor

    def __init__(
        self,
        in_channels: Sequence[int] = (64, 128, 256),
        channels: int = 64,
        dropout: float = 0.3,
        density_weight: float = 0.75,
        details_doubt: float = 0,
    ) -> None:
        super().__init__()
        finest, fine, coarse = in_channels
        self.merge = ConvModule(finest + fine, fine, 3, padding=1, norm_cfg={"type": "BN"})
        self.details = LocalAnomalyHead((fine, coarse), channels)
        near, far = nn.Conv2d(_BRIGHTNESSES, 32, 3, padding=1), nn.Conv2d(32, 32, 3, padding=2, dilation=2)
        self.scatterers = _classifier(_BRIGHTNESSES, 32, near, nn.ReLU(), far)
        self.objects = _classifier(coarse, channels, nn.Dropout2d(dropout), nn.Conv2d(coarse, channels, 1))
        self.density_weight = density_weight
        self.register_buffer("details_doubt", torch.tensor(float(details_doubt)))
        self.register_buffer("centre", torch.zeros(coarse))
        self.register_buffer("whitening", torch.eye(coarse))
        self.register_buffer("usual", torch.tensor([0.0, 1.0]))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        state_dict.setdefault(prefix + "details_doubt", torch.zeros(()))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _detailed(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        _, finest, fine, coarse = features
        return self.merge(torch.cat([F.max_pool2d(finest, 3, 2, 1), fine], 1)), coarse

    def loss(self, features: Sequence[Tensor], anomalous: Tensor, masks: Tensor) -> dict[str, Tensor]:
        """``features`` are the image and three maps. In ``masks``, 1 marks an object and 2 a scatterer."""
        losses = {
            "loss_scatterers": cell_losses(self.scatterers(_brightness(features[0])), masks == 2, masks > 0),
            "loss_details": cell_losses(self.details(self._detailed(features)), masks == 1, masks > 0),
            "loss_objects": cell_losses(self.objects(features[-1]), masks == 1, masks > 0, 0.3),
        }
        return {name: torch.stack(parts).sum() for name, parts in losses.items()}

    def embed(self, features: Sequence[Tensor]) -> Tensor:
        cells = _without_rim(features[-1]).permute(0, 2, 3, 1).flatten(0, 2)
        return cells[torch.linspace(0, len(cells) - 1, min(len(cells), _CELLS_OF_AN_IMAGE * len(features[-1]))).long()]

    def _log_distance(self, cells: Tensor) -> Tensor:
        return (((cells - self.centre) @ self.whitening).square().sum(-1) + 1e-6).log() / 2

    def fit(self, embeddings: Tensor) -> None:
        variances, axes = torch.linalg.eigh(torch.cov(embeddings.double().T))
        self.centre.copy_(embeddings.mean(0))
        self.whitening.copy_(axes / (variances + _SHRINKAGE * variances.mean() + 1e-12).sqrt())
        distances = self._log_distance(embeddings.to(self.centre))
        self.usual.copy_(torch.stack([distances.quantile(0.99), distances.std().clamp(min=0.05)]))

    def heat(self, features: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        image, coarse = features[0], features[-1]
        distance = _without_rim(self._log_distance(coarse.permute(0, 2, 3, 1))[:, None])
        unusual = (distance - self.usual[0]) / self.usual[1]
        # An object excites its neighbours too; a stray cell does not.
        objects = neighbour_mean(self.objects(coarse) + self.density_weight * unusual)
        scatterers = F.interpolate(self.scatterers(_brightness(image)), size, mode="bilinear")
        details = self.details.heat(self._detailed(features), size) - self.details_doubt
        return torch.maximum(F.interpolate(objects, size, mode="bilinear"), torch.maximum(scatterers, details))
