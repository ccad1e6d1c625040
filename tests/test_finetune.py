import json

import cv2
import numpy as np
import pytest
import torch
from helpers import last_scores, run_tool, tiny_config, write_raster
from label_files import FORMATS, write_set
from mmengine.config import Config

from mmdet_sar import apis
from mmdet_sar.evaluation.coco_ap import ScoredImage
from mmdet_sar.evaluation.confusion import confusion_matrix
from mmdet_sar.finetuning.weights import refitted_state
from mmdet_sar_core.files.model_file import read_description
from mmdet_sar_core.jobs.detection_records import upright_of
from mmdet_sar_core.labels import Box, LabelledImage
from mmdet_sar_core.labels.finding import find_splits
from mmdet_sar_core.labels.splits import cut_validation

CLASSES = ["<b>disc", "ring"]


def draw(rng, radius=11):
    """Two bands of sea. Discs are bright in the first, and rings in the second."""
    side = 12 * radius
    gains, lines = np.ones((2, side, side), np.float32), []
    for x, y in np.array([(3, 3), (9, 3), (3, 9), (9, 9)]) * radius + rng.integers(-radius, radius, (4, 2)):
        label = int(rng.integers(2))
        cv2.circle(gains[label], (int(x), int(y)), radius - 2 * label, 6, [-1, 4][label])
        lines.append([label, (x + 0.5) / side, (y + 0.5) / side, *[(2 * radius + 1) / side] * 2])
    return (gains * np.sqrt(rng.gamma(4, 1 / 4, gains.shape)) * 100).astype("u2"), lines


def write_yolo(root, rng, counts, layout="{kind}/{split}", **options):
    for split, count in counts.items():
        for index in range(count):
            pixels, lines = draw(rng, **options)
            images, labels = (root / layout.format(kind=kind, split=split) for kind in ("images", "labels"))
            write_raster(images / f"{index}.tif", pixels)
            labels.mkdir(parents=True, exist_ok=True)
            (labels / f"{index}.txt").write_text("\n".join(" ".join(map(str, line)) for line in lines))


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr("mmdet_sar.finetuning.recipe._CROP", 96)
    return lambda steps: monkeypatch.setattr("mmdet_sar.finetuning.recipe._LEAST_STEPS", steps)


def test_new_classes_and_bands_are_learned_and_the_result_works_at_once(cli, rng, short, tmp_path):
    short(30)
    write_yolo(tmp_path / "数据", rng, {"train": 12, "val": 4})
    (tmp_path / "数据/data.yaml").write_text(f"path: /moved\ntrain: images/train\nval: images/val\nnames: {CLASSES}")
    model = tmp_path / "mine.safetensors"
    printed = cli("finetune", tmp_path / "数据/data.yaml", "-o", model, "--epochs", 3)
    scores = [float(line.split("AP50 ")[1][:5]) for line in printed.splitlines() if "AP50" in line]
    assert len(scores) == 4
    assert scores[0] < 0.6 < 0.85 < max(scores)

    pixels, lines = draw(rng)
    cli("export", model, "-o", tmp_path / "mine.onnx")
    for each in (model, tmp_path / "mine.onnx"):
        found = apis.detect(pixels, model=each)
        assert sorted(record["label"] for record in found) == sorted(CLASSES[line[0]] for line in lines)

    page = (tmp_path / "mine_finetune/report.html").read_text("utf-8")
    assert "&lt;b&gt;disc" in page
    assert "<b>" not in page
    run_tool("test", Config.fromfile(tmp_path / "mine.py"), tmp_path / "test", model)
    again = last_scores(tmp_path / "test")
    assert again["sar/AP@0.50"] == pytest.approx(max(scores), abs=0.05)
    assert again["sar/score_thr"] == read_description(model)["score_thr"]
    assert "--overwrite" in cli("finetune", tmp_path / "数据", "-o", model, status=1)


def test_a_run_that_only_harms_keeps_its_start_and_its_config_resumes(cli, rng, short, tmp_path, monkeypatch):
    short(1)
    write_yolo(tmp_path / "data", rng, {"all": 5}, "{kind}", radius=70)
    with monkeypatch.context() as patch:
        metrics = iter([0.5, 0.4])
        figures = ("AP@0.50-0.95", "AP@0.50")
        patch.setattr(
            "mmdet_sar.evaluation.SARDetMetric.compute_metrics", lambda *_: dict.fromkeys(figures, next(metrics))
        )
        printed = cli("finetune", tmp_path / "data", "-o", tmp_path / "a.safetensors", "--epochs", 1, "--bands", 1)
    assert all(words in printed for words in ("Holding out 1 image", "resized by 0.71", "Kept the start"))
    kept, shipped = (apis.load_model(each).backbone.state_dict() for each in (tmp_path / "a.safetensors", "ships"))
    torch.testing.assert_close(kept, shipped, atol=0, rtol=0)

    # Its scale is part of the model.
    pixels, options = draw(rng, 20)[0][0], dict(score_thr=0.05, screen=False)
    ours, theirs = (
        apis.detect(pixels, model=tmp_path / "a.safetensors", **options),
        apis.detect(pixels, scale=0.71, **options),
    )
    np.testing.assert_allclose(upright_of(ours[:1]), upright_of(theirs[:1]), atol=0.1)
    cli("train", tmp_path / "a.py", "--resume", "--cfg-options", "train_cfg.max_epochs=2")
    assert (tmp_path / "a_finetune/epoch_2.pth").exists()


def test_one_large_scene_is_cut_and_a_users_own_files_are_safe(cli, rng, short, tmp_path):
    short(1)
    write_yolo(tmp_path / "data", rng, {"all": 1}, "{kind}", radius=20)
    (tmp_path / "a.py").write_text("mine")
    arguments = ("finetune", tmp_path / "data", "--epochs", 1, "--model", "vehicles", "--overwrite", "-o")
    assert "would be replaced" in cli(*arguments, tmp_path / "a.safetensors", status=1)
    assert "of 2 band(s)" in cli(*arguments, tmp_path / "b.safetensors")
    train, val = (
        {each["file_name"] for each in json.loads((tmp_path / f"b_finetune/{part}.json").read_text())["images"]}
        for part in ("train", "val")
    )
    assert len(train | val) == len(train) + len(val) == 9


def test_a_known_class_keeps_its_weights_and_a_new_one_starts_as_any_object():
    model = apis.load_model("vehicles")
    old, new = model.state_dict(), refitted_state(model, ["vehicle"], ["bus", "Vehicle", "van"], 3)
    changed = [key for key in old if not torch.equal(old[key], new[key])]
    assert {key.split(".")[-2] for key in changed} == {"fc_cls", "fc_reg"}
    bias, boxes = "roi_head.bbox_head.fc_cls.bias", "roi_head.bbox_head.fc_reg.weight"
    torch.testing.assert_close(new[bias], old[bias][[0, 0, 0, 1]] - torch.tensor([1, 0, 1, 0]) * np.log(2).item())
    assert torch.equal(new[boxes], old[boxes].repeat(3, 1))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_folder_of_any_format_is_found(kind, tmp_path):
    labels = write_set(tmp_path, kind)
    for named in (tmp_path, labels):
        assert [len(image.boxes) for image in find_splits(named)["train"].images] in ([0, 2], [2, 0])


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        ("{kind}/{split}", None),
        ("{kind}/{split}", "\ufeffTrain: [images/train]\r\nval: images\\valid\r\ntest: images/test\r\nnc: 2"),
        ("{split}/{kind}", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: {0: a, 1: b}"),
        ("{kind}/{split}", "train: train.txt\nval: images/valid\ntest: images/test\nnames: [a, b]"),
    ],
)
def test_splits_are_found_and_the_data_commands_take_a_data_yaml(layout, settings, cli, rng, tmp_path):
    write_yolo(tmp_path, rng, {"train": 3, "valid": 2, "test": 1}, layout)
    (tmp_path / "train.txt").write_text("".join(f"./images/train/{index}.tif\n" for index in range(3)))
    if settings:
        (tmp_path / "data.yaml").write_bytes(settings.encode())
        assert "No problems" in cli("data", "check", tmp_path / "data.yaml", "-o", tmp_path / "check")
        assert "6 images, 24 boxes" in cli("data", "convert", tmp_path / "data.yaml", "-o", tmp_path / "a.json")
        assert "6 tiles, 24 boxes" in cli("data", "tile", tmp_path / "data.yaml", "-o", tmp_path / "tiles")
    found = {split: sum(len(image.boxes) for image in part.images) for split, part in find_splits(tmp_path).items()}
    assert found == {"train": 12, "val": 8, "test": 4}


@pytest.mark.parametrize(
    ("names", "held"),
    [
        ([f"frame_{index}" for index in range(14)], ["frame_12", "frame_13"]),
        ([f"P{scene}_{x}_800" for scene in range(4) for x in (0, 600)], ["P3_0_800", "P3_600_800"]),
    ],
)
def test_validation_takes_whole_scenes_or_the_last_frames(names, held, tmp_path):
    images = [LabelledImage(tmp_path / f"{name}.png", "", [Box(0, 0, 5, 5, "car")]) for name in sorted(names)]
    assert [image.path.stem for image in cut_validation(images)[1]] == held
    next(image for image in images if image.path.stem == held[0]).boxes.append(Box(0, 0, 9, 9, "bus"))
    assert held[0] in [image.path.stem for image in cut_validation(images)[0]]


def test_the_confusion_matrix_worked_by_hand():
    boxes = np.array([[0.0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9], [60, 0, 69, 9]])
    truth = boxes[:3], np.array([0, 0, 1]), np.zeros(3, bool)
    image = ScoredImage("", *truth, boxes, np.array([0, 1, 1, 1]), np.array([0.9, 0.8, 0.1, 0.7]))
    assert confusion_matrix([image], 2, 0.5).tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_the_commands_are_brief_and_publish_stores_the_validated_threshold(cli, simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.model.test_cfg.score_thr = 0.0
    cfg.dump(tmp_path / "a.py")
    monkeypatch.setattr("mmdet_sar.engine.validation.chosen_in", lambda metrics: 0.37)
    printed = cli("train", tmp_path / "a.py", "--work-dir", tmp_path)
    assert "sar/AP@0.50 " in printed.rpartition("Log: ")[2]
    assert "train_dataloader" not in printed
    assert "train_dataloader" in next(tmp_path.glob("*/*.log")).read_text()
    for checkpoint in (next(tmp_path.glob("best_*.pth")), tmp_path / "epoch_1.pth"):
        printed = cli("publish", tmp_path / "a.py", checkpoint, "-o", tmp_path / "a.safetensors", "--overwrite")
        assert "0.37, chosen on validation" in printed
        assert read_description(tmp_path / "a.safetensors")["score_thr"] == 0.37


def test_weights_that_do_not_fit_stop_training_but_other_classes_do_not(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.update(load_from="ships-upright", val_cfg=None, val_dataloader=None, val_evaluator=None)
    with pytest.raises(SystemExit, match="ships-upright: has no weights that fit"):
        run_tool("train", cfg, tmp_path)
    cfg.model = apis.load_config("denodet_ships_upright").model
    cfg.model.backbone.init_cfg, cfg.model.bbox_head.num_classes = None, 3
    run_tool("train", cfg, tmp_path)
    assert (tmp_path / "epoch_1.pth").exists()
