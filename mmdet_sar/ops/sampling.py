"""Bilinear sampling as a weighted gather: the core of every deformable and RoI operator.

Pixel centres lie at whole coordinates. A map is a table with one row of channels for each pixel,
so a sample reads four contiguous rows.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Tap(NamedTuple):
    """A pixel along one axis and its share in a sample."""

    pixel: Tensor
    weight: Tensor


def at_least_float32(x: Tensor) -> Tensor:
    """Half precision cannot tell positions apart on a large map."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def pixel_table(x: Tensor) -> Tensor:
    """Turn (N, C, H, W) into (N·H·W, C). Channels-last input is not copied."""
    return x.contiguous(memory_format=torch.channels_last).permute(0, 2, 3, 1).reshape(-1, x.shape[1])


def in_layout_of(result: Tensor, x: Tensor) -> Tensor:
    """Give a channels-last result the memory format of the input, as torch's own operators do."""
    return result.contiguous() if x.is_contiguous() else result


def linear_taps(position: Tensor, size: int) -> tuple[Tap, Tap]:
    """Return the pixels before and after each position. Those outside the axis weigh nothing."""
    before = position.detach().floor()
    fraction = position - before
    # A NaN position keeps its NaN weight, but must not become a wild index.
    before = before.nan_to_num()
    taps = []
    # At −1 exactly, where every zero offset at a padded edge lies, mmcv gives the position no gradient.
    for pixel, weight in ((before, 1 - fraction), (before + 1, fraction * (position > -1))):
        inside = pixel.clamp(0, size - 1)
        taps.append(Tap(inside.long(), weight * (inside == pixel)))
    return taps[0], taps[1]


def weighted_gather(table: Tensor, index: Tensor, weight: Tensor, starts: Tensor | None = None) -> Tensor:
    """Sum weighted rows of ``table``: one sum for each row of ``index``, or for each run from ``starts``."""
    if weight.requires_grad and not table.requires_grad:
        # torch 2.1 fails an internal assertion when only the weights need a gradient.
        table = table.detach().requires_grad_()
    return F.embedding_bag(index, table, starts, mode="sum", per_sample_weights=weight)
