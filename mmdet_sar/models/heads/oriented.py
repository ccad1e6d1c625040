"""A one-stage head for turned boxes, which learns from any mix of outlines and upright boxes."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.utils import unpack_gt_instances
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps, get_box_tensor
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmdet_sar.models.heads.box_refiner import BoxRefiner
from mmdet_sar.models.heads.oriented_targets import Truth, assign
from mmdet_sar.ops import turned_boxes
from mmdet_sar.ops.turned_nms import turned_nms

_DEFAULT_TEST_CFG = {
    "score_thr": 0.05,
    "nms": {"type": "nms", "iou_threshold": 0.4},
    "max_per_img": 5000,
    "near_peak": 0.5,
    "vote_iou": 0.6,
}
_CELLS_AN_OBJECT, _SECOND_LOOKS, _HARD_CELLS = 7, 160, 32
_NESTED_SHARE = 0.55


class Detections(NamedTuple):
    """A row for each object of a batch, and each image's highest first score."""

    upright: Tensor
    scores: Tensor
    labels: Tensor
    images: Tensor
    corners: Tensor
    sizes: Tensor
    peaks: Tensor


def _first_ellipses(cells: Tensor, codes: Tensor) -> Tensor:
    """Decode (..., 5) offset, log size, and log aspect times the doubled angle's cosine and sine, which has no seam."""
    strides, (u, v) = cells[..., 2], codes[..., 3:].clamp(-2.5, 2.5).unbind(-1)
    aspect = (u * u + v * v + 1e-6).sqrt()
    spread = (1.5 * strides * codes[..., 2].clamp(-3, 4).exp()).square()
    mean, lean = spread * (aspect.exp() + (-aspect).exp()) / 2, spread * (aspect.exp() - (-aspect).exp()) / 2 / aspect
    centres = cells[..., :2] + codes[..., :2] * strides[..., None]
    return torch.cat([centres, torch.stack([mean + lean * u, mean - lean * u, lean * v], -1)], -1)


def _as_boxes(shapes: Tensor) -> Tensor:
    x, y, xx, yy, xy = shapes.unbind(-1)
    lean = ((xx - yy).square() / 4 + xy.square() + 1e-9).sqrt()
    doubled = ((xx - yy) / 2 / lean).clamp(-1, 1)
    cos, sin = ((1 + doubled) / 2).sqrt(), ((1 - doubled) / 2).sqrt()
    length, width = (2 * ((xx + yy) / 2 + sign * lean).clamp(min=0.01).sqrt() for sign in (1, -1))
    return torch.stack([x, y, length, width, cos, torch.where(xy < 0, -sin, sin)], -1)


def _jittered(boxes: Tensor) -> Tensor:
    """First guesses are better on training images than on others, so half of them are spoilt a little."""
    noise = torch.randn_like(boxes) * (torch.rand_like(boxes[:, :1]) < 0.5)
    frames, sides = turned_boxes.frames(boxes), boxes[:, 2:4]
    centres = boxes[:, :2] + ((noise[:, :2] * 0.06 * sides)[:, None] @ frames)[:, 0]
    direction = F.normalize(frames[:, 0] + noise[:, 4:5] * 0.12 * sides[:, 1:] / sides[:, :1] * frames[:, 1], dim=1)
    return torch.cat([centres, sides * torch.exp(0.1 * noise[:, 2:4]), direction], 1)


def _focal(logits: Tensor, targets: Tensor, power: float) -> Tensor:
    surprise = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return surprise * (logits.sigmoid() - targets).abs().pow(power)


def _giou_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    return 1 - bbox_overlaps(boxes, truth, "giou", is_aligned=True)


@MODELS.register_module()
class OrientedSARHead(BaseDenseHead):
    """Every cell guesses a class and a turned box, and the likely guesses get a second look along that box.

    Predictions have upright ``bboxes``, (N, 4, 2) ``corners``, and ``sizes``: the length and width of the object
    itself where the labels gave hulls, or else of the box. One object gets one box, whatever its class.
    It has its own assigner and losses, and ignores ``train_cfg``.

    Args:
        strides: Those of the neck's outputs.
        refiner_channels: Width of the second look.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        strides: Sequence[int] = (8, 16, 32, 64, 128),
        feat_channels: int = 64,
        stacked_convs: int = 2,
        refiner_channels: int = 256,
        train_cfg: Any = None,
        test_cfg: Any = None,
        init_cfg: Any = None,
    ) -> None:
        super().__init__(init_cfg)
        self.num_classes, self.strides = num_classes, tuple(strides)
        self.test_cfg = ConfigDict({**_DEFAULT_TEST_CFG, **(test_cfg or {})})
        widths = [in_channels, *[feat_channels] * stacked_convs]
        self.tower = nn.Sequential(*(ConvModule(*pair, 3, padding=1) for pair in zip(widths, widths[1:])))
        self.conv_cls = nn.Conv2d(widths[-1], num_classes, 3, padding=1)
        self.conv_box = nn.Conv2d(widths[-1], 5, 3, padding=1)
        self.refiner = BoxRefiner(in_channels, refiner_channels, self.strides)
        for layer, bias in ((self.conv_cls, -4.6), (self.conv_box, 0.0)):
            nn.init.normal_(layer.weight, std=0.003)
            nn.init.constant_(layer.bias, bias)  # type: ignore[arg-type]

    def convolve(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return each level's class logits and box codes, joined. This part bears a low precision."""
        weight, bias = (torch.cat(pair) for pair in zip(self.conv_cls.parameters(), self.conv_box.parameters()))
        return tuple(F.conv2d(self.tower(level), weight, bias, padding=1) for level in features)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return (cells, 3) x, y and stride, and for each image and cell the class logits and the box code."""
        cells, outputs = [], self.convolve(features)
        for level, stride in zip(outputs, self.strides):
            y, x = torch.meshgrid(
                *(torch.arange(level.shape[axis], device=level.device) for axis in (2, 3)), indexing="ij"
            )
            cells.append(torch.stack([x, y, torch.ones_like(x)], -1).reshape(-1, 3).float() * stride)
        joined = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in outputs], 1).float()
        return torch.cat(cells), joined[..., : self.num_classes], joined[..., self.num_classes :]

    def loss(self, x: tuple[Tensor, ...], batch_data_samples: Any) -> dict[str, Tensor]:
        instances, ignored, _ = unpack_gt_instances(batch_data_samples)
        cells, logits, codes = self(x)
        return self.loss_by_feat(x, cells, logits, codes, [Truth.of(each) for each in instances], ignored)

    def loss_by_feat(  # type: ignore[override]
        self,
        features: Sequence[Tensor],
        cells: Tensor,
        logits: Tensor,
        codes: Tensor,
        truths: list[Truth],
        ignored: list,
    ) -> dict[str, Tensor]:
        shapes = _first_ellipses(cells, codes)
        targets, counted = torch.zeros_like(logits), torch.ones_like(logits[..., 0])
        firsts: list[Any] = []
        seconds = []
        with torch.no_grad():
            for image, (truth, scores) in enumerate(zip(truths, logits.sigmoid())):
                if ignored[image] is not None and len(ignored[image]):
                    boxes = get_box_tensor(ignored[image].bboxes)[:, None]
                    within = (cells[:, :2] >= boxes[..., :2] - 2) & (cells[:, :2] <= boxes[..., 2:] + 2)
                    counted[image] = ~within.all(2).any(0)
                chosen, objects, wanted = assign(truth, cells, scores, shapes[image], _CELLS_AN_OBJECT)
                targets[image, chosen, truth.labels[objects]], counted[image, chosen] = wanted, 1
                firsts.append((torch.full_like(chosen, image), chosen, wanted, truth.take(objects)))
                # The second look trains on the objects' cells, and on the others that score highest.
                others = (scores.amax(1) * counted[image]).index_fill(0, chosen, 0)
                hard = others.topk(min(_HARD_CELLS, len(others))).indices
                looked = torch.cat([chosen[torch.randperm(len(chosen))[:_SECOND_LOOKS]], hard[others[hard] > 0.02]])
                seconds.append((torch.full_like(looked, image), looked))

        images, chosen, wanted = (torch.cat([first[part] for first in firsts]) for part in range(3))
        truth, found = Truth.joined([first[3] for first in firsts]), shapes[images, chosen]
        total = wanted.sum().clamp(min=10)
        misfit = 1 - truth.agreement(found) + 0.3 * _giou_loss(turned_boxes.ellipse_bounds(found), truth.upright)
        return {
            "loss_cls": (_focal(logits, targets, 2) * counted[..., None]).sum() / total * 2,
            "loss_first_box": (misfit * wanted).sum() / total * 1.5,
            **self._second_losses(features, cells, shapes.detach(), truths, *map(torch.cat, zip(*seconds))),
        }

    def _second_losses(
        self,
        features: Sequence[Tensor],
        cells: Tensor,
        shapes: Tensor,
        truths: list[Truth],
        images: Tensor,
        looked: Tensor,
    ) -> dict[str, Tensor]:
        order = looked.argsort()
        images, looked = images[order], looked[order]
        boxes = _jittered(_as_boxes(shapes[images, looked]))
        refined = self.refiner(features, images, cells[looked, 2], boxes)

        # Each guess answers for the object that it is most like, if any.
        truth = Truth.joined(truths)
        owners = torch.cat([torch.full_like(each.labels, image) for image, each in enumerate(truths)])
        rows, objects = (images[:, None] == owners).nonzero().T
        fits = boxes.new_zeros(len(boxes), len(owners) + 1)
        fits[rows, objects] = truth.take(objects).agreement(turned_boxes.ellipses(boxes)[rows])
        fit, objects = fits.max(1)
        matched = fit > 0.35
        truth, (turned, upright, sizes, _) = truth.take(objects[matched]), (each[matched] for each in refined)

        shapes, weights = turned_boxes.ellipses(turned), fit[matched]
        total = weights.sum().clamp(min=10)
        likeness, overlap = truth.agreement(shapes), bbox_overlaps(upright, truth.upright, is_aligned=True)
        quality = torch.zeros_like(fit)
        quality[matched] = torch.where(truth.oriented, (likeness + overlap) / 2, overlap).detach()
        known = truth.sizes[:, 0] > 0
        errors = (sizes[known] / truth.sizes[known].clamp(min=0.3)).log().abs() @ sizes.new_tensor([1, 0.5])
        return {
            "loss_turned": ((1 - likeness) * weights * torch.where(truth.oriented, 1.5, 0.3)).sum() / total,
            "loss_upright": (_giou_loss(upright, truth.upright) * weights).sum() / total * 2,
            "loss_sizes": (errors * weights[known]).sum() / total,
            "loss_quality": F.binary_cross_entropy_with_logits(refined.quality, quality, reduction="sum") / total,
        }

    def _likely_cells(self, features: Sequence[Tensor], scores: Tensor) -> Tensor:
        """Mark the (N, cells) that score well, and not far worse than a neighbour."""
        start, peaks = 0, []
        for level in features:
            height, width = level.shape[2], level.shape[3]
            own = scores[:, start : start + height * width].reshape(-1, 1, height, width)
            peaks.append(F.max_pool2d(own, 3, 1, 1).flatten(1))
            start = start + height * width
        # The best cell always goes on, because ONNX Runtime's products fail on empty input.
        least = scores.max().clamp(max=self.test_cfg.score_thr)
        return (scores >= least) & (scores >= self.test_cfg.near_peak * torch.cat(peaks, 1))

    def detect(self, features: Sequence[Tensor]) -> Detections:
        """Return the boxes of all the images, best first. This can be traced."""
        cells, logits, codes = self(features)
        first_scores, labels = logits.sigmoid().max(2)
        chosen, images = self._likely_cells(features, first_scores).T.nonzero().unbind(1)
        guesses = _as_boxes(_first_ellipses(cells[chosen], codes[images, chosen]))
        refined = self.refiner(features, images, cells[chosen, 2], guesses)
        scores, order = (first_scores[images, chosen] * refined.quality.sigmoid()).sqrt().sort(descending=True)
        turned, upright, sizes, images, chosen = (each[order] for each in (*refined[:3], images, chosen))

        kept, better, worse, iou, nested = turned_nms(turned, images, self.test_cfg.nms.iou_threshold)
        # Boxes that agree are averaged. Ellipses can be, where angles cannot.
        values = torch.cat([turned_boxes.ellipses(turned), upright, sizes, torch.ones_like(scores)[:, None]], 1)
        values = values * scores[:, None].pow(4)
        votes = values[worse] * (iou > self.test_cfg.vote_iou)[:, None]
        values = values.scatter_add(0, better[:, None].expand_as(votes), votes)
        values = values / values[:, 11:].clamp(min=1e-30)
        corners = turned_boxes.corners(_as_boxes(values[:, :5]))
        # A piece of a ship, or a row of them taken for one. Now and then it is the right reading.
        scores = torch.where(nested, _NESTED_SHARE * scores, scores)
        strong = first_scores[images, chosen] >= self.test_cfg.score_thr
        kept = (kept & strong & (scores >= self.test_cfg.score_thr)).nonzero()[:, 0]
        kept = kept[scores[kept].argsort(descending=True)]
        found = (values[:, 5:9], scores, labels[images, chosen], images, corners, values[:, 9:11])
        return Detections(*(each[kept] for each in found), peaks=first_scores.amax(1))  # type: ignore[misc]

    def predict(self, x: tuple[Tensor, ...], batch_data_samples: Any, rescale: bool = False) -> list[InstanceData]:
        found, results = self.detect(x), []
        for image, sample in enumerate(batch_data_samples):
            upright = torch.minimum(found.upright.clamp(min=0), x[0].new_tensor(sample.img_shape[1::-1]).repeat(2))
            own = ((found.images == image) & (upright[:, 2:] > upright[:, :2]).all(1)).nonzero()[:, 0]
            own = own[: self.test_cfg.max_per_img]
            factor = upright.new_tensor(sample.get("scale_factor", (1, 1)) if rescale else (1, 1))
            corners = found.corners[own]
            sides = corners[:, 1:3] - corners[:, :2]
            results.append(
                InstanceData(
                    bboxes=upright[own] / factor.repeat(2),
                    scores=found.scores[own],
                    labels=found.labels[own],
                    corners=corners / factor,
                    sizes=found.sizes[own] * (sides / factor).norm(dim=2) / sides.norm(dim=2),
                )
            )
        return results
