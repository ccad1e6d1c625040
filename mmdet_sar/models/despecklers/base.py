"""What every despeckler shares: mmengine's modes, nodata, and true backscatter."""

from __future__ import annotations

from functools import partial
from typing import Any, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmdet_sar_core.rasters.holes import around_holes

CELL = 8
MEAN_AMPLITUDE = 0.456


def mirrored_to(x: Tensor, multiple: int) -> Tensor:
    """Pad the bottom and right of (N, C, H, W) to a multiple. Unlike torch's reflection it takes any size."""
    for axis in (2, 3):
        size = x.shape[axis]
        index = torch.arange((size + multiple - 1) // multiple * multiple, device=x.device) % (2 * size)
        x = x.index_select(axis, torch.minimum(index, 2 * size - 1 - index))
    return x


def spread(cells: Tensor) -> Tensor:
    """Smooth one value a cell over about 100 pixels, and return one a pixel."""
    for _ in range(2):
        cells = F.avg_pool2d(cells, 7, 1, 3, count_include_pad=False)
    return F.interpolate(cells, scale_factor=CELL, mode="bilinear")


class BaseDespeckler(BaseModel):
    """Map (N, 1, H, W) linear intensity and (N,) looks to intensity. Subclasses write ``estimate`` and ``loss``.

    Args:
        radiometric: Scale the input to the level of a photograph, and afterwards restore each neighbourhood's mean.
            The result is then proportional to the input and unbiased, whatever the method.
    """

    def __init__(self, radiometric: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.radiometric = radiometric

    def estimate(self, intensity: Tensor, looks: Tensor) -> Tensor:
        """Despeckle, given sides that divide by ``CELL`` and looks as (N, 1, 1, 1)."""
        raise NotImplementedError

    def loss(self, estimate: Tensor, clean: Tensor, noisy: Tensor, looks: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError(f"{type(self).__name__} has nothing to learn; score it with tools/test.py")

    def despeckle(self, intensity: Tensor, looks: Tensor) -> Tensor:
        """Despeckle any size, with no nodata."""
        noisy, looks = mirrored_to(intensity, CELL), looks.to(intensity.dtype).view(-1, 1, 1, 1)
        if self.radiometric and not self.training:
            level = (noisy.sqrt().mean((2, 3), keepdim=True) / MEAN_AMPLITUDE).square().clamp(min=1e-37)
            noisy = noisy / level
            estimate = self.estimate(noisy, looks)
            # Cell by cell, so that a bright target has no more say than dark water.
            gain = (F.avg_pool2d(noisy, CELL) + 1e-12) / (F.avg_pool2d(estimate, CELL) + 1e-12)
            estimate = estimate * spread(gain.clamp(max=4)) * level
        else:
            estimate = self.estimate(noisy, looks)
        return estimate[:, :, : intensity.shape[2], : intensity.shape[3]]

    @torch.no_grad()
    def despeckle_tiles(self, intensity: np.ndarray, looks: Sequence[float]) -> np.ndarray:
        """Despeckle (N, H, W) float32, with no nodata."""
        inputs = self.data_preprocessor.cast_data([torch.from_numpy(intensity)[:, None], torch.tensor(looks)])
        return self.despeckle(*inputs)[:, 0].cpu().numpy()

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        looks: Tensor,
        clean: Tensor | None = None,
        img_path: Sequence[str] = (),
        regions: Tensor | None = None,
        mode: str = "tensor",
    ) -> Any:
        if mode == "tensor":
            return self.despeckle(inputs, looks)
        if mode == "loss":
            assert clean is not None, "training needs AddSARSpeckle in the pipeline"
            return self.loss(self.despeckle(inputs, looks), clean, inputs, looks.float().view(-1, 1, 1, 1))
        samples = []
        for index, noisy in enumerate(inputs[:, 0].cpu().numpy()):
            sample = DetDataSample(metainfo={"img_path": img_path[index]}, noisy=noisy)
            sample.despeckled = around_holes(partial(self.despeckle_tiles, looks=[float(looks[index])]), noisy[None])[0]
            sample.clean = None if clean is None else clean[index, 0].cpu().numpy()
            sample.regions = None if regions is None else regions[index].tolist()
            samples.append(sample)
        return samples
