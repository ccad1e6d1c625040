import json
import re
from pathlib import Path

import mmdet
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm

from mmdet_sar import apis, ops
from mmdet_sar.errors import InputError
from mmdet_sar.export import plans
from mmdet_sar.export.graphs import DetectorGraph
from mmdet_sar.ops import portable
from mmdet_sar_core.jobs.detection_records import turned_of, upright_of
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.streets import simulate_street


def test_the_portable_operators_equal_torchvisions_and_ours():
    x, weight, bias = torch.randn(2, 8, 11, 14), torch.randn(6, 4, 3, 2), torch.randn(6)
    offset, mask = 2 * torch.randn(2, 24, 5, 14), torch.rand(2, 12, 5, 14)
    arguments = (x, offset, weight, bias, (2, 1), (1, 1), (2, 2), mask)
    expected = torchvision.ops.deform_conv2d(*arguments)
    torch.testing.assert_close(portable.deform_conv2d(*arguments), expected, atol=1e-4, rtol=0)
    arguments = (x, torch.tensor([[1, 2.5, 3, 25, 17]]), (3, 4), 0.5, 0, True, 0.1 * torch.randn(1, 2, 3, 4))
    torch.testing.assert_close(portable.roi_align(*arguments), ops.roi_align(*arguments), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["ships", "despeckle", "d2se-cnn"])
def test_shipped_models_export_with_standard_operators_free_sizes_and_their_scaling(name, cli, tmp_path):
    assert "of PyTorch" in cli("export", name, "-o", tmp_path / "a.onnx")
    exported = onnx.load(tmp_path / "a.onnx")
    assert {node.domain for node in exported.graph.node} == {""}
    free = [axis.dim_param for axis in exported.graph.input[0].type.tensor_type.shape.dim]
    assert free == ["batch", "", "height", "width"]
    metadata = {entry.key: entry.value for entry in exported.metadata_props}
    assert ("log" in metadata["input_scaling"]) == (name == "ships")
    manifest = json.loads(metadata["mmdet_sar"])
    assert manifest["classes"] == (["ship"] if name == "ships" else [])
    assert (manifest["band_order"], manifest["terms"][:13]) == ("one band", "Research only")
    assert ("corners" in manifest.get("box_format", ""), bool(manifest["pixel_m"])) == (name == "ships",) * 2
    assert not re.search("train_cfg|Annotations|AddSARSpeckle", metadata["mmdet_sar"])


def test_an_exported_df_rcnn_finds_what_detect_finds_and_takes_a_blank_image(rng, tmp_path):
    apis.export_onnx("vehicles", tmp_path / "a.onnx")
    session, picture = onnxruntime.InferenceSession(str(tmp_path / "a.onnx")), simulate_street(rng, (200, 260), 9)[0]
    boxes, scores, *_ = session.run(None, {"image": picture.transpose(2, 0, 1)[None].astype("f4")})
    expected = upright_of(apis.detect(picture, model="vehicles", score_thr=0.5, device="cpu"))
    assert len(expected) >= 8
    np.testing.assert_allclose(boxes[scores >= 0.5], expected, atol=0.05)
    assert session.run(None, {"image": np.full((1, 3, 64, 64), 120, "f4")})[0].shape == (0, 4)


@pytest.mark.parametrize(
    "name", ["paste_local_tiny", "paste_scratch", "denodet_fcos_r50_msar", "denodet_reppoints_r50_air_sarship"]
)
def test_other_models_export_from_a_config_and_a_checkpoint(name, cli, tmp_path):
    cfg = apis.load_config(name)
    if name != "paste_local_tiny":
        cfg.model.backbone.update(base_channels=4, init_cfg=None)
        cfg.model.get("head", {}).update(in_channels=32)
        cfg.model.get("neck", {}).update(in_channels=[16, 32, 64, 128])
    cfg.dump(tmp_path / "config.py")
    model = MODELS.build(cfg.model)
    for key, weight in model.named_parameters():
        if key.endswith("blend"):
            weight.data.fill_(1)
    torch.save(model.state_dict(), tmp_path / "a.pth")
    cli("export", tmp_path / "config.py", tmp_path / "a.pth", "-o", tmp_path / "a.onnx")
    assert onnx.load(tmp_path / "a.onnx").graph.input[0].name == "image"


def test_a_file_that_differs_from_pytorch_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(plans._Call, "forward", lambda self, *inputs: 1.1 * self.model.despeckle(*inputs))
    with pytest.raises(InputError, match="differs from PyTorch"):
        apis.export_onnx("id-cnn", tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def stock(name, tmp_path):
    """Return a narrowed config of mmdet's, and random weights that find nothing at its threshold."""
    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim" / "configs" / name)
    if "rtmdet" not in name:
        cfg.model.backbone.update(init_cfg=None, base_channels=4)
        cfg.model.neck.update(in_channels=[16, 32, 64, 128], out_channels=32)
        cfg.model.bbox_head.update(in_channels=32, feat_channels=32, stacked_convs=1)
    cfg.model.bbox_head.num_classes, cfg.model.test_cfg.score_thr = 2, 0.05
    cfg.test_dataloader.dataset.pipeline[1].scale = (192, 128)
    model = revert_sync_batchnorm(MODELS.build(cfg.model)).train()
    for key, weight in model.named_parameters():
        if re.search(r"(retina_cls|atss_cls|rtm_cls\.\d|conv_cls)\.bias", key):
            weight.data.fill_(-7)
        # RTMDet's distances have no exp to make them positive.
        if "rtm_reg" in key and key.endswith("bias"):
            weight.data.fill_(2)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    model(torch.randn(2, 3, 128, 128))
    cfg.dump(tmp_path / "config.py")
    torch.save(model.state_dict(), tmp_path / "a.pth")
    return dict(checkpoint=tmp_path / "a.pth", config=tmp_path / "config.py", output=tmp_path / "a.onnx")


@pytest.mark.parametrize(
    "name",
    ["retinanet/retinanet_r50_fpn_1x_coco.py", "atss/atss_r50_fpn_1x_coco.py", "rtmdet/rtmdet_tiny_8xb32-300e_coco.py"],
)
def test_stock_detectors_export_and_a_wrong_decoding_is_caught_though_they_find_nothing(name, tmp_path, monkeypatch):
    files, decoded = stock(name, tmp_path), DetectorGraph._decoded
    with monkeypatch.context() as patch:
        patch.setattr(DetectorGraph, "_decoded", lambda *arguments: decoded(*arguments) + 2)
        with pytest.raises(InputError, match="differs from PyTorch"):
            apis.export_onnx(**files)
    assert apis.export_onnx(**files) < 1e-3


def test_a_head_that_predicts_in_its_own_way_is_refused(tmp_path):
    with pytest.raises(InputError, match="AutoAssignHead is not exported"):
        apis.export_onnx(**stock("autoassign/autoassign_r50-caffe_fpn_1x_coco.py", tmp_path))


def test_an_onnx_file_resizes_and_pads_as_its_pipeline_did(rng, tmp_path):
    cfg = apis.load_config("denodet_ships")
    cfg.test_dataloader.dataset.pipeline[2:2] = [
        dict(type="Resize", scale=(300, 200), keep_ratio=True),
        dict(type="Pad", size=(320, 256), pad_val=dict(img=50)),
    ]
    apis.export_onnx("ships", tmp_path / "a.onnx", config=cfg)
    image = (np.sqrt(simulate_scene(rng, (130, 150), 3).intensity) * 90).astype("u2")
    ours, theirs = apis.detect(image, model=tmp_path / "a.onnx"), apis.detect(image, config=cfg, checkpoint="ships")
    assert len(ours) == len(theirs) == 3
    np.testing.assert_allclose(turned_of(ours), turned_of(theirs), atol=0.05)
