"""Anomaly detection learned from normal scenes and pasted objects (Cao et al. 2023)."""

from __future__ import annotations

import math
from typing import Any, Sequence

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmdet_sar.compat.pretrained import must_load_backbone
from mmdet_sar.ops.dct import apply_separable

_MEAN, _STD = (123.675, 116.28, 103.53), 57.6


def _resampler(new: int, old: int, like: Tensor) -> Tensor:
    """torch's antialiased bilinear resizing as a (new, old) matrix, which unlike it can be exported."""
    target, source = ((torch.arange(size, device=like.device) + 0.5) / size for size in (new, old))
    weights = (1 - (target[:, None] - source).abs() / (2 * torch.maximum(target[0], source[0]))).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)


@MODELS.register_module()
class PasteAnomalyDetector(BaseModel):
    """A backbone and a head that give each image a score and a heat map. ``AnomalyCalibrationHook`` sets the threshold.

    Args:
        input_size: Images are resized to this square first. By default they keep their resolution.
        freeze_after: The backbone learns for this many epochs. By default it learns throughout.
    """

    threshold: Tensor
    mean: Tensor

    def __init__(
        self,
        backbone: dict,
        head: dict,
        input_size: int | None = None,
        freeze_after: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone, self.head = MODELS.build(backbone), MODELS.build(head)
        self.input_size, self.freeze_after = input_size, freeze_after
        self.frozen = False
        mean = torch.tensor(_MEAN)
        self.register_buffer("mean", mean if backbone.get("in_channels", 3) == 3 else mean.mean()[None], False)
        self.register_buffer("threshold", torch.tensor(math.nan))

    def init_weights(self) -> None:
        with must_load_backbone(self):
            super().init_weights()

    def train(self, mode: bool = True) -> PasteAnomalyDetector:
        super().train(mode)
        self.backbone.train(mode and not self.frozen)
        return self

    def extract_feat(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Take (N, C, H, W) in 0..255."""
        if self.input_size:
            inputs = apply_separable(inputs, *(_resampler(self.input_size, side, inputs) for side in inputs.shape[2:]))
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            normalised = (inputs - self.mean[:, None, None]) / _STD
            return self.backbone(normalised.contiguous(memory_format=torch.channels_last))

    def score(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N,) scores and (N, H, W) heat maps, which peak at the score."""
        heat = self.head.heat(self.extract_feat(inputs), inputs.shape[2:])[:, 0]
        return heat.amax((1, 2)), heat

    def calibrate(self, held_out: Tensor, false_alarms: float) -> None:
        """Set the threshold that a new normal image passes with a chance of at most ``false_alarms``."""
        rank = math.ceil((len(held_out) + 1) * (1 - false_alarms) - 1e-9)
        self.threshold.copy_(held_out.sort().values[rank - 1])

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        anomalous: Tensor | None = None,
        masks: Tensor | None = None,
        img_path: Sequence[str] = (),
        mode: str = "tensor",
    ) -> Any:
        if mode == "loss":
            return self.head.loss(self.extract_feat(inputs), anomalous, masks)
        scores, heat = self.score(inputs)
        if mode == "tensor":
            return scores, heat
        assert anomalous is not None
        return [
            DetDataSample(
                metainfo={"img_path": img_path[index], "threshold": float(self.threshold)},
                score=float(scores[index]),
                heat=heat[index].float().cpu().numpy(),
                anomalous=bool(anomalous[index]),
                mask=None if masks is None else masks[index].cpu().numpy(),
            )
            for index in range(len(inputs))
        ]
