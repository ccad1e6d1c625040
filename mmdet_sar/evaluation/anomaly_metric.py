"""Scores of an anomaly detector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmdet_sar.evaluation.figures import save_beside_log
from mmdet_sar_core.jobs.anomaly_labels import auroc
from mmdet_sar_core.pictures.drawing import new_figure


@dataclass
class _Scored:
    score: float
    threshold: float
    anomalous: bool
    heat: np.ndarray | None
    mask: np.ndarray | None


@METRICS.register_module()
class SceneAnomalyMetric(BaseMetric):
    """Image AUROC and AP, pixel AUROC where there are masks, and the rates at the model's own threshold.

    Args:
        roc_curve: A PNG for the ROC curve. A relative path lies beside the run's log.
    """

    default_prefix = "anomaly"

    def __init__(self, roc_curve: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.roc_curve = roc_curve

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            mask = sample.get("mask")
            heat = None if mask is None else sample["heat"]
            self.results.append(_Scored(sample["score"], sample["threshold"], sample["anomalous"], heat, mask))

    def compute_metrics(self, results: list[_Scored]) -> dict[str, float]:
        from sklearn.metrics import average_precision_score, roc_curve

        scores, truth = np.array([each.score for each in results]), np.array([each.anomalous for each in results])
        alarms = scores > [each.threshold for each in results]
        parts = {"detection_rate": alarms[truth], "false_alarm_rate": alarms[~truth]}
        figures = {name: float(part.mean()) for name, part in parts.items() if part.size}
        if len(figures) < 2:
            return figures
        false_alarms, found, _ = roc_curve(truth, scores)
        figures["image_AUROC"] = auroc(scores[~truth], scores[truth])
        figures["image_AP"] = float(average_precision_score(truth, scores))
        figures["found_at_5%_false_alarms"] = float(found[false_alarms <= 0.05].max())
        pixels = [(each.heat, each.mask) for each in results if each.heat is not None and each.mask is not None]
        if any(mask.any() for _, mask in pixels):
            figures["pixel_AUROC"] = auroc(
                np.concatenate([heat[~mask] for heat, mask in pixels]),
                np.concatenate([heat[mask] for heat, mask in pixels]),
            )
        if self.roc_curve:
            figure = new_figure(5.5, 5)
            axes = figure.subplots()
            axes.plot(false_alarms, found)
            axes.plot(figures["false_alarm_rate"], figures["detection_rate"], "o", label="the stored threshold")
            axes.set(xlabel="false-alarm rate", ylabel="detection rate", title=f"AUROC {figures['image_AUROC']:.3f}")
            axes.grid(alpha=0.3)
            axes.legend(loc="lower right")
            save_beside_log(figure, self.roc_curve)
        return figures
