"""DenoDet's deformable group fully connected layer (Dai et al. 2024)."""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor, nn


class SelectBlock(nn.Module):
    """Mix branches at fractional branch indices that are predicted from the input."""

    EPS = 1e-15

    def __init__(self, features: int, branches: int) -> None:
        super().__init__()
        self.offsets = nn.Linear(features, branches, bias=False)

    def forward(self, x: Tensor, branches: Tensor) -> Tensor:
        """Map (N, F) and (N, B, F) to (N, F), a convex combination of the B branches."""
        offsets = self.offsets(x)
        offsets = offsets - offsets.amin(1, keepdim=True) + self.EPS
        span = offsets.amax(1, keepdim=True)
        position = offsets / span * (branches.shape[1] - 1)
        # Equal offsets, as on a blank map, would send back a gradient of 1 / EPS.
        position = torch.where(span > 1e-6, position, position.detach())
        below, above = position.floor(), position.ceil()
        shares = torch.cat([position - below, above - position], 1).softmax(1)
        # Comparing, not indexing: a diverged run then shows as NaN rather than an index error.
        chosen = torch.cat([below, above], 1)[..., None] == torch.arange(branches.shape[1], device=x.device)
        return ((shares[..., None] * chosen).sum(1)[..., None] * branches).sum(1)


class DeGroFC(nn.Module):
    """Grouped fully connected layers, one for each group count, mixed by a select block."""

    def __init__(self, features: int, groups: Sequence[int], activation: nn.Module) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv1d(features, features, 1, groups=count) for count in groups)
        self.activation = activation
        self.select = SelectBlock(features, len(groups)) if len(groups) > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        """Map (N, F) to (N, F)."""
        branches = self.activation(torch.stack([branch(x[..., None])[..., 0] for branch in self.branches], 1))
        return branches[:, 0] if self.select is None else self.select(x, branches)
