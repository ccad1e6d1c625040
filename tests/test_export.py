import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from mmdet.registry import MODELS

from mmdet_sar import apis, ops
from mmdet_sar.apis import exporting
from mmdet_sar.errors import InputError
from mmdet_sar.ops import portable
from mmdet_sar_core.jobs.detection_records import upright_of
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
    assert json.loads(metadata["mmdet_sar"])["classes"] == (["ship"] if name == "ships" else [])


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
    monkeypatch.setattr(exporting._Call, "forward", lambda self, *inputs: 1.1 * self.model.despeckle(*inputs))
    with pytest.raises(InputError, match="differs from PyTorch"):
        apis.export_onnx("id-cnn", tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())
