import re
import shlex

import numpy as np
import pytest
import torch
from helpers import ROOT, last_scores, run_tool, write_raster
from label_files import write_set
from mmdet.apis import init_detector
from mmdet.registry import DATASETS, HOOKS, METRICS, MODELS, TRANSFORMS
from mmengine.config import Config

PAGES = [
    ROOT / "README.md",
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("configs/*/README.md"),
    *ROOT.glob("mmdet_sar/weights/*.md"),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def as_config(snippet, folder):
    (folder / "snippet.py").write_text(snippet)
    return Config.fromfile(folder / "snippet.py")


@pytest.fixture(scope="module")
def project(tmp_path_factory, simulated_home):
    """A stock RetinaNet, narrowed, and the checkpoint that tools/train.py made of it."""
    folder = tmp_path_factory.mktemp("project")
    cfg = as_config('_base_ = "mmdet::retinanet/retinanet_r50_fpn_1x_coco.py"', folder)
    cfg.model.backbone.update(init_cfg=None, base_channels=4, zero_init_residual=False)
    cfg.model.neck.update(in_channels=[16, 32, 64, 128], out_channels=16)
    cfg.model.bbox_head.update(in_channels=16, feat_channels=16, num_classes=1)
    root = simulated_home / "simulated-ships"
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.update(data_root=str(root), ann_file="test.json", data_prefix={"img": "images"})
    cfg.train_dataloader.dataset.metainfo = {"classes": ("ship",)}
    cfg.train_dataloader.dataset.pipeline[2]["scale"] = (96, 96)
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None, param_scheduler=None)
    cfg.train_cfg.max_epochs = 1
    run_tool("train", cfg, folder)
    (folder / "input_config.py").rename(folder / "my_detector.py")
    (folder / "epoch_1.pth").rename(folder / "my_detector.pth")
    return folder


@pytest.mark.parametrize(
    "snippet", blocks("existing-projects.md", "python"), ids=lambda text: text.splitlines()[-1][13:50]
)
def test_each_form_keeps_a_trained_detectors_output_and_then_learns(snippet, project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    cfg, x = as_config(snippet, project), torch.randn(1, 3, 70, 90)
    old, new = (
        init_detector(each, cfg.load_from, palette="random", device="cpu") for each in ("my_detector.py", cfg.copy())
    )
    torch.testing.assert_close(new(x), old(x), atol=0, rtol=0)

    run_tool("train", cfg, tmp_path)
    blends = [
        value for key, value in torch.load(tmp_path / "epoch_1.pth")["state_dict"].items() if key.endswith("blend")
    ]
    assert len(blends) >= 2
    assert any(blends)


def test_inheritance_and_evaluator_snippets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [as_config(text, tmp_path).model.neck.type for text in blocks("training.md", "python")] == [
        "TransDenoFPN"
    ] * 2
    (tmp_path / "inshore.txt").write_text("a\n")
    (snippet,) = blocks("scores.md", "python")
    assert list(METRICS.build(as_config(snippet, tmp_path).test_evaluator).subsets) == ["inshore", "munich", "dense"]


def test_own_data_commands_and_config(cli, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_set(tmp_path, "yolo")
    for image in (tmp_path / "images").iterdir():
        write_raster(image, rng.normal(-15, 3, (2, 100, 200)).astype(np.float32))
    for line in blocks("labels.md", "sh")[0].splitlines():
        cli(*shlex.split(line)[1:])
    assert (tmp_path / "tiles" / "labels.json").exists()

    cfg = as_config(blocks("labels.md", "python")[0], tmp_path)
    cfg.train_cfg.max_epochs = 1
    run_tool("train", cfg, tmp_path / "run")
    run_tool("test", cfg, tmp_path / "test", tmp_path / "run" / "epoch_1.pth")
    assert "sar/AP@0.50" in last_scores(tmp_path / "test")


def test_the_gate_picture(cli, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("scene.tif", rng.integers(1, 999, (90, 130), "u2"))
    cli(*shlex.split(blocks("denodet.md", "sh")[0])[1:])
    assert (tmp_path / "gate.png").stat().st_size > 20_000


def test_every_registered_name_is_listed():
    listed = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    entries = [
        entry for registry in (MODELS, DATASETS, TRANSFORMS, HOOKS, METRICS) for entry in registry.module_dict.items()
    ]
    ours = [name for name, kind in entries if kind.__module__.startswith("mmdet_sar")]
    assert len(ours) > 10
    assert [name for name in ours if f"`{name}`" not in listed] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, _, anchor in (
            link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))
        ):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], f"{page}: {anchor}"
