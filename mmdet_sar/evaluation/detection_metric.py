"""Detection scores that hold in dense scenes."""

from __future__ import annotations

import logging
import re
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from mmdet_sar.evaluation.coco_ap import ScoredImage, coco_precision
from mmdet_sar.evaluation.figures import save_beside_log
from mmdet_sar.evaluation.matching import Curve, match
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import stem_of
from mmdet_sar_core.files.text import read_image_names
from mmdet_sar_core.pictures.drawing import new_figure


def scored_image(sample: Mapping[str, Any]) -> ScoredImage:
    """Take truth and detections from a ``DetDataSample`` as a dictionary."""
    areas = corners = None
    if "instances" in sample:
        instances = sample["instances"]
        boxes, labels, ignored = ([each[key] for each in instances] for key in ("bbox", "bbox_label", "ignore_flag"))
        if all("area" in each for each in instances):
            areas = np.array([each["area"] for each in instances])
        if any("corners" in each for each in instances):
            corners = np.array([each.get("corners", np.full((4, 2), np.nan)) for each in instances])
    elif "bboxes" in sample.get("gt_instances", {}):
        parts = [part for part in (sample["gt_instances"], sample.get("ignored_instances", {})) if "bboxes" in part]
        boxes = [box for part in parts for box in getattr(part["bboxes"], "tensor", part["bboxes"]).tolist()]
        labels = [label for part in parts for label in part["labels"].tolist()]
        ignored = [index >= len(parts[0]["labels"]) for index in range(len(labels))]
    else:
        raise InputError("the test pipeline carries no labels; use SARDetDataset, or add LoadAnnotations after Resize")
    found = sample["pred_instances"]
    return ScoredImage(
        str(sample.get("img_path", "")),
        np.array(boxes, np.float64).reshape(-1, 4),
        np.array(labels, np.int64),
        np.array(ignored, bool),
        found["bboxes"].double().cpu().numpy(),
        found["labels"].cpu().numpy(),
        found["scores"].float().cpu().numpy(),
        areas,
        corners,
        found["corners"].double().cpu().numpy() if "corners" in found else None,
    )


def _membership(name: str, rule: str | Mapping[str, Any]) -> Callable[[ScoredImage], bool]:
    if isinstance(rule, str):
        stems = {stem_of(line) for line in read_image_names(Path(rule))}
        return lambda image: stem_of(image.name) in stems
    if not set(rule) <= {"include", "min_objects", "max_objects"}:
        raise InputError(f"the subset {name} has {list(rule)}; use a file, or include, min_objects and max_objects")
    return lambda image: bool(
        re.search(rule.get("include", ""), Path(image.name).stem)
        and rule.get("min_objects", 0) <= (~image.true_ignored).sum() <= rule.get("max_objects", np.inf)
    )


@METRICS.register_module()
class SARDetMetric(BaseMetric):
    """COCO AP with no cap on detections, and precision, recall and F1 at one IoU and score.

    Where the labels have turned boxes or outlines, AP is also given by the overlap of turned boxes.

    Args:
        iou_thr: IoU of a right detection, for precision, recall and F1.
        score_thr: Lowest score that counts for them.
        subsets: Names of groups of images to score as well. Each maps to a file that lists its images,
            or to a dict of ``include`` (a regular expression), ``min_objects`` and ``max_objects``.
        classwise: Also report each class's AP.
        choose_score_thr: Also report the threshold with the best F1. For validation data only.
        pr_curve: A PNG for the precision-recall curves. A relative path lies beside the run's log.
    """

    default_prefix = "sar"

    def __init__(
        self,
        iou_thr: float = 0.5,
        score_thr: float = 0.3,
        subsets: Mapping[str, str | Mapping[str, Any]] | None = None,
        classwise: bool = False,
        choose_score_thr: bool = False,
        pr_curve: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 < iou_thr <= 1:
            raise InputError(f"iou_thr={iou_thr} is not an IoU; use a value above 0 and up to 1")
        self.iou_thr, self.score_thr = iou_thr, score_thr
        self.subsets = {name: _membership(name, rule) for name, rule in (subsets or {}).items()}
        self.classwise, self.choose_score_thr, self.pr_curve = classwise, choose_score_thr, pr_curve

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results += map(scored_image, data_samples)

    def compute_metrics(self, results: list[ScoredImage]) -> dict[str, float]:
        lowest = -np.inf if self.choose_score_thr or self.pr_curve else self.score_thr
        matches = [match(image, self.iou_thr, lowest) for image in results]
        figures, curves = {}, {}
        for name, belongs in {"": lambda image: True, **self.subsets}.items():
            members = [index for index, image in enumerate(results) if belongs(image)]
            if not members:
                print_log(f"The subset {name} has no image, and so no scores", "current", logging.WARNING)
                continue
            images = [results[index] for index in members]
            curve = curves[name or "all"] = Curve.of(images, [matches[index] for index in members])
            scores = {**self._average_precision(images, in_detail=not name), **self._operating_point(curve)}
            figures.update({f"{name}/{key}" if name else key: value for key, value in scores.items()})
        figures["score_thr"] = self.score_thr
        overall = curves.get("all")
        if self.choose_score_thr and overall is not None and len(overall.scores):
            figures[f"best_F1@{self.iou_thr:.2f}"] = float(overall.f1.max())
            figures[f"best_score_thr@{self.iou_thr:.2f}"] = float(overall.scores[overall.f1.argmax()])
        if self.pr_curve:
            self._draw(curves, self.pr_curve)
        return figures

    def _average_precision(self, images: Sequence[ScoredImage], in_detail: bool) -> dict[str, float]:
        classes = 1 + max(int(image.true_labels.max(initial=0)) for image in images)
        precision = coco_precision(images, classes)
        parts = {"AP@0.50-0.95": precision[..., 0], "AP@0.50": precision[0, ..., 0], "AP@0.75": precision[5, ..., 0]}
        if in_detail:
            for area, size in enumerate(("small", "medium", "large"), 1):
                parts[f"AP_{size}@0.50-0.95"] = precision[..., area]
        if any(image.true_corners is not None for image in images):
            turned = coco_precision(images, classes, turned=True)[..., 0]
            parts.update({"oriented_AP@0.50-0.95": turned, "oriented_AP@0.50": turned[0]})
        if self.classwise:
            for label, name in zip(range(classes), (self.dataset_meta or {}).get("classes", range(classes))):
                parts[f"{name}/AP@0.50-0.95"] = precision[:, :, label, 0]
                parts[f"{name}/AP@0.50"] = precision[0, :, label, 0]
        # With no true box AP is undefined: -1 for the headline figures, as in COCO, and left out for the rest.
        undefined = dict.fromkeys(list(parts)[:3], -1.0)
        return {**undefined, **{key: float(part[part >= 0].mean()) for key, part in parts.items() if (part >= 0).any()}}

    def _operating_point(self, curve: Curve) -> dict[str, float]:
        values = zip(("precision", "recall", "F1"), curve.at(self.score_thr))
        return {f"{name}@{self.iou_thr:.2f}": value for name, value in values}

    def _draw(self, curves: Mapping[str, Curve], path: str) -> None:
        figure = new_figure(5.5, 5)
        axes = figure.subplots()
        for name, curve in curves.items():
            (line,) = axes.plot(curve.recall, curve.precision, label=name.replace("$", r"\$"))
            precision, recall, _ = curve.at(self.score_thr)
            axes.plot(recall, precision, "o", color=line.get_color())
        title = f"IoU {self.iou_thr:.2f}; dots at score {self.score_thr:g}"
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.01), title=title)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower left")
        save_beside_log(figure, path)
