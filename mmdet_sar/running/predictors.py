"""Any trained model in PyTorch, as the core's jobs want it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np
import torch
from mmcv.transforms import Compose
from mmdet.models.detectors import BaseDetector
from mmdet.registry import TRANSFORMS
from mmdet.utils import get_test_pipeline_cfg
from mmengine.dataset import pseudo_collate
from mmengine.registry import DefaultScope

from mmdet_sar.models.anomaly.detector import PasteAnomalyDetector
from mmdet_sar.models.despecklers.base import BaseDespeckler
from mmdet_sar.running.devices import choose_device, for_inference
from mmdet_sar.running.models import description_of, load_model
from mmdet_sar_core.predictors.base import Predictor
from mmdet_sar_core.predictors.manifest import Manifest, own_scale
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import SceneLevels
from mmdet_sar_core.tiling.cores import own_cores

_CAPS = {"nms_pre": 100_000, "max_per_img": 100_000}
# Each proposal costs a pass of the second stage.
_PROPOSAL_CAPS = {"nms_pre": 10_000, "max_per_img": 4_000}
_WEAKEST_SCORE = 0.05


def lift_caps(model: Any) -> None:
    """Let a tile return every object, the doubtful ones too. mmdet's configs stop at 100."""
    for module in model.modules():
        stages = getattr(module, "test_cfg", None)
        for cfg in stages if isinstance(stages, (list, tuple)) else [stages]:
            if isinstance(cfg, dict) and "nms" in cfg:
                proposes = module is getattr(model, "rpn_head", None)
                caps = _PROPOSAL_CAPS if proposes else _CAPS
                cfg.update({key: max(cfg[key], most) for key, most in caps.items() if cfg.get(key, 0) > 0})
                if not proposes and "score_thr" in cfg:
                    cfg["score_thr"] = min(cfg["score_thr"], _WEAKEST_SCORE)


class TorchPredictor(Predictor):
    """Takes over a model that has its config as ``cfg``."""

    job: str
    kind: type

    def __init__(self, model: Any, device: torch.device) -> None:
        self.settings = description_of(model)
        self.model, self.device, self.on_gpu = for_inference(model, device), device, device.type != "cpu"
        self.manifest, self._threads = Manifest.of(self.job, self.settings), torch.get_num_threads()

    def predict(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def __call__(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        # A thread takes its number from the process when first asked, which would undo the setting.
        torch.get_num_threads()
        torch.set_num_threads(min(own_cores(), self._threads))
        try:
            with torch.no_grad():
                return self.predict(tiles, **others)
        finally:
            torch.set_num_threads(self._threads)


class TorchDetector(TorchPredictor):
    job, kind = "detect", BaseDetector

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__(model, device)
        lift_caps(model)
        steps = [step for step in get_test_pipeline_cfg(model.cfg)[1:] if not step["type"].startswith("Load")]
        steps = [step for step in steps if not own_scale(step)]
        scaling = next((number for number, step in enumerate(steps) if step["type"] == "ScaleSARRaster"), None)
        # The core scales, unless a step comes before that or the pipeline has none.
        own = self.manifest.scaling and scaling != 0
        first = 0 if scaling is None else scaling + 1
        with DefaultScope.overwrite_default_scope(model.cfg.get("default_scope", "mmdet")):
            built = [TRANSFORMS.build(step) for step in steps]
        self._own_scaling, self._steps = Compose(built[:first]) if own else None, Compose(built[first:])

    def scaled(self, amplitude: np.ndarray, levels: SceneLevels, raster: Raster) -> np.ndarray:
        if self._own_scaling is None:
            return super().scaled(amplitude, levels, raster)
        return self._own_scaling({"img": amplitude, "scene_levels": levels, "img_path": raster.name})["img"]

    def predict(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        known = {"img_shape": tiles[0].shape[:2], "ori_shape": tiles[0].shape[:2], "scale_factor": (1.0, 1.0)}
        packed = [self._steps({"img": tile, "img_path": "", "img_id": 0, **known}) for tile in tiles]
        found = [sample.pred_instances.cpu() for sample in self.model.test_step(pseudo_collate(packed))]
        names = {
            "bboxes": "boxes",
            **{name: name for name in ("scores", "labels", "corners", "sizes") if name in found[0]},
        }
        outputs = {name: torch.cat([each[key] for each in found]).numpy() for key, name in names.items()}
        return {**outputs, "image_index": np.repeat(np.arange(len(found)), list(map(len, found)))}


class TorchDespeckler(TorchPredictor):
    job, kind = "despeckle", BaseDespeckler

    def predict(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        self.model.radiometric = True
        return {"despeckled": self.model.despeckle_tiles(np.stack(tiles)[..., 0], others["looks"].tolist())[:, None]}


class TorchAnomalyScorer(TorchPredictor):
    job, kind = "anomaly", PasteAnomalyDetector

    def predict(self, tiles: Sequence[np.ndarray], **others: np.ndarray) -> dict[str, np.ndarray]:
        return {"heat": self.model.tile_heat(tiles)}


PREDICTORS = {each.job: each for each in (TorchDetector, TorchDespeckler, TorchAnomalyScorer)}


def open_in_torch(checkpoint: str | Path, job: str, device: str | None = None, config: Any = None) -> TorchPredictor:
    chosen = choose_device(device)
    return PREDICTORS[job](load_model(checkpoint, config, PREDICTORS[job].kind), chosen)
