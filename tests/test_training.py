from pathlib import Path

import cv2
import mmdet
import numpy as np
import pytest
import torch
from helpers import last_scores, run_tool, tiny_config, train_on_two_ranks, write_raster
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config, ConfigDict
from mmengine.dataset import pseudo_collate
from mmengine.runner.checkpoint import CheckpointLoader
from mmengine.structures import InstanceData
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_iou

from mmdet_sar.apis import load_config, shipped_configs
from mmdet_sar_core.labels import read_labels, write_coco
from mmdet_sar_core.rasters.raster import Raster

STOCK = [
    "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
    "retinanet/retinanet_r50_fpn_1x_coco.py",
    "fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py",
    "gfl/gfl_r50_fpn_1x_coco.py",
    "reppoints/reppoints-moment_r50_fpn_1x_coco.py",
]
ONLY_SCORED = ("denodet_ships_despeckled", "denodet_ships_scenes")


@pytest.mark.parametrize("name", STOCK)
def test_stock_detectors_train_resume_and_test(name, simulated_home, tmp_path):
    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim" / "configs" / name)
    # Only the data, the widths and the length of the run differ from mmdet's own file.
    cfg.model.backbone.update(init_cfg=None, base_channels=4)
    cfg.model.neck.in_channels = [16, 32, 64, 128]
    if "roi_head" in cfg.model:
        cfg.model.roi_head.bbox_head.fc_out_channels = 32
        cfg.model.train_cfg.rcnn.sampler.num = 32
    cfg.model.get("roi_head", cfg.model).bbox_head.num_classes = 1
    root = simulated_home / "simulated-ships"
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.update(num_workers=0, persistent_workers=False)
        loader.dataset.update(data_root=str(root), ann_file="test.json", data_prefix={"img": "images"}, indices=2)
        loader.dataset.metainfo = {"classes": ("ship",)}
        next(step for step in loader.dataset.pipeline if step["type"] == "Resize")["scale"] = (64, 64)
    cfg.val_evaluator.ann_file = cfg.test_evaluator.ann_file = str(root / "test.json")
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)

    for epochs in (1, 2):
        cfg.train_cfg.max_epochs = epochs
        run_tool("train", cfg, tmp_path, "--resume")
    first, second = (CheckpointLoader.load_checkpoint(str(tmp_path / f"epoch_{epoch}.pth")) for epoch in (1, 2))
    losses = second["message_hub"]["log_scalars"]["train/loss"].data[0]
    assert len(losses) == 2
    assert np.isfinite(losses).all()
    key = "neck.fpn_convs.0.conv.weight"
    assert not torch.equal(first["state_dict"][key], second["state_dict"][key])

    cfg.model.test_cfg.get("rcnn", cfg.model.test_cfg).score_thr = 0.0
    cfg.test_evaluator.update(outfile_prefix=str(tmp_path / "found"))
    run_tool("test", cfg, tmp_path / "test", tmp_path / "epoch_2.pth")
    assert '"score"' in (tmp_path / "found.bbox.json").read_text()
    truth = COCO(root / "test.json")
    scoring = COCOeval(truth, truth.loadRes(str(tmp_path / "found.bbox.json")), "bbox")
    scoring.params.maxDets = [100, 300, 1000]
    scoring.evaluate()
    scoring.accumulate()
    assert {each["image_id"] for each in scoring.cocoDt.anns.values()} == {1, 2}
    expected = scoring.eval["precision"][0, :, 0, 0, 2].mean()
    assert last_scores(tmp_path / "test")["coco/bbox_mAP_50"] == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    "name", [name for name in shipped_configs() if name.startswith(("denodet", "fpn")) and name not in ONLY_SCORED]
)
def test_each_config_takes_a_step_that_reaches_every_parameter(name, simulated_home):
    cfg = load_config(name)
    root = simulated_home / "simulated-ships"
    stated = cfg.train_dataloader.dataset.get("dataset", cfg.train_dataloader.dataset)
    if "datasets" in stated:
        stated = ConfigDict(
            stated.datasets[0], pipeline=stated.datasets[0].pipeline + cfg.train_dataloader.dataset.pipeline
        )
    assert len(stated.metainfo.classes) == cfg.model.bbox_head.num_classes
    pipeline = [{**step, "scale": (96, 96)} if step["type"] == "Resize" else step for step in stated.pipeline]
    dataset = DATASETS.build(
        dict(
            type="SARDetDataset",
            data_root=str(root),
            ann_file="train.json",
            data_prefix={"img": "images"},
            pipeline=pipeline,
        )
    )
    model = MODELS.build(cfg.model)
    # DDP lists these before the runner calls train().
    awaited = {key: parameter for key, parameter in model.named_parameters() if parameter.requires_grad}
    model.train()
    losses = model(**model.data_preprocessor(pseudo_collate([dataset[0], dataset[1]]), True), mode="loss")
    loss = model.parse_losses(losses)[0]
    loss.backward()
    assert loss.isfinite()
    assert [key for key, parameter in awaited.items() if parameter.grad is None] == []


def test_dynamic_assignment_learns_long_thin_neighbours_in_a_padded_batch():
    cfg = load_config("denodet_ships_upright_stage2").model
    head = MODELS.build({**cfg.bbox_head, "train_cfg": cfg.train_cfg, "test_cfg": cfg.test_cfg})
    head.init_weights()
    boxes = torch.tensor([[3.0, 9, 60, 15], [3, 17, 60, 23]])
    samples = [
        DetDataSample(
            metainfo={"img_shape": shape, "pad_shape": shape},
            gt_instances=InstanceData(bboxes=each, labels=torch.zeros(len(each), dtype=torch.long)),
        )
        for each, shape in ((boxes, (32, 64)), (boxes[:0], (64, 64)))
    ]
    features = [torch.randn(2, 64, 64 // stride, 64 // stride) for stride in (4, 8, 16, 32, 64)]
    optimizer = torch.optim.Adam(head.parameters(), 3e-3)
    for _ in range(80):
        optimizer.zero_grad()
        sum(map(sum, head.loss(features, samples).values())).backward()
        optimizer.step()
    with torch.no_grad():
        ships, empty = (found.bboxes[found.scores > 0.5] for found in head.predict(features, samples))
    assert (len(ships), len(empty)) == (2, 0)
    assert box_iou(boxes, ships).amax(1).min() > 0.8


@pytest.mark.parametrize("bands", [1, 2, 3, 5])
def test_any_number_of_bands_trains_tests_and_draws(bands, simulated_home, tmp_path, monkeypatch):
    source, root = simulated_home / "simulated-ships", tmp_path / "simulated-ships"
    labels = read_labels(source / "train.json", source / "images")
    for image in labels.images:
        with Raster(image.path) as raster:
            decibels = 20 * np.log10(raster.read().data / 4000) - np.arange(bands)[:, None, None]
        image.path = write_raster(root / "images" / f"{image.path.stem}.tif", decibels.astype("f4"))
    write_coco(labels, root / "images", root / "train.json")

    cfg = tiny_config(tmp_path, monkeypatch)
    cfg.model.backbone = load_config("fpn_mobilenet_ssdd").model.backbone
    cfg.model.backbone.update(in_channels=bands, out_indices=(1, 2, 3))
    cfg.model.neck.in_channels = [24, 32, 64]
    cfg.test_dataloader.dataset.update(ann_file="train.json", indices=2)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.pipeline[1]["channels"] = bands
    run_tool("train", cfg, tmp_path / "run")
    run_tool("test", cfg, tmp_path / "test", tmp_path / "run" / "epoch_1.pth", "--show-dir", "seen")
    pictures = [cv2.imread(str(path)) for path in tmp_path.glob("test/*/seen/*.png")]
    assert len(pictures) == 2
    assert all(
        picture.shape == (96, 96, 3) and 20 < picture.mean() < 160 and picture.std() > 10 for picture in pictures
    )


def test_test_time_augmentation_is_scored(simulated_home, tmp_path, monkeypatch):
    cfg = load_config("denodet_ships")
    cfg.test_dataloader, cfg.test_evaluator.subsets = tiny_config(simulated_home, monkeypatch).test_dataloader, None
    run_tool("test", cfg, tmp_path, "ships", "--tta")
    assert last_scores(tmp_path)["sar/AP@0.50"] > 0.3


def test_bf16_training_keeps_the_head_in_float32(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.custom_hooks = [dict(type="FastCPUTrainingHook", bf16=True)]
    seen = set()
    handle = torch.nn.modules.module.register_module_forward_hook(
        lambda module, inputs, output: (
            seen.add((module.out_channels, output.dtype)) if isinstance(module, torch.nn.Conv2d) else None
        )
    )
    run_tool("train", cfg, tmp_path)
    handle.remove()
    assert (64, torch.bfloat16) in seen
    assert (1, torch.bfloat16) not in seen


def test_two_machines_end_with_equal_weights(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    # With four steps, DDP itself fails on a parameter that gets no gradient.
    cfg.train_dataloader.dataset.indices = 16
    first, second = (dump["parameters"] for dump in train_on_two_ranks(cfg, tmp_path))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert first["neck.denoisers.1.blend"] != 0


def test_the_demo_learns(cli, tmp_path):
    printed = cli("demo", "-o", tmp_path, "--epochs", 4)
    assert all(text in printed for text in ("AP@0.50", "ships", "vehicles", "despeckle", "fields, anomalous"))
    assert last_scores(tmp_path / "test")["sar/AP@0.50"] > 0.7
    assert all(cv2.imread(str(tmp_path / name)).std() > 20 for name in ("trained.png", "demo.png"))
