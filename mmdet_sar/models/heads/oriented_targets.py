"""What ``OrientedSARHead`` should predict: the truth as turned boxes, and the cells that answer for each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from mmdet.structures.bbox import bbox_overlaps, get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

from mmdet_sar.datasets.transforms.outlines import polygons_of
from mmdet_sar.ops import turned_boxes
from mmdet_sar_core.boxes.outlines import turned_box

# An object suits the levels on which it is this many cells long.
_FEWEST_CELLS, _MOST_CELLS = 1.5, 24


class Truth(NamedTuple):
    """Upright and turned boxes, which are the same unless ``oriented``; and true sizes, 0 where unknown."""

    upright: Tensor
    turned: Tensor
    oriented: Tensor
    sizes: Tensor
    labels: Tensor

    @classmethod
    def of(cls, instances: InstanceData) -> Truth:
        upright = get_box_tensor(instances.bboxes).float()
        masks = getattr(instances.get("masks"), "masks", [[]] * len(upright))
        rows = np.zeros((len(upright), 9), np.float32)
        for row, (x1, y1, x2, y2), mask in zip(rows, upright.tolist(), masks):
            fitted = [turned_box(points) for points in polygons_of(mask)]
            x, y, length, width, angle = fitted[0] if fitted else ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, 0)
            row[:7] = x, y, max(length, 1), max(width, 1), np.cos(angle), np.sin(angle), bool(fitted)
            row[7:] = fitted[1][2:4] if fitted[1:] else 0
        table = torch.from_numpy(rows).to(upright.device)
        return cls(upright, table[:, :6], table[:, 6] > 0, table[:, 7:], instances.labels)

    def take(self, chosen: Tensor) -> Truth:
        return Truth(*(values[chosen] for values in self))

    @classmethod
    def joined(cls, parts: list[Truth]) -> Truth:
        return cls(*map(torch.cat, zip(*parts)))

    def agreement(self, shapes: Tensor, upright: Tensor | None = None) -> Tensor:
        """Compare with as many ellipses, or with their ``upright`` boxes where the truth has no direction."""
        upright = turned_boxes.ellipse_bounds(shapes) if upright is None else upright
        turned = turned_boxes.likeness(shapes, turned_boxes.ellipses(self.turned))
        return torch.where(self.oriented, turned, bbox_overlaps(upright, self.upright, is_aligned=True))


def _cells_within(truth: Truth, cells: Tensor) -> tuple[Tensor, Tensor]:
    """Pair objects with the cells in them. A thin object counts as a cell and a half wide."""
    objects, chosen = [], []
    strides, counts = cells[:, 2].unique_consecutive(return_counts=True)
    lengths, first = truth.turned[:, 2:4].amax(1), 0
    for stride, count in zip(strides.tolist(), counts.tolist()):
        long_enough = (lengths >= _FEWEST_CELLS * stride) | (first == 0)
        suited = (long_enough & ((lengths <= _MOST_CELLS * stride) | (first + count == len(cells)))).nonzero()[:, 0]
        boxes = truth.turned[suited]
        places = (cells[first : first + count, :2] - boxes[:, None, :2]) @ turned_boxes.frames(boxes).transpose(1, 2)
        half = boxes[:, None, 2:4].clamp(min=1.5 * stride) / 2
        index, cell = ((places[..., 0].abs() <= half[..., 0]) & (places[..., 1].abs() <= half[..., 1])).nonzero().T
        objects.append(suited[index])
        chosen.append(cell + first)
        first += count
    return torch.cat(objects), torch.cat(chosen)


def _largest_by(groups: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


def assign(truth: Truth, cells: Tensor, scores: Tensor, shapes: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give each object the ``most`` cells that predict it best, as TOOD does (Feng et al. 2021).

    Returns the cells, their objects, and target scores, which are 1 for an object's best cell.
    """
    objects, chosen = _cells_within(truth, cells)
    fit = truth.take(objects).agreement(shapes[chosen]).clamp(min=1e-3)
    # A cell within two objects goes to the one that it fits better.
    own = fit >= _largest_by(chosen, fit, len(cells))
    objects, chosen, fit = objects[own], chosen[own], fit[own]
    merit = fit.pow(3) * scores[chosen, truth.labels[objects]].clamp(min=1e-3).pow(0.3)
    order = (objects.double() - merit.double()).argsort()
    objects, chosen, fit = objects[order], chosen[order], fit[order]
    best = torch.arange(len(objects), device=fit.device) - torch.searchsorted(objects, objects) < most
    objects, chosen, fit = objects[best], chosen[best], fit[best]
    return chosen, objects, (fit / _largest_by(objects, fit, len(truth.labels))).square()
