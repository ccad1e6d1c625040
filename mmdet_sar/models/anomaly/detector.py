"""Anomaly detection learned from normal scenes and pasted objects (Cao et al. 2023)."""

from __future__ import annotations

import math
from typing import Any, Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmdet_sar.compat.pretrained import must_load_backbone
from mmdet_sar.ops.dct import apply_separable
from mmdet_sar_core.filters.tails import Alarms, Tail
from mmdet_sar_core.tiling.blending import blend
from mmdet_sar_core.tiling.heat import heat_grid, heat_of_tiles, valid_pixels
from mmdet_sar_core.tiling.windows import Grid

_MEAN, _STD = (123.675, 116.28, 103.53), 57.6
# A model that has none of these keeps one threshold for every size, and stretches every tile to its input.
_CALIBRATION = {"area": (), "tail": (4,), "piece": ()}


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
    area: Tensor
    tail: Tensor
    piece: Tensor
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
        for name, shape in _CALIBRATION.items():
            self.register_buffer(name, torch.zeros(shape))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for name, shape in _CALIBRATION.items():
            state_dict.setdefault(prefix + name, torch.zeros(shape))
        super()._load_from_state_dict(state_dict, prefix, *args)

    @property
    def alarms(self) -> Alarms:
        return Alarms(float(self.threshold), float(self.area), Tail(*self.tail.tolist()) if self.area else None)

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
            features = self.backbone(normalised.contiguous(memory_format=torch.channels_last))
        return (normalised, *features) if getattr(self.head, "takes_image", False) else features

    def score(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N,) scores and (N, H, W) heat maps, which peak at the score."""
        heat = self.head.heat(self.extract_feat(inputs), inputs.shape[2:])[:, 0]
        return heat.amax((1, 2)), heat

    def tiles(self, image: Tensor, nodata: Tensor | None) -> tuple[Grid, list[tuple[np.ndarray, np.ndarray]]]:
        """Cut (C, H, W) and its (H, W) nodata as ``anomaly score`` does."""
        pixels = image.permute(1, 2, 0).cpu().numpy()
        holes = np.zeros(pixels.shape[:2], bool) if nodata is None else nodata.cpu().numpy()
        grid = heat_grid(*holes.shape, bool(self.input_size), int(self.piece))  # type: ignore[call-arg]
        return grid, [(pixels[window.toslices()], holes[window.toslices()]) for window in grid.windows]

    def as_inputs(self, tiles: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2).to(self.mean.device)

    @torch.no_grad()
    def tile_heat(self, tiles: Sequence[np.ndarray]) -> np.ndarray:
        return self.score(self.as_inputs(tiles))[1].float().cpu().numpy()

    def image_heat(self, image: Tensor, nodata: Tensor | None) -> np.ndarray:
        """Return the (H, W) heat of an image of any size, with NaN for nodata."""
        grid, tiles = self.tiles(image, nodata)
        heats = (heat_of_tiles(self.tile_heat, [tile], int(self.piece))[0] for tile in tiles)
        return np.concatenate([strip[0] for _, strip in blend(grid, 1, zip(grid.windows, heats))])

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
        nodata: Tensor | None = None,
        mode: str = "tensor",
    ) -> Any:
        if mode == "loss":
            return self.head.loss(self.extract_feat(inputs), anomalous, masks)
        if mode == "tensor":
            return self.score(inputs)
        assert anomalous is not None
        samples = []
        for index, image in enumerate(inputs):
            heat = self.image_heat(image, None if nodata is None else nodata[index])
            threshold = self.alarms.for_image(valid_pixels(heat))
            samples.append(
                DetDataSample(
                    metainfo={"img_path": img_path[index], "threshold": threshold},
                    score=float(np.nanmax(heat)),
                    heat=np.nan_to_num(heat, nan=float(np.nanmin(heat))),
                    anomalous=bool(anomalous[index]),
                    mask=None if masks is None else masks[index].bool().cpu().numpy(),
                )
            )
        return samples
