"""Outlines in a pipeline. They travel as mmdet's polygon masks, which its flips, crops and resizes all move."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import PolygonMasks

from mmdet_sar_core.boxes.outlines import area, convex, cut_to, envelope, rectangle, turned_box, upright_corners

# In a narrower object, blur is too large a part to be guessed.
_WIDE_ENOUGH = 10


class Shape(NamedTuple):
    """An object's convex ``outline``, which is only its upright box unless ``oriented``, and any true ``hull``."""

    outline: np.ndarray
    label: int
    oriented: bool = True
    ignored: bool = False
    hull: np.ndarray | None = None

    def moved(self, matrix: np.ndarray, shift: Any) -> Shape:
        hull = None if self.hull is None else self.hull @ matrix + shift
        return self._replace(outline=self.outline @ matrix + shift, hull=hull)

    def cut_to(self, size: Any, min_visible: float) -> Shape | None:
        """Return what shows of it, which is ignored if that is under ``min_visible`` of its area."""
        seen = cut_to(self.outline, *size)
        if seen is self.outline:
            return self
        share = area(seen) / max(area(self.outline), 1e-9)
        if not share:
            return None
        ignored = self.ignored or share < min_visible or np.ptp(seen, axis=0).min() < 1.5
        return self._replace(outline=seen, ignored=bool(ignored), hull=None)


def polygons_of(mask: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return an object's outline and then its hull, as far as it has them."""
    return [points for points in (part.reshape(-1, 2) for part in mask) if area(points)]


def shapes_in(results: dict) -> list[Shape]:
    boxes = results["gt_bboxes"].numpy().astype(float)
    masks = getattr(results.get("gt_masks"), "masks", [[]] * len(boxes))
    shapes = []
    for box, label, ignored, mask in zip(boxes, results["gt_bboxes_labels"], results["gt_ignore_flags"], masks):
        outline, *hull = polygons_of(mask) or [None]  # type: ignore[list-item]
        oriented = outline is not None
        shapes.append(Shape(outline if oriented else upright_corners(box), label, oriented, ignored, *hull[:1]))
    return shapes


def _masks(shapes: Sequence[Shape], height: int, width: int) -> PolygonMasks:
    # A polygon of zeros is mmdet's own sign for none.
    parts = [
        [part.ravel() for part in (shape.outline, shape.hull) if part is not None] if shape.oriented else [np.zeros(6)]
        for shape in shapes
    ]
    return PolygonMasks(parts, height, width)


def put_shapes(results: dict, shapes: Sequence[Shape]) -> None:
    """Make ``shapes`` the labels of ``results["img"]``."""
    boxes = np.array([envelope(shape.outline) for shape in shapes], np.float32).reshape(-1, 4)
    results.update(
        img_shape=results["img"].shape[:2],
        gt_bboxes=HorizontalBoxes(boxes),
        gt_bboxes_labels=np.array([shape.label for shape in shapes], np.int64),
        gt_ignore_flags=np.array([shape.ignored for shape in shapes], bool),
    )
    if "gt_masks" in results:
        results["gt_masks"] = _masks(shapes, *results["img_shape"])


@TRANSFORMS.register_module()
class LoadSAROutlines(LoadAnnotations):
    """``LoadAnnotations``, and in ``gt_masks`` the outlines of the objects that have one.

    Args:
        blur: By how many pixels the outline of a wide object is longer and wider than the object itself.
            With it, ``OrientedSARHead`` learns true sizes from these labels too.
        offset: How far left of and above their objects the labels lie: 0.5 if they are pixel indices.
            ``ObjectMosaic`` keeps them so, where a mirror would turn the offset into noise.
    """

    def __init__(self, blur: float | None = None, offset: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.blur, self.offset = blur, offset

    def _shape(self, instance: dict) -> Shape:
        box, outline, hull = np.array(instance["bbox"], float), instance.get("outline"), instance.get("hull")
        if outline is None:
            return Shape(upright_corners(box), instance["bbox_label"], oriented=False)
        outline = convex(outline)
        # An outline through the centres of the edge pixels is a pixel smaller than its box.
        own = envelope(outline)
        if np.abs(own - box).max() <= 1.5:
            outline = (outline - own[:2]) / (own[2:] - own[:2]) * (box[2:] - box[:2]) + box[:2]
        if hull is None and self.blur is not None:
            x, y, length, width, angle = turned_box(outline)
            hull = rectangle(x, y, length - self.blur, width - self.blur, angle) if width >= _WIDE_ENOUGH else None
        return Shape(outline, instance["bbox_label"], hull=hull)

    def transform(self, results: dict) -> dict:
        results = super().transform(results)
        shapes = [self._shape(instance) for instance in results.get("instances", [])]
        results.update(gt_masks=_masks(shapes, *results["ori_shape"]), label_offset=self.offset)
        return results
