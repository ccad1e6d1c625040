"""Fit an anomaly model to a folder of normal scenes."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Sequence

import numpy as np
from mmengine.config import Config

from mmdet_sar.compat.private_runner import private_runner
from mmdet_sar.datasets.normal_scenes import images_to_hold_out, normal_images
from mmdet_sar.datasets.objects import read_objects
from mmdet_sar.engine.progress import ProgressHook
from mmdet_sar.running.configs import load_config
from mmdet_sar.running.devices import choose_device
from mmdet_sar.running.models import save_model
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_output
from mmdet_sar_core.jobs.batches import Report
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.engine import Progress

_MOST_BANDS = 16
# Fine features of drawn objects say less about real ones than those of cut-outs do.
_DOUBT_OF_DRAWN_DETAILS = 2.0


def _read_steps(paths: Sequence[Path], bands: Sequence[int] | str | None, units: str | None) -> list:
    """Choose the scaling from the images, and find a bad one before training, not minutes into it."""
    kinds = {}
    for path in paths:
        with Raster(path, bands, units) as raster:
            raster.require_data()
            if raster.count > _MOST_BANDS:
                raise InputError(f"{path}: has {raster.count} bands; choose up to {_MOST_BANDS} with --bands")
            eight_bit, is_radar = raster.source.dtype == np.uint8, raster.is_radar
            kinds["optical" if eight_bit else "radar" if is_radar else "peak", raster.count] = path
            if is_radar:
                # Raises if the unit is in doubt.
                assert raster.units
    method, channels = max(kinds)
    for (other, count), path in kinds.items():
        if other != method or count not in (1, channels):
            raise InputError(f"{path}: differs in depth or bands from {kinds[method, channels]}; fit one kind of image")
    units = units or ("amplitude" if method == "peak" else None)
    return [
        {"type": "LoadSARRaster", "bands": bands, "units": units, "keep": True},
        {"type": "ScaleSARRaster", "method": method, "channels": channels},
    ]


def _configured(
    config: str | Path | Config, root: Path, read_steps: list, objects: str | Path | None, false_alarms: float
) -> Config:
    cfg = load_config(config)
    if cfg.model.type != "PasteAnomalyDetector":
        raise InputError(f"{config}: is not an anomaly model; use paste_local, or a config that inherits from it")
    training, testing = cfg.train_dataloader.dataset, cfg.test_dataloader.dataset
    training.update(data_root=str(root), false_alarms=false_alarms, pipeline=read_steps + training.pipeline[2:])
    testing.pipeline = read_steps + testing.pipeline[2:]
    next(step for step in training.pipeline if step["type"] == "PasteAnomalies")["objects"] = objects and str(objects)
    if not objects and cfg.model.head.type == "JointAnomalyHead":
        cfg.model.head.setdefault("details_doubt", _DOUBT_OF_DRAWN_DETAILS)
    cfg.model.backbone.in_channels = read_steps[1]["channels"]
    cfg.default_hooks.checkpoint.update(interval=-1, save_last=False)
    return cfg


def fit_anomaly(
    normal: str | Path | Sequence[np.ndarray] | np.ndarray,
    output: str | Path,
    *,
    objects: str | Path | None = None,
    false_alarms: float = 0.05,
    config: str | Path | Config = "paste_local",
    epochs: int | None = None,
    bands: Sequence[int] | str | None = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> Path:
    """Train ``config`` on a folder, a large scene, or arrays, and write one model file.

    The arguments are those of ``mmdet-sar anomaly fit``. An array is one scene, or several if it has four axes.
    """
    images_to_hold_out(false_alarms)
    chosen = choose_device(device)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(normal) if isinstance(normal, (str, Path)) else Path(scratch, "arrays")
        if not isinstance(normal, (str, Path)):
            root.mkdir()
            for index, array in enumerate([normal] if isinstance(normal, np.ndarray) and normal.ndim < 4 else normal):
                np.save(root / f"{index}.npy", array)
        paths = normal_images(root)
        check_output(output, overwrite, paths)
        if objects:
            read_objects(Path(objects))
        cfg = _configured(config, root, _read_steps(paths, bands, units), objects, false_alarms)
        cfg.train_cfg.max_epochs = epochs or cfg.train_cfg.max_epochs
        cfg.work_dir = scratch
        with private_runner(cfg, chosen) as runner:
            if progress:
                runner.register_hook(ProgressHook(progress))
            scaling = cfg.test_dataloader.dataset.pipeline[1]
            report(
                f"Learning from {len(paths)} file(s) of {scaling['channels']} band(s), with {scaling['method']} scaling"
            )
            model = runner.train().cpu()
    model.cfg, model.dataset_meta = cfg, {}
    save_model(model, output)
    report(f"About {100 * false_alarms:g} % of normal images, of any size, should be flagged")
    report(model.alarms.region_rate)
    return Path(output)
