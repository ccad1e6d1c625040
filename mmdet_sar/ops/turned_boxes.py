"""Turned boxes as (..., 6) x, y, length, width, and the cosine and sine of the long side's angle.

They use only operators that ONNX has.
"""

from __future__ import annotations

import torch
from torch import Tensor

_TINY = 1e-6


def frames(boxes: Tensor) -> Tensor:
    """Return (..., 2, 2): unit vectors along and across."""
    cos, sin = boxes[..., 4], boxes[..., 5]
    return torch.stack([torch.stack([cos, sin], -1), torch.stack([-sin, cos], -1)], -2)


def corners(boxes: Tensor) -> Tensor:
    """Return (..., 4, 2), clockwise in an image, with a long side first."""
    square = boxes.new_tensor([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    return (square * boxes[..., None, 2:4]) @ frames(boxes) + boxes[..., None, :2]


def ellipses(boxes: Tensor) -> Tensor:
    """Return the inscribed ellipses as (..., 5) x, y, and the xx, yy and xy of their matrices."""
    x, y, length, width, cos, sin = boxes.unbind(-1)
    long, short = length.square() / 4, width.square() / 4
    spreads = [long * cos * cos + short * sin * sin, long * sin * sin + short * cos * cos, (long - short) * cos * sin]
    return torch.stack([x, y, *spreads], -1)


def ellipse_bounds(shapes: Tensor) -> Tensor:
    """Return x1, y1, x2, y2 around (..., 5) ellipses."""
    reach = shapes[..., 2:4].sqrt()
    return torch.cat([shapes[..., :2] - reach, shapes[..., :2] + reach], -1)


def likeness(one: Tensor, other: Tensor) -> Tensor:
    """Compare ellipses as Gaussians: one less their Hellinger distance, which is ProbIoU (Llerena et al. 2021)."""

    def determinant(shapes: Tensor) -> Tensor:
        return (shapes[..., 2] * shapes[..., 3] - shapes[..., 4].square()).clamp(min=_TINY)

    (dx, dy), both = (one[..., :2] - other[..., :2]).unbind(-1), (one + other) / 2
    # A uniform box has a third of the spread that its ellipse's matrix states.
    apart = 3 / 8 * (both[..., 3] * dx * dx + both[..., 2] * dy * dy - 2 * both[..., 4] * dx * dy) / determinant(both)
    unlike = determinant(both).log() / 2 - (determinant(one).log() + determinant(other).log()) / 4
    return 1 - (1 - torch.exp(-(apart + unlike).clamp(1e-4, 50))).sqrt()


def _edge_sum(starts: Tensor, half: Tensor, slack: float) -> tuple[Tensor, Tensor]:
    """Clip a quadrilateral's edges to a box that is centred on 0. Return their starts and steps."""
    steps = starts[..., [1, 2, 3, 0], :] - starts
    safe = torch.where(steps.abs() < _TINY, torch.full_like(steps, _TINY), steps)
    first, second = (-half - slack - starts) / safe, (half + slack - starts) / safe
    enter = torch.minimum(first, second).amax(-1, keepdim=True).clamp(0, 1)
    leave = torch.maximum(first, second).amin(-1, keepdim=True).clamp(0, 1)
    return starts + enter * steps, (leave - enter).clamp(min=0) * steps


def shared_area(one: Tensor, other: Tensor) -> Tensor:
    """Return the exact area that (N, 6) boxes share, pair by pair."""
    # Green's theorem: the shared part is bounded by each box's edges where they lie within the other.
    shared = one.new_zeros(())
    for outer, inner, slack in ((one, other, 1e-3), (other, one, -1e-3)):
        into = frames(outer).transpose(-1, -2)
        moved = torch.cat([inner[:, :2] - outer[:, :2], inner[:, 2:]], 1)
        starts, steps = _edge_sum(corners(moved) @ into, outer[:, None, 2:4] / 2, slack)
        starts = starts + (outer[:, None, :2] - one[:, None, :2]) @ into
        shared = shared + (starts[..., 0] * steps[..., 1] - starts[..., 1] * steps[..., 0]).sum(-1) / 2
    return shared.clamp(min=0)
