from pathlib import Path

import numpy as np
import pytest
from helpers import write_raster
from label_files import FORMATS, write_set
from mmdet.registry import DATASETS

from mmdet_sar.apis import load_config
from mmdet_sar.datasets import LoadSARRaster, SARDetDataset, detection
from mmdet_sar.engine import SceneTestLoop
from mmdet_sar.errors import InputError


def dataset(root, kind="voc", classes=("Ship", "bridge"), **options):
    labels = write_set(root, kind)
    return SARDetDataset(str(labels), {"classes": classes}, str(root), {"img": "images"}, **options)


def labels_by_image(data):
    infos = map(data.get_data_info, range(len(data)))
    return {Path(info["img_path"]).stem: [each["bbox_label"] for each in info["instances"]] for info in infos}


@pytest.mark.parametrize("kind", FORMATS)
def test_classes_map_by_name_and_empty_images_stay(kind, tmp_path):
    assert labels_by_image(dataset(tmp_path, kind)) == {"港口-1.0": [0, 1], "sea": []}


def test_a_class_that_the_config_lacks_is_an_error_with_both_lists(tmp_path):
    with pytest.raises(InputError, match=r"\['bridge'\] would be lost.*\['bridge', 'ship'\].*\['ship', 'boat'\]"):
        dataset(tmp_path, classes=("ship", "boat"))


def test_a_class_that_the_labels_lack_is_reported_with_both_lists(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(detection, "_warn", warnings.append)
    assert labels_by_image(dataset(tmp_path, classes=("tank", "bridge", "ship")))["港口-1.0"] == [2, 1]
    assert "no box of ['tank']. The labels have ['bridge', 'ship']; the classes asked for are ['tank'," in warnings[0]


def test_class_map_renames_and_drops(tmp_path):
    data = dataset(
        tmp_path,
        classes=("vessel",),
        class_map={"ship": "vessel", "bridge": None},
        filter_cfg={"filter_empty_gt": True},
    )
    assert labels_by_image(data) == {"港口-1.0": [0]}


@pytest.mark.parametrize("keep", [False, True])
def test_a_region_is_served_as_tiles_whose_boxes_lie_on_their_objects(keep, tmp_path):
    image = np.ones((1, 100, 200), "u1")
    image[:, 20:30, 60:70] = image[:, 60:70, 112:122] = 200
    write_raster(tmp_path / "a.png", image, "PNG")
    (tmp_path / "a.txt").write_text("0 0.325 0.25 0.05 0.1\n0 0.585 0.65 0.05 0.1\n")
    steps = [dict(type="LoadSARRaster", keep=keep), dict(type="mmdet.LoadAnnotations")]
    files = dict(ann_file=".", data_root=str(tmp_path), data_prefix={"img": ""}, label_names=["car"], pipeline=steps)
    tiles = list(SARDetDataset(**files, regions={"a": (50, 10, 128, 64)}, tile=64))
    assert [tile["img"].shape for tile in tiles] == [(64, 64, 1)] * 2
    assert [tile["gt_ignore_flags"].tolist() for tile in tiles] == [[False, True], [False]]
    for tile in tiles:
        boxes = tile["gt_bboxes"].tensor.round().int().tolist()
        assert sum(int(tile["img"][y1:y2, x1:x2].sum()) for x1, y1, x2, y2 in boxes) == 200 * (tile["img"] > 1).sum()
    with pytest.raises(InputError, match="is 200×100, so the region"):
        SARDetDataset(**files, regions={"a": (150, 10, 128, 64)})


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("window", [(150, 0, 64, 64), (-10, 0, 64, 64)])
def test_a_window_outside_its_image_is_refused(window, keep, tmp_path):
    path = write_raster(tmp_path / "a.png", np.ones((1, 100, 200), "u1"), "PNG")
    with pytest.raises(InputError, match="reaches outside its 200×100"):
        LoadSARRaster(keep=keep)({"img_path": str(path), "window": window})


def test_the_scene_loop_refuses_parts_of_scenes():
    with pytest.raises(InputError, match="scores whole scenes"):
        SceneTestLoop(None, load_config("df_rcnn_mobilenet").test_dataloader, None)


def names_by_split(config):
    cfg = load_config(config)
    return [
        set(labels_by_image(DATASETS.build(cfg[f"{split}_dataloader"].dataset))) for split in ("train", "val", "test")
    ]


def test_ssdd_trains_on_no_test_image_or_copy_of_one(real_data):
    train, val, test = names_by_split("denodet_mobilenet_ssdd")
    assert (len(train), len(val), len(test), len(train | val | test)) == (839, 77, 232, 1148)
    for group in (set(line.split()) for line in (real_data / "ssdd/duplicates.txt").read_text().splitlines()):
        assert sum(bool(group & split) for split in (train, val, test)) == 1


def test_nwpu_tests_on_numbers_divisible_by_four(real_data):
    train, val, test = names_by_split("_base_/datasets/nwpu_vhr10.py")
    assert len(train) + len(val) + len(test) == 142
    assert {int(name) % 4 == 0 for name in test} == {True}
    assert {int(name) % 4 == 0 for name in train | val} == {False}
