import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
import yaml
from affine import Affine
from helpers import ROOT, last_scores, run_tool, write_raster
from label_files import write_set
from mmdet.apis import init_detector
from mmdet.registry import DATASETS, HOOKS, LOOPS, METRICS, MODELS, TASK_UTILS, TRANSFORMS
from mmengine.config import Config
from products import write_product, zipped
from test_detect import harbour
from test_finetune import write_yolo

from mmdet_sar.apis import load_model
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.streets import simulate_fields, simulate_street

PAGES = [
    ROOT / "README.md",
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("configs/*/README.md"),
    *ROOT.glob("mmdet_sar_core/weights/*.md"),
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


def test_the_commands_fine_tune_an_existing_project_and_draw_its_gate(project, simulated_home, cli, monkeypatch):
    monkeypatch.chdir(project)
    Path("with_transdeno.py").write_text(blocks("existing-projects.md", "python")[0])
    shutil.copy(simulated_home / "simulated-ships/images/test_0000.png", "image.png")
    for line in blocks("existing-projects.md", "sh")[0].splitlines():
        cli(*shlex.split(line)[1:])
    assert Path("gate.png").stat().st_size > 10_000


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


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "finetuning.md",
        "sentinel-1.md",
        "whole-scenes.md",
        "rasters.md",
        "despeckling.md",
        "anomaly.md",
        "export.md",
        "denodet.md",
        "df-rcnn.md",
    ],
)
def test_the_commands_and_python_that_a_page_shows_run(page, cli, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    amplitude = np.sqrt(simulate_scene(rng, (130, 150), 3).intensity) * 100
    write_raster("scene.tif", amplitude.astype("u2"), crs="EPSG:4326", transform=Affine(1e-4, 0, 9, 0, -1e-4, 54))
    Path("land.geojson").write_text(shapely.to_geojson(shapely.box(8, 53, 9.002, 55)))
    write_raster("photos/0.png", simulate_street(rng, (130, 150), 3)[0].transpose(2, 0, 1), "PNG")
    write_raster("cutouts/0.png", np.full((4, 9, 20), 255, "u1"), "PNG")
    for index in range(23):
        write_raster(f"normal/{index}.png", simulate_fields(rng, (64, 64)).transpose(2, 0, 1), "PNG")
    zipped(write_product(tmp_path, {"VV": harbour()})).rename("product.zip")
    write_yolo(tmp_path / "my_data", rng, {"train": 2, "val": 1})
    monkeypatch.setattr("mmdet_sar.finetuning.recipe._LEAST_STEPS", 1)
    np.save("cube.npy", rng.random((30, 30, 20)))

    commands = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [words[1:] for words in commands if words[:1] == ["mmdet-sar"] and "-o" in words]
    assert commands or blocks(page, "python")
    for words in commands:
        quick = {"fit": ["--config", "paste_local_tiny"], "finetune": ["--epochs", "1", "--bands", "1"]}
        cli(*words, *(option for word in words for option in quick.get(word, ())))
        assert Path(words[words.index("-o") + 1]).stat().st_size > 20
    for snippet in blocks(page, "python"):
        exec(snippet, {})


def test_the_oriented_config_trains_and_is_scored_by_turned_boxes(simulated_home, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(simulated_home))
    cfg = as_config(blocks("oriented-boxes.md", "python")[0], tmp_path)
    cfg.merge_from_dict({"train_cfg.max_epochs": 1, "param_scheduler": None})
    run_tool("train", cfg, tmp_path / "run")
    run_tool("test", cfg, tmp_path / "test", tmp_path / "run" / "epoch_1.pth")
    assert "sar/oriented_AP@0.50" in last_scores(tmp_path / "test")


def test_the_metafile_lists_every_shipped_model():
    models = yaml.safe_load((ROOT / "configs" / "metafile.yml").read_text("utf-8"))["Models"]
    assert {ROOT / model["Weights"] for model in models} == set(ROOT.glob("mmdet_sar_core/weights/*.safetensors"))
    for model in models:
        assert load_model(ROOT / model["Weights"], ROOT / model["Config"])
        stated = (ROOT / model["Config"]).with_name("README.md").read_text("utf-8")
        for name, value in model["Results"][0]["Metrics"].items():
            assert (f"{value:.2f}" if name == "PSNR" else f"{value / 100:.3f}"[1:]) in stated


def test_every_registered_name_is_listed():
    listed = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    entries = [
        entry
        for registry in (MODELS, DATASETS, TRANSFORMS, HOOKS, LOOPS, METRICS, TASK_UTILS)
        for entry in registry.module_dict.items()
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
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page}: {anchor}"
