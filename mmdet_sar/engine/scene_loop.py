"""Score whole labelled scenes with tools/test.py, tiled and merged as ``mmdet-sar detect`` does."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any

import torch
from mmdet.registry import LOOPS
from mmengine.runner import Runner, TestLoop
from mmengine.structures import InstanceData

from mmdet_sar.engine.fast_training import bare_model
from mmdet_sar.running.predictors import TorchDetector
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.jobs.scene_detection import DetectionJob, TileDetector
from mmdet_sar_core.pictures.overviews import overview
from mmdet_sar_core.tiling.engine import run_scene


def _read_no_pixels(dataset: dict) -> None:
    if dataset.get("tile") or dataset.get("regions"):
        raise InputError("SceneTestLoop scores whole scenes; drop the test set's tile and regions, or use TestLoop")
    if "pipeline" in dataset:
        dataset["pipeline"] = [{"type": "PackDetInputs"}]
    for inner in dataset.get("datasets", [dataset["dataset"]] if "dataset" in dataset else []):
        _read_no_pixels(inner)


@LOOPS.register_module()
class SceneTestLoop(TestLoop):
    """Use as ``test_cfg``, with a ``SARDetDataset``. ``tile`` and ``scale`` are those of ``detect``."""

    def __init__(
        self, runner: Runner, dataloader: dict, evaluator: Any, tile: int | None = None, scale: float | None = None
    ) -> None:
        dataloader = copy.deepcopy(dataloader)
        _read_no_pixels(dataloader["dataset"])
        super().__init__(runner, dataloader, evaluator)
        self.tile, self.scale = tile, scale

    @cached_property
    def detector(self) -> TileDetector:
        """Made at first use, when the checkpoint has been loaded."""
        model = copy.deepcopy(bare_model(self.runner))
        model.cfg, model.dataset_meta = self.runner.cfg, self.dataloader.dataset.metainfo
        return TileDetector(TorchDetector(model, next(model.parameters()).device), self.tile, self.scale)

    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook("before_test_iter", batch_idx=idx, data_batch=data_batch)
        samples, data_batch["inputs"] = data_batch["data_samples"], []
        for sample in samples:
            with self.detector.open(sample.img_path) as raster:
                boxes = run_scene(
                    DetectionJob(self.detector, raster), self.detector.compute, self.detector.predictor.on_gpu, None
                )
                sample.set_metainfo({"ori_shape": (raster.height, raster.width)})
                if any(getattr(hook, "draw", False) for hook in self.runner.hooks):
                    scaled, factor = overview(raster, 4096)
                    data_batch["inputs"].append(torch.from_numpy(scaled).permute(2, 0, 1))
                    sample.set_metainfo({"scale_factor": (1 / factor, 1 / factor)})
            upright, scores, labels, corners, _ = map(torch.from_numpy, boxes)
            sample.pred_instances = InstanceData(bboxes=upright, scores=scores, labels=labels, corners=corners)
        self.evaluator.process(data_samples=samples, data_batch=data_batch)
        self.runner.call_hook("after_test_iter", batch_idx=idx, data_batch=data_batch, outputs=samples)
