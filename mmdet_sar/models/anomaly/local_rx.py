"""RX against each pixel's own surroundings."""

from __future__ import annotations

import numpy as np
import torch

_RIDGE = 1e-9
_VALUES_AT_ONCE = 2**21


def _window(centres: torch.Tensor, side: int, length: int) -> torch.Tensor:
    """At an edge a window moves inwards and keeps its size, as in Spectral Python."""
    return (centres - side // 2).clamp(0, length - side)[:, None] + torch.arange(side)


def local_rx(white: np.ndarray, valid: np.ndarray, area: tuple[slice, slice], inner: int, outer: int) -> np.ndarray:
    """Score the ``area`` of an (H, W, K) whitened cube against the valid pixels between two windows."""
    height, width, depth = white.shape
    table, usable = torch.from_numpy(white).reshape(height * width, depth), torch.from_numpy(valid).flatten()
    pixels = torch.arange(height * width).view(height, width)[area]
    scores = []
    for chunk in pixels.flatten().split(max(_VALUES_AT_ONCE // (outer**2 * max(depth, 1)), 1)):
        sides, guarded = [], []
        for centres, length in ((chunk // width, height), (chunk % width, width)):
            around, guard = _window(centres, outer, length), _window(centres, inner, length)
            sides.append(around)
            guarded.append((around >= guard[:, :1]) & (around <= guard[:, -1:]))
        ring = ~(guarded[0][:, :, None] & guarded[1][:, None])
        index = (sides[0][:, :, None] * width + sides[1][:, None])[ring].view(len(chunk), -1)
        samples, weight = table[index], usable[index, None]
        count = weight.sum(1, keepdim=True)
        mean = samples.mul_(weight).sum(1, keepdim=True) / count.clamp(min=1)
        samples.sub_(mean).mul_(weight)
        covariance = samples.transpose(1, 2) @ samples / (count - 1).clamp(min=1)
        # Beside nodata there may be fewer samples than directions; the scene's own variance then fills in.
        shortfall = (1 - count[:, 0] / (depth + 1.0)).clamp(min=0)
        covariance.diagonal(dim1=1, dim2=2).add_(_RIDGE + shortfall)
        offset = (table[chunk, None] - mean).transpose(1, 2)
        scores.append(
            torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), offset, upper=False).square().sum((1, 2))
        )
    return torch.cat(scores).view(pixels.shape).numpy()
