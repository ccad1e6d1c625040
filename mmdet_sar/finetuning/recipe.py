"""The mmdet config that fine-tunes a model on a user's data."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from mmengine.config import Config

from mmdet_sar.finetuning.data import UserData
from mmdet_sar.finetuning.weights import refitted_settings
from mmdet_sar_core.files.shipped import config_file
from mmdet_sar_core.labels import LabelledImage
from mmdet_sar_core.predictors.manifest import Manifest

EPOCHS = 8
_BATCH, _LEAST_STEPS, _CROP, _POOL_BYTES = 4, 45, 320, 2**30


def suited_scale(model: Any, lengths: np.ndarray) -> float:
    """Return the factor that brings the objects to sizes that the model finds. Anchors make that range narrow."""
    least, most = 10, 100
    if "rpn_head" in model.cfg.model:
        anchors = np.concatenate(model.rpn_head.prior_generator.base_anchors)
        least, most = 20, min(1.2 * np.sqrt((anchors[:, 2:] - anchors[:, :2]).prod(1).max()), most)
    small, usual, large = np.percentile(lengths, (10, 50, 90))
    scale = min(np.clip(usual, least, most) / usual, max(3 * most / large, 0.7 * least / small))
    return 1.0 if 0.8 < scale < 1.25 else float(np.clip(scale, 1 / 8, 3).round(2))


def _dataset(path: Path, classes: Sequence[str], **settings: Any) -> dict:
    files = {"data_root": str(path.parent.absolute()), "ann_file": path.name, "data_prefix": {"img": ""}}
    return {"type": "SARDetDataset", **files, "metainfo": {"classes": tuple(classes)}, **settings}


def _loader(dataset: dict, training: bool) -> dict:
    sampler = {"type": "DefaultSampler", "shuffle": training}
    return {"batch_size": _BATCH if training else 1, "num_workers": 0, "sampler": sampler, "dataset": dataset}


def read_steps(manifest: Manifest, data: UserData, bands: int, reading: dict) -> list[dict]:
    grey_radar = manifest.scaling == "radar" and data.channels < 3
    method = "radar" if data.radar or grey_radar else "optical"
    # Optical values need no unit, but floats would be asked for one.
    units = reading["units"] or ("amplitude" if method == "optical" else None)
    return [
        {"type": "LoadSARRaster", "bands": reading["bands"], "units": units, "keep": True},
        {"type": "ScaleSARRaster", "method": method, "channels": bands},
    ]


def finetuning_config(
    model: Any,
    data: UserData,
    train: Sequence[LabelledImage],
    read: list[dict],
    scale: float,
    epochs: int,
    folder: Path,
) -> Config:
    """``folder`` holds ``train.json``, ``val.json`` and ``start.safetensors``."""
    bands, pack = read[1]["channels"], {"type": "PackDetInputs"}
    oriented = model.cfg.model.get("bbox_head", {}).get("type") == "OrientedSARHead"
    # Features that are not normalised are ten times as large, and would throw the offsets as much further.
    offset_rate = 0.1 if getattr(getattr(model, "neck", None), "normalised", False) else 0.01
    largest = max(math.prod(image.size or ()) for image in train)
    mosaic = {
        "type": "ObjectMosaic",
        "size": _CROP,
        "zoom": (0.75 * scale, 1.33 * scale),
        "on_object": 0.75,
        "whole": 0.25,
        "any_angle": 0.3 if oriented else 0,
        "pool": int(np.clip(_POOL_BYTES // (4 * bands * largest), 8, 256)),
        "per_crop": [{"type": "RandomSARRadiometry", "gain": 1.6, "gamma": 1.15, "speckle_prob": 0}],
    }
    steps = [*read, {"type": "LoadSAROutlines" if oriented else "LoadAnnotations"}, mosaic, pack]
    repeated = {
        "type": "RepeatDataset",
        "times": math.ceil(_BATCH * _LEAST_STEPS / len(train)),
        "dataset": _dataset(folder / "train.json", data.classes, pipeline=steps),
    }
    resize = {"type": "Resize", "scale_factor": scale, "interpolation": "area" if scale < 0.7 else "bilinear"}
    testing = _dataset(
        folder / "val.json", data.classes, test_mode=True, pipeline=[*read, *([] if scale == 1 else [resize]), pack]
    )

    cfg = Config.fromfile(Path(config_file("denodet_ships")).parents[1] / "_base_" / "runtime.py")
    cfg.merge_from_dict({"default_hooks.checkpoint.save_best": "sar/AP@0.50-0.95", "log_processor.window_size": 20})
    cfg.update(
        model=refitted_settings(model, len(data.classes), bands),
        load_from=str((folder / "start.safetensors").absolute()),
        work_dir=str(folder.absolute()),
        train_dataloader=_loader(repeated, True),
        val_dataloader=_loader(testing, False),
        test_dataloader=_loader(testing, False),
        val_evaluator={"type": "SARDetMetric", "choose_score_thr": True, "classwise": True},
        test_evaluator={"type": "SARDetMetric", "classwise": True},
        train_cfg={"type": "EpochBasedTrainLoop", "max_epochs": epochs, "val_interval": 1},
        optim_wrapper={
            "type": "OptimWrapper",
            "optimizer": {"type": "MuonAdamW", "lr": 1e-3, "weight_decay": 0.03},
            "clip_grad": {"max_norm": 10},
            "paramwise_cfg": {"custom_keys": {"conv_offset": {"lr_mult": offset_rate}, "offset_fc": {"lr_mult": 0.2}}},
        },
        param_scheduler=[
            {"type": "LinearLR", "start_factor": 0.1, "by_epoch": False, "end": 15},
            {
                "type": "LinearLR",
                "start_factor": 1,
                "end_factor": 0.02,
                "begin": epochs // 3,
                "end": epochs,
                "convert_to_iter_based": True,
            },
        ],
        custom_hooks=[{"type": "FastCPUTrainingHook"}, {"type": "ValidateStartHook"}],
    )
    card = model.cfg.get("model_card") or {}
    # The screen, the shoreline and the pixel sizes were proved on one band, as it is.
    cfg.model_card = dict(card) if bands == 1 and scale == 1 else {"terms": card.get("terms")}
    return cfg
