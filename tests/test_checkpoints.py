import os
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torchvision
from helpers import lite_only, run_tool, tiny_config
from huggingface_hub import hf_hub_download
from mmdet.registry import MODELS
from mmengine.logging import HistoryBuffer
from mmengine.runner import find_latest_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader

from mmdet_sar.apis import load_model, publish_weights
from mmdet_sar.errors import InputError
from mmdet_sar_core.files.shipped import WEIGHTS_DIR


class Calls:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@lite_only
@pytest.mark.parametrize("through", ["function", "getattr"])
def test_a_checkpoint_that_would_run_code_is_refused(through, tmp_path):
    marker = tmp_path / "ran"
    payload = Calls(os.mkdir, str(marker)) if through == "function" else Calls(getattr, HistoryBuffer, "__init__")
    torch.save({"state_dict": {}, "meta": payload}, tmp_path / "bad.pth")
    with pytest.raises(InputError, match="bad.pth: refused, because loading it would run code"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "bad.pth"))
    assert not marker.exists()


@lite_only
def test_a_downloaded_checkpoint_is_protected_too(tmp_path, monkeypatch):
    # Already in torch's cache, so nothing is fetched.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save({"meta": Calls(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "hub" / "checkpoints" / "bad.pth")
    with pytest.raises(InputError, match="would run code"):
        load_model("http://127.0.0.1/bad.pth")
    assert not (tmp_path / "ran").exists()


def test_resuming_does_not_execute_a_stored_config(simulated_home, tmp_path, monkeypatch):
    code = f"x = open({str(tmp_path / 'ran')!r}, 'w')"
    state = MODELS.build(tiny_config(simulated_home, monkeypatch).model).state_dict()
    torch.save({"state_dict": state, "meta": {"epoch": 0, "iter": 0, "config": code}}, tmp_path / "bad.pth")
    with pytest.raises(ValueError, match="is code, not data"):
        run_tool("train", tiny_config(simulated_home, monkeypatch), tmp_path, "--resume", tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["cut.pth", "cut.safetensors"])
@pytest.mark.parametrize("length", [0, 100, 5000])
def test_a_truncated_checkpoint_is_named(name, length, tmp_path):
    path = tmp_path / name
    (torch.save if name.endswith("pth") else safetensors.torch.save_file)({"w": torch.ones(9999)}, str(path))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{name}: is truncated"):
        CheckpointLoader.load_checkpoint(str(path))


def test_a_run_stopped_while_saving_resumes_from_its_last_whole_checkpoint(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.train_cfg.max_epochs = 2
    cfg.default_hooks.checkpoint.max_keep_ckpts = 1
    replace = Path.replace

    def stop_at_the_second(draft, target):
        if Path(target).name == "epoch_2.pth":
            raise KeyboardInterrupt
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            run_tool("train", cfg, tmp_path)
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_1.pth"]

    (tmp_path / "last_checkpoint").write_text("")
    assert find_latest_checkpoint(str(tmp_path)) == str(tmp_path / "epoch_1.pth")
    run_tool("train", cfg, tmp_path, "--resume")
    assert sorted(path.name for path in tmp_path.glob("*.pth")) == ["best_sar_AP@0.50-0.95_epoch_2.pth", "epoch_2.pth"]
    assert any("resumed epoch: 1" in log.read_text() for log in tmp_path.glob("*/*.log"))
    saved = CheckpointLoader.load_checkpoint(str(tmp_path / "epoch_2.pth"))
    assert saved["meta"]["iter"] == 4
    assert "ScaleSARRaster" in saved["meta"]["cfg"]


def backbone(repository, **options):
    model = MODELS.build({"init_cfg": dict(type="Pretrained", checkpoint=f"hf://timm/{repository}"), **options})
    model.init_weights()
    model.eval()
    return model


@pytest.mark.parametrize("bands", [1, 2, 3, 5])
def test_a_pretrained_stem_answers_grey_as_the_original_does(bands):
    reference = torchvision.models.resnet18().eval()
    reference.load_state_dict(
        safetensors.torch.load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors"))
    )
    grey = torch.randn(1, 1, 64, 64)
    expected = torch.nn.Sequential(*list(reference.children())[:-2])(grey.repeat(1, 3, 1, 1))
    actual = backbone("resnet18.tv_in1k", type="ResNet", depth=18, in_channels=bands)(grey.repeat(1, bands, 1, 1))[-1]
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_timms_mobilenet_lands_in_the_right_layers():
    stored = safetensors.torch.load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
    model = backbone("mobilenetv2_100.ra_in1k", type="SARMobileNetV2", out_indices=(1, 5))
    assert torch.equal(model.conv1.bn.running_var, stored["bn1.running_var"])
    assert torch.equal(model.layer1[0].linear_conv.conv.weight, stored["blocks.0.0.conv_pw.weight"])
    assert torch.equal(model.layer6[2].depthwise_conv.bn.bias, stored["blocks.5.2.bn2.bias"])
    assert not hasattr(model, "layer7")


@pytest.mark.parametrize("options", [dict(type="ResNet", depth=34), dict(type="MobileNetV2")], ids=str)
def test_a_backbone_that_would_stay_random_is_an_error(options):
    with pytest.raises(InputError, match="would stay random"):
        backbone("resnet18.tv_in1k", **options)


def test_published_weights_reload_and_refuse_another_model(tmp_path):
    publish_weights("denodet_ships", "ships", tmp_path / "copy.safetensors")
    original, copy = (load_model(name) for name in ("ships", tmp_path / "copy.safetensors"))
    torch.testing.assert_close(copy.state_dict(), original.state_dict(), atol=0, rtol=0)
    assert copy.dataset_meta["classes"] == ("ship",)
    with pytest.raises(InputError, match="use the config that trained it"):
        load_model("ships", "denodet_tiny_simulated")


def test_a_newer_model_format_is_refused(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "new.safetensors", {"mmdet_sar": '{"format_version": 2}'})
    with pytest.raises(InputError, match="has format 2.*upgrade"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "new.safetensors"))


def test_a_backbone_that_already_holds_its_weights_is_no_error():
    model = backbone("resnet18.tv_in1k", type="ResNet", depth=18)
    expected, model.is_init = model.conv1.weight.clone(), False
    model.init_weights()
    assert torch.equal(model.conv1.weight, expected)


def test_a_run_with_one_cycle_resumes(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.param_scheduler = [dict(type="OneCycleLR", eta_max=1e-3, total_steps=10, by_epoch=False)]
    for epochs in (1, 2):
        cfg.train_cfg.max_epochs = epochs
        run_tool("train", cfg, tmp_path, "--resume")
    assert CheckpointLoader.load_checkpoint(str(tmp_path / "epoch_2.pth"))["meta"]["iter"] == 4


def test_a_checkpoint_from_a_gpu_with_torchs_version_loads(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        torch.save({"w": torch.ones(3), "version": torch.__version__}, tmp_path / "a.pth")
    assert CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))["w"].tolist() == [1, 1, 1]


def test_an_error_names_only_a_cause_that_holds(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is an ONNX file"):
        load_model(WEIGHTS_DIR / "ships.onnx")
    with pytest.raises(OSError, match="is a folder"):
        load_model(tmp_path)
    torch.save({}, tmp_path / "a.pth")
    monkeypatch.setattr(torch, "load", lambda *args, **kwargs: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(InputError, match="does not fit in the free memory"):
        load_model(tmp_path / "a.pth")
