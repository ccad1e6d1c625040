import json
import os
import socket
import subprocess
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


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def train_on_two_ranks(cfg, tmp_path):
    """Run tools/dist_train.sh as two machines on loopback, and return each one's weights."""
    cfg.custom_imports = dict(imports=["rank_dump"])
    cfg.custom_hooks.append(dict(type="RankDump"))
    (tmp_path / "config.py").write_text(cfg.pretty_text)
    (tmp_path / "rank_dump.py").write_text(
        "import torch, mmengine\n"
        "@mmengine.HOOKS.register_module()\n"
        "class RankDump(mmengine.hooks.Hook):\n"
        "    def after_train(self, runner):\n"
        "        model = runner.model.module\n"
        "        weights = dict(parameters=dict(model.named_parameters()), state=model.state_dict())\n"
        "        torch.save(weights, f'{runner.work_dir}/rank{runner.rank}.pt')\n"
    )
    environment = dict(
        os.environ,
        PYTHON=sys.executable,
        PYTHONPATH=str(tmp_path),
        NNODES="2",
        PORT=str(free_port()),
        GLOO_SOCKET_IFNAME="lo",
        OMP_NUM_THREADS="1",
        CUDA_VISIBLE_DEVICES="",
    )
    command = [ROOT / "tools" / "dist_train.sh", tmp_path / "config.py", "1", "--work-dir", tmp_path]
    nodes = [subprocess.Popen(command, env={**environment, "NODE_RANK": str(rank)}) for rank in (0, 1)]
    try:
        assert [node.wait(240) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    return (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
