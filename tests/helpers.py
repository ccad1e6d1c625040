import json
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch

from mmdet_sar.apis import load_config
from mmdet_sar_cli.scripts import run_mmdet_script

ROOT = Path(__file__).resolve().parents[1]
COMPILED = getattr(sys.modules["mmcv._ext"], "__file__", None) is not None
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]

classic_only = pytest.mark.skipif(not COMPILED, reason="needs mmcv's compiled kernels")
lite_only = pytest.mark.skipif(COMPILED, reason="is about mmcv-lite and today's torch")


def write_raster(path, values, driver="GTiff", tags=None, **profile):
    """Write (H, W) or (C, H, W) with rasterio alone."""
    values = values[None] if values.ndim == 2 else values
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    profile.setdefault("dtype", values.dtype)
    with rasterio.open(path, "w", driver=driver, count=count, height=height, width=width, **profile) as file:
        file.write(values)
        file.update_tags(**(tags or {}))
    return path


def sea(rng, shape, level=200.0):
    """Four-look amplitude."""
    return np.sqrt(rng.gamma(4, 1 / 4, shape)) * level


def tiny_config(home, monkeypatch):
    """The demo's config, cut to two steps an epoch."""
    monkeypatch.setenv("MMDET_SAR_DATA", str(home))
    cfg = load_config("denodet_tiny_simulated")
    cfg.train_dataloader.update(batch_size=2)
    cfg.train_dataloader.dataset.indices = 4
    cfg.train_cfg.max_epochs = 1
    return cfg


def run_tool(name, cfg, work_dir, *arguments):
    """Run tools/train.py or tools/test.py in this process."""
    Path(work_dir).mkdir(parents=True, exist_ok=True)
    path = Path(work_dir, "input_config.py")
    path.write_text(cfg.pretty_text, "utf-8")
    run_mmdet_script(name, [str(path), *map(str, arguments), "--work-dir", str(work_dir)])


def last_scores(work_dir):
    return json.loads(sorted(Path(work_dir).glob("*/*.json"))[-1].read_text())
