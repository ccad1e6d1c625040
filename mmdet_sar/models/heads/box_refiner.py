"""A second look at a turned box, through the features along it, past its ends and beside it."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdet_sar.ops import turned_boxes
from mmdet_sar.ops.sampling import weighted_gather

_ALONG, _ACROSS = (-0.8, -0.5, -0.27, 0.0, 0.27, 0.5, 0.8), (-1.2, -0.5, 0.0, 0.5, 1.2)
_TRAITS = 8


class Refined(NamedTuple):
    """Turned and upright boxes, the true length and width of what they hold, and the logit of their overlap."""

    turned: Tensor
    upright: Tensor
    sizes: Tensor
    quality: Tensor


def _sample(level: Tensor, images: Tensor, points: Tensor) -> Tensor:
    """Interpolate (N, C, H, W) at (K, P, 2) cell positions in K ``images``. Past its edge a map is zero."""
    height, width = level.shape[2], level.shape[3]
    table, first = level.permute(0, 2, 3, 1).reshape(-1, level.shape[1]), points.floor()
    steps = points.new_tensor([(0, 0), (1, 0), (0, 1), (1, 1)])
    taps, nearness = (first[:, :, None] + steps).long(), 1 - ((points - first)[:, :, None] - steps).abs()
    x, y = taps[..., 0], taps[..., 1]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    rows = ((images[:, None, None] * height + y) * width + x) * inside
    weights = nearness[..., 0] * nearness[..., 1] * inside
    if torch.jit.is_tracing():
        return sum(table[rows[..., tap]] * weights[..., tap, None] for tap in range(4))  # type: ignore[return-value]
    mixed = weighted_gather(table, rows.reshape(-1, 4), weights.reshape(-1, 4))
    return mixed.view(*points.shape[:2], level.shape[1])


class BoxRefiner(nn.Module):
    """It sees whether an object goes on past the box, so a piece of a long ship scores low."""

    def __init__(self, in_channels: int, hidden: int, strides: Sequence[int]) -> None:
        super().__init__()
        self.strides = strides
        self.mix = nn.Linear(in_channels * (len(_ALONG) * len(_ACROSS) + 4), hidden)
        self.norm = nn.LayerNorm(hidden)
        self.modulate = nn.Sequential(nn.Linear(_TRAITS, 64), nn.ReLU(), nn.Linear(64, 2 * hidden))
        self.deepen = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.output = nn.Linear(hidden, 12)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def _points(self, boxes: Tensor, shapes: Tensor) -> Tensor:
        """A grid in the box's own frame, then where its ellipse touches the sides of the upright box."""
        grid = boxes.new_tensor([(along, across) for along in _ALONG for across in _ACROSS])
        turned = (grid * (boxes[:, None, 2:4] + 2)) @ turned_boxes.frames(boxes)
        touching = shapes[:, [2, 4, 4, 3]].reshape(-1, 2, 2) / shapes[:, 2:4, None].sqrt()
        return torch.cat([turned, -touching, touching], 1) + boxes[:, None, :2]

    def forward(self, features: Sequence[Tensor], images: Tensor, strides: Tensor, boxes: Tensor) -> Refined:
        """Refine (K, 6) boxes, each from the level of its stride. They must come in the order of the levels."""
        shapes = turned_boxes.ellipses(boxes)
        points = self._points(boxes, shapes) / strides[:, None, None]
        members = [(strides == stride).nonzero()[:, 0] for stride in self.strides]
        seen = torch.cat([_sample(level, images[own], points[own]) for level, own in zip(features, members)])

        sides, (cos, sin) = boxes[:, 2:4], boxes[:, 4:].unbind(1)
        length, width = (sides / strides[:, None]).log().unbind(1)
        traits = [
            length - 1.5,
            width,
            length - width - 1,
            strides.log() - 2,
            cos,
            sin,
            cos * cos - sin * sin,
            2 * cos * sin,
        ]
        gain, bias = self.modulate(torch.stack(traits, 1)).chunk(2, 1)
        hidden = (self.norm(self.mix(seen.flatten(1))) * (1 + gain) + bias).relu()
        move, grow, turn, edges, shrink, quality = self.output((hidden + self.deepen(hidden)).relu()).split(
            [2, 2, 1, 4, 2, 1], 1
        )

        frames = turned_boxes.frames(boxes)
        centres = boxes[:, :2] + ((move * (0.1 * sides + 1))[:, None] @ frames)[:, 0]
        sides = sides * torch.exp(0.2 * grow.clamp(-10, 10))
        direction = F.normalize(frames[:, 0] + 0.1 * turn * frames[:, 1], dim=1)
        bounds = turned_boxes.ellipse_bounds(shapes)
        upright = bounds + edges * (0.08 * (bounds[:, 2:] - bounds[:, :2]) + 1).repeat(1, 2)
        sizes = sides.detach() * torch.exp(0.3 * shrink.clamp(-10, 10))
        return Refined(torch.cat([centres, sides, direction], 1), upright, sizes, quality[:, 0])
