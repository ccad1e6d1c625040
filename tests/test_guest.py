"""The plugin inside someone else's project, and under mmdet's own interfaces."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from helpers import write_raster
from mmdet.apis import DetInferencer, inference_detector
from mmdet.registry import MODELS

from mmdet_sar import apis
from mmdet_sar.compat import kernels
from mmdet_sar_core.errors import StackError
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.streets import simulate_street

HOST = """
import ctypes, sys
import numpy as np
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.registry import DefaultScope
from mmengine.runner import Runner, checkpoint

def state():
    scope = DefaultScope.get_current_instance()
    methods = LocalBackend.put, CheckpointHook._save_checkpoint_with_step, Runner.load_checkpoint, checkpoint.load_url
    return scope.scope_name, methods

DefaultScope.get_instance("host", scope_name="host")
before, load = state(), ctypes.CDLL
ctypes.CDLL = lambda name, *args, **kwargs: load(name or sys.exit("the allocator was reached for"), *args, **kwargs)
from mmdet_sar import apis
from mmdet.apis import inference_detector

image = np.random.default_rng(0).integers(1, 999, (64, 64), "u2")
apis.detect(image, model="ships-upright")
inference_detector(apis.load_model("ships"), image)
assert state() == before
"""


def test_importing_and_detecting_leave_the_hosts_scope_allocator_and_runner_alone():
    result = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]


def test_a_model_that_names_nothing_of_ours_is_initialised_as_mmengine_would(tmp_path):
    torch.save({"conv1.weight": torch.ones(4, 3, 7, 7)}, tmp_path / "a.pth")
    pretrained = dict(type="Pretrained", checkpoint=str(tmp_path / "a.pth"))
    model = MODELS.build(dict(type="ResNet", depth=18, in_channels=1, base_channels=4, init_cfg=pretrained))
    before = model.conv1.weight.clone()
    model.init_weights()
    assert torch.equal(model.conv1.weight, before)


def test_compiled_kernels_that_do_not_load_are_reported(tmp_path, monkeypatch):
    (tmp_path / "_ext.py").write_text("raise ImportError('undefined symbol: _ZN2at')")
    monkeypatch.setattr(sys.modules["mmcv"], "__path__", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "mmcv._ext")
    with pytest.raises(StackError, match="undefined symbol.*Fix: "):
        kernels.install()


def test_mmdets_interfaces_take_bgr_arrays_and_need_no_training_data(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(tmp_path))
    path = str(write_raster(tmp_path / "a.png", simulate_street(rng, (130, 150), 4)[0].transpose(2, 0, 1), "PNG"))
    model = apis.load_model("vehicles")
    inferencer = DetInferencer(
        apis.find_config("df_rcnn_mobilenet"), apis.find_checkpoint("vehicles"), "cpu", show_progress=False
    )
    from_array, from_file = (inference_detector(model, each).pred_instances.scores for each in (cv2.imread(path), path))
    assert (from_file > 0.9).sum() == 4
    assert from_array.tolist() == from_file.tolist()
    assert inferencer(cv2.imread(path))["predictions"][0]["scores"] == pytest.approx(from_file.tolist(), abs=1e-4)


def test_the_inferencer_draws_a_float_geotiff(rng, tmp_path):
    decibels = 10 * np.log10(simulate_scene(rng, (130, 150), 3).intensity / 100)
    inferencer = DetInferencer(
        apis.find_config("denodet_ships"), apis.find_checkpoint("ships"), "cpu", show_progress=False
    )
    inferencer(str(write_raster(tmp_path / "a.tif", decibels.astype("f4"))), out_dir=str(tmp_path / "out"))
    picture = cv2.imread(str(tmp_path / "out" / "vis" / "a.png"))
    assert picture.shape == (130, 150, 3)
    assert 0.005 < (np.ptp(picture, axis=2) > 30).mean() < 0.5
