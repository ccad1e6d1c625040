import json

import numpy as np
import pytest
import torch
from helpers import write_raster
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmdet_sar.datasets.detection import SARDetDataset
from mmdet_sar.evaluation import SARDetMetric


def sample(name, truth, found):
    """Truth rows are corners, label, ignored; detection rows are corners, label, score."""
    found = torch.tensor(np.reshape(found, (-1, 6)))
    return {
        "img_path": f"folder/{name}.png",
        "instances": [{"bbox": row[:4], "bbox_label": int(row[4]), "ignore_flag": int(row[5])} for row in truth],
        "pred_instances": {"bboxes": found[:, :4], "labels": found[:, 4].long(), "scores": found[:, 5]},
    }


def score(samples, **options):
    metric = SARDetMetric(**options)
    metric.dataset_meta = {"classes": ("a", "b", "c")}
    metric.process(None, samples)
    return {name[len("sar/") :]: value for name, value in metric.evaluate(len(samples)).items()}


def by_pycocotools(samples):
    def entry(image, box, label, **more):
        x1, y1, x2, y2 = box
        return {
            "image_id": image,
            "category_id": label,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "area": (x2 - x1) * (y2 - y1),
            **more,
        }

    truth, found = [], []
    for image, each in enumerate(samples):
        for row in each["instances"]:
            truth.append(entry(image, row["bbox"], row["bbox_label"], iscrowd=row["ignore_flag"], id=len(truth) + 1))
        for box, label, value in zip(*(each["pred_instances"][key].tolist() for key in ("bboxes", "labels", "scores"))):
            found.append(entry(image, box, label, score=value))
    coco = COCO()
    coco.dataset = {
        "info": {},
        "annotations": truth,
        "images": [{"id": i} for i in range(len(samples))],
        "categories": [{"id": i} for i in range(3)],
    }
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_equals_pycocotools(seed):
    rng, samples = np.random.default_rng(seed), []
    for image in range(25):
        count = rng.integers(0, 14)
        corner, size = rng.uniform(0, 150, (count, 2)), rng.uniform(8, 140, (count, 2))
        truth = np.column_stack([corner, corner + size, rng.integers(0, 3, count), rng.random(count) < 0.1])
        found = truth[rng.integers(0, max(count, 1), 2 * count)]
        found[:, :4] += rng.normal(0, 0.08, (len(found), 4)) * np.tile(found[:, 2:4] - found[:, :2], 2)
        found[:, 5] = rng.integers(1, 33, len(found)) / 32  # with ties
        samples.append(sample(image, truth.tolist(), [*found, [0, 0, 9, 9, 1, 0.5]]))
    ours, theirs = score(samples, iou_thr=0.75, score_thr=0.5), by_pycocotools(samples)

    names = ["AP@0.50-0.95", "AP@0.50", "AP@0.75", *(f"AP_{size}@0.50-0.95" for size in ("small", "medium", "large"))]
    assert [ours[name] for name in names] == pytest.approx(theirs.stats[:6], abs=1e-12)
    results = [each for each in theirs.evalImgs if each and each["aRng"] == theirs.params.areaRng[0]]
    hits = np.concatenate(
        [e["dtMatches"][5][(np.array(e["dtScores"]) >= 0.5) & ~e["dtIgnore"][5].astype(bool)] > 0 for e in results]
    )
    objects = sum((e["gtIgnore"] == 0).sum() for e in results)
    assert (ours["precision@0.75"], ours["recall@0.75"]) == pytest.approx((hits.mean(), hits.sum() / objects))


def test_two_thousand_perfect_boxes_score_one():
    truth = [[x, y, x + 8, y + 8, 0, 0] for x in range(0, 500, 10) for y in range(0, 400, 10)]
    figures = score([sample("dense", truth, [[*row[:5], 0.9] for row in truth])])
    assert [figures[name] for name in ("AP@0.50-0.95", "AP@0.50", "F1@0.50")] == pytest.approx([1, 1, 1])


def test_subsets_classes_threshold_and_curve_worked_by_hand(tmp_path):
    a, b, c = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]
    samples = [
        sample("port", [[*a, 0, 0], [*b, 1, 0]], [[*a, 0, 0.875], [*c, 0, 0.5], [*b, 1, 0.125]]),
        sample("sea", [[*a, 0, 0]], [[*a, 0, 0.75]]),
    ]
    (tmp_path / "inshore.txt").write_text("PORT.jpg\n")
    subsets = {"inshore": str(tmp_path / "inshore.txt"), "sparse": {"max_objects": 1}, "none": {"include": "^x"}}
    figures = score(samples, subsets=subsets, classwise=True, choose_score_thr=True, pr_curve=str(tmp_path / "pr.png"))
    expected = {
        "precision@0.50": 2 / 3,
        "recall@0.50": 2 / 3,
        "inshore/F1@0.50": 0.5,
        "sparse/F1@0.50": 1,
        "b/AP@0.50": 1,
        "best_F1@0.50": 6 / 7,
        "best_score_thr@0.50": 0.125,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert all("@0." in name for name in figures if name != "score_thr")
    assert not any(name.startswith("none") for name in figures)
    assert (tmp_path / "pr.png").stat().st_size > 5000


def test_nothing_found_and_nothing_to_find():
    assert score([sample("a", [[0, 0, 5, 5, 0, 0]], [])], choose_score_thr=True)["AP@0.50"] == 0
    assert score([sample("a", [], [[0, 0, 5, 5, 0, 0.9]])])["AP@0.50"] == -1


def test_truth_can_come_from_a_stock_pipeline():
    stock = sample("a", [], [[0, 0, 5, 5, 0, 0.9], [9, 9, 12, 12, 0, 0.95]])
    del stock["instances"]
    stock["gt_instances"] = {"bboxes": torch.tensor([[0.0, 0, 5, 5]]), "labels": torch.tensor([0])}
    stock["ignored_instances"] = {"bboxes": torch.tensor([[8.0, 8, 20, 20]]), "labels": torch.tensor([0])}
    assert score([stock])["F1@0.50"] == 1


def test_a_files_own_areas_and_ignore_keys_count_as_in_pycocotools(rng, tmp_path):
    write_raster(tmp_path / "a.tif", np.ones((600, 600), "u2"))
    boxes = np.hstack([np.argwhere(np.ones((6, 6))) * 100, rng.uniform(20, 99, (36, 2))]).tolist()
    annotations = [
        dict(
            id=number,
            image_id=1,
            category_id=1,
            bbox=box,
            area=[0, 500, 5000, 20000][number % 4],
            iscrowd=int(number % 7 == 0),
            ignore=int(number % 3 == 0),
        )
        for number, box in enumerate(boxes, 1)
    ]
    images = [dict(id=1, file_name="a.tif", width=600, height=600)]
    (tmp_path / "a.json").write_text(
        json.dumps(dict(info={}, images=images, categories=[dict(id=1, name="a")], annotations=annotations))
    )
    found = [
        dict(image_id=1, category_id=1, bbox=(box + rng.normal(0, 4, 4)).tolist(), score=rng.random())
        for box in boxes[8:]
    ]
    truth = COCO(tmp_path / "a.json")
    theirs = COCOeval(truth, truth.loadRes(found), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()

    ours = sample("a", [], [[*np.reshape(each["bbox"], (2, 2)).cumsum(0).ravel(), 0, each["score"]] for each in found])
    ours["instances"] = SARDetDataset(ann_file="a.json", data_root=str(tmp_path), test_mode=True).get_data_info(0)[
        "instances"
    ]
    names = ["AP@0.50-0.95", "AP@0.50", "AP@0.75", *(f"AP_{size}@0.50-0.95" for size in ("small", "medium", "large"))]
    assert [score([ours])[name] for name in names] == pytest.approx(theirs.stats[:6], abs=1e-9)
