"""TransDeno: feature denoising in the frequency domain (DenoDet, Dai et al. 2024)."""

from __future__ import annotations

from typing import Sequence

import torch
from mmdet.registry import MODELS
from mmengine.registry import MODELS as ROOT_MODELS
from torch import Tensor, nn

from mmdet_sar.models.layers.degrofc import DeGroFC
from mmdet_sar.ops.dct import apply_separable, dct2, idct2
from mmdet_sar.ops.sampling import at_least_float32
from mmdet_sar_core.errors import InputError


def _overlap(cells: int, size: int, like: Tensor) -> Tensor:
    """Return the (cells, size) overlaps of two even divisions of the unit interval."""
    cell = torch.arange(cells, device=like.device)[:, None]
    step = torch.arange(size, device=like.device)
    shared = torch.minimum((cell + 1) * size, (step + 1) * cells) - torch.maximum(cell * size, step * cells)
    return shared.clamp(min=0).to(like.dtype) / (cells * size)


# ResNet builds its plugins in the root registry when no default scope is set.
@ROOT_MODELS.register_module()
@MODELS.register_module()
class TransDeno(nn.Module):
    """Shrink each DCT coefficient x to g·x: a soft threshold of (1 − g)·|x| set by the input.

    Args:
        in_channels: Passed by ResNet to its plugins. The gate serves any number of channels.
        grid_size: The gate is computed on this many frequency bands a side, whatever the map's size.
        groups: Group counts of the DeGroFC branches. One count gives a plain grouped layer.
        pooling: How channels are summarised: ``"mean+max"``, ``"mean"`` or ``"max"``.
        dct: False gates positions instead of frequencies.
        identity_init: Blend the result in by a learned share that starts at zero.
    """

    _abbr_ = "transdeno"

    def __init__(
        self,
        in_channels: int | None = None,
        grid_size: int = 8,
        groups: Sequence[int] = (2, 4, 8, 16),
        pooling: str = "mean+max",
        dct: bool = True,
        identity_init: bool = True,
    ) -> None:
        super().__init__()
        if pooling not in ("mean+max", "mean", "max"):
            raise InputError(f"pooling={pooling!r} is unknown; use 'mean+max', 'mean' or 'max'")
        if grid_size < 1 or not groups or any(count < 1 or grid_size**2 % count for count in groups):
            raise InputError(
                f"grid_size={grid_size} gives {grid_size**2} cells, which groups={groups} do not all divide; "
                "use a multiple of 4 with the default groups"
            )
        self.grid_size = grid_size
        self.pooling = pooling.split("+")
        self.dct = dct
        self.hidden = DeGroFC(grid_size**2, groups, nn.ReLU())
        self.output = DeGroFC(grid_size**2, groups, nn.Sigmoid())
        self.blend = nn.Parameter(torch.zeros(1)) if identity_init else None

    def gate(self, spectrum: Tensor) -> Tensor:
        """Return g, (N, 1, H, W) between 0 and 1, for (N, C, H, W) coefficients."""
        height, width = spectrum.shape[2:]
        grid = self.grid_size
        summary = self._summarise(spectrum)
        rows, columns = _overlap(grid, height, spectrum), _overlap(grid, width, spectrum)
        cells = apply_separable(summary.contiguous(), rows * grid, columns * grid).flatten(1)
        if self.dct:
            # Only the DC term grows with the map. It gets the first cell, as on a grid-sized map.
            cells = torch.cat([summary[:, :, 0, 0] * grid / (height * width) ** 0.5, cells[:, 1:]], 1)
        cells = self.output(self.hidden(cells.to(next(self.parameters()).dtype)))
        cells = cells.to(spectrum.dtype).view(-1, 1, grid, grid)
        return apply_separable(cells, rows.T * height, columns.T * width)

    def _summarise(self, spectrum: Tensor) -> Tensor:
        parts = []
        if "mean" in self.pooling:
            parts.append(spectrum.sum(1, keepdim=True) / spectrum.shape[1])
        if "max" in self.pooling:
            # amax is the quicker forward, and max, which keeps its indices, the quicker backward.
            parts.append(spectrum.max(1, keepdim=True).values if spectrum.requires_grad else spectrum.amax(1, True))
        return torch.stack(parts).sum(0)

    def forward(self, x: Tensor) -> Tensor:
        """Denoise (N, C, H, W) features of any size."""
        with torch.autocast(x.device.type, enabled=False):
            features = at_least_float32(x)
            spectrum = dct2(features) if self.dct else features
            change = self.gate(spectrum) - 1
            if self.blend is not None:
                change = change * self.blend
            # Adding the change, not rebuilding the map, makes a zero blend an exact identity.
            if not self.dct:
                return torch.addcmul(features, features, change).to(x.dtype)
            if torch.is_grad_enabled():
                return (features + idct2(spectrum * change)).to(x.dtype)
            return idct2(spectrum.mul_(change)).add_(features).to(x.dtype)
