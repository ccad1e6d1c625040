"""Following a run: a line for each epoch, and the best weights."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from mmdet_sar.engine.fast_training import bare_model
from mmdet_sar.evaluation.coco_ap import ScoredImage
from mmdet_sar.evaluation.detection_metric import scored_image
from mmdet_sar_core.jobs.batches import Report


class Epoch(NamedTuple):
    """Epoch 0 is the start, and has no loss."""

    number: int
    loss: float
    metrics: dict[str, float]

    @property
    def scores(self) -> tuple[float, float]:
        return self.metrics["sar/AP@0.50"], self.metrics["sar/AP@0.50-0.95"]

    def __str__(self) -> str:
        scores = "AP50 {:.3f}, AP {:.3f}".format(*self.scores)
        return f"Epoch {self.number}: loss {self.loss:.3f}, {scores}" if self.number else f"Start: {scores}"


class EpochKeeper(Hook):
    """The best epoch has the highest sum of AP50 and AP, of those that are below the start in neither."""

    best: Epoch
    weights: dict[str, Tensor]
    images: list[ScoredImage]

    def __init__(self, report: Report) -> None:
        self.report = report
        self.epochs: list[Epoch] = []
        self._losses: list[float] = []
        self._seen: list[ScoredImage] = []

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self._losses.append(outputs["loss"].item())

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        self._seen += [scored_image(sample.to_dict()) for sample in outputs or ()]

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        epoch = Epoch(runner.epoch, float(np.mean(self._losses or np.nan)), dict(metrics or {}))
        self.epochs.append(epoch)
        self.report(str(epoch))
        holds = np.greater_equal(epoch.scores, self.epochs[0].scores).all()
        if not epoch.number or (holds and sum(epoch.scores) >= sum(self.best.scores)):
            self.best, self.images = epoch, self._seen
            self.weights = {key: value.cpu().clone() for key, value in bare_model(runner).state_dict().items()}
        self._losses, self._seen = [], []
