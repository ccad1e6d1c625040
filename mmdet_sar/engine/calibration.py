"""Finish an anomaly model: its density and its threshold."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import torch
from mmdet.registry import DATASETS, HOOKS
from mmengine.dist import all_gather_object, broadcast, get_dist_info
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner
from torch import Tensor

from mmdet_sar.engine.fast_training import bare_model
from mmdet_sar_core.filters.tails import Tail, local_maxima
from mmdet_sar_core.tiling.heat import valid_pixels, whole_piece


def _embeddings(model: Any, image: Tensor, nodata: Tensor | None) -> Tensor:
    tiles = model.tiles(image, nodata)[1]
    pieces = (model.as_inputs([whole_piece(tile, holes, int(model.piece))]) for tile, holes in tiles)
    return torch.cat([model.head.embed(model.extract_feat(piece)).float().cpu() for piece in pieces])


def _maxima(model: Any, image: Tensor, nodata: Tensor | None) -> tuple[np.ndarray, int]:
    heat = model.image_heat(image, nodata)
    return local_maxima(heat), valid_pixels(heat)


@HOOKS.register_module()
class AnomalyCalibrationHook(Hook):
    """Freeze the backbone on time, and fit the density and the threshold before each checkpoint is saved.

    The training set's normal images, read as the test set's are, give the density. Those that it holds out give
    the threshold.
    """

    priority = "ABOVE_NORMAL"

    def before_train(self, runner: Runner) -> None:
        plain = {"pipeline": runner.cfg.test_dataloader.dataset.pipeline, "times": 1, "draws": None, "indices": None}
        self.parts = {
            part: DATASETS.build({**runner.cfg.train_dataloader.dataset, **plain, "part": part})
            for part in ("train", "calibration")
        }
        model = bare_model(runner)
        if model.input_size:
            model.piece.fill_(max(runner.train_dataloader.dataset[0]["inputs"].shape[1:]))

    def before_train_epoch(self, runner: Runner) -> None:
        model = bare_model(runner)
        model.frozen = model.freeze_after is not None and runner.epoch >= model.freeze_after

    def after_train_epoch(self, runner: Runner) -> None:
        saver = next(hook for hook in runner.hooks if isinstance(hook, CheckpointHook))
        if not (self.every_n_epochs(runner, saver.interval) or self.is_last_train_epoch(runner)):
            return
        model = bare_model(runner).eval()
        if hasattr(model.head, "fit"):
            model.head.fit(torch.cat(self._gather(model, "train", _embeddings)))
        maxima, areas = zip(*self._gather(model, "calibration", _maxima))
        model.calibrate(torch.tensor([each.max() for each in maxima]), self.parts["train"].false_alarms)
        model.area.fill_(np.mean(areas))
        model.tail.copy_(torch.tensor(Tail.of(np.concatenate(maxima), sum(areas))))
        runner.logger.info(f"Threshold {float(model.threshold):.3f} from {len(areas)} images")

    @torch.no_grad()
    def _gather(self, model: Any, part: str, compute: Callable[[Any, Tensor, Tensor | None], Any]) -> list:
        """Share the images among the ranks, each exactly once, and give every rank all of the results."""
        (rank, ranks), dataset = get_dist_info(), self.parts[part]
        # Batch-norm statistics differ among ranks, and the first rank's are the ones that get saved.
        for buffer in model.buffers():
            broadcast(buffer)
        samples = (dataset[index] for index in range(rank, len(dataset), ranks))
        own = [compute(model, sample["inputs"], sample.get("nodata")) for sample in samples]
        return [result for results in all_gather_object(own) for result in results]
