"""SARDetMetric beside pycocotools on 100,000 detections. Both start from the same arrays."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import header, race, row

from mmdet_sar.evaluation import SARDetMetric
from mmdet_sar.evaluation.coco_ap import ScoredImage, xywh


def scenes(images, objects, detections, classes):
    rng = np.random.default_rng(0)
    for index in range(images):
        corner, size = rng.uniform(0, 200 * objects**0.5, (objects, 2)), rng.uniform(8, 120, (objects, 2))
        truth, labels = np.hstack([corner, corner + size]), rng.integers(classes, size=objects)
        near = rng.integers(objects, size=detections)
        found = truth[near] + rng.normal(0, 0.1, (detections, 4)) * np.tile(size[near], 2)
        yield ScoredImage(
            str(index), truth, labels, np.zeros(objects, bool), found, labels[near], rng.random(detections)
        )


def by_pycocotools(images, classes):
    truth, found = [], []
    for index, image in enumerate(images):
        for box, label in zip(xywh(image.true_boxes).tolist(), image.true_labels.tolist()):
            entry = {"image_id": index, "category_id": label, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            truth.append({**entry, "id": len(truth) + 1})
        for box, label, score in zip(xywh(image.boxes).tolist(), image.labels.tolist(), image.scores.tolist()):
            found.append({"image_id": index, "category_id": label, "bbox": box, "score": score})
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        ids = {
            key: [{"id": each} for each in range(count)]
            for key, count in (("images", len(images)), ("categories", classes))
        }
        coco.dataset = {"info": {}, "annotations": truth, **ids}
        coco.createIndex()
        evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
        evaluation.params.maxDets = [len(images[0].scores)]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, 0]
    return precision[precision >= 0].mean()


def compare(images, objects, detections, classes):
    data, found = list(scenes(images, objects, detections, classes)), {}
    entrants = {
        "ours": lambda: found.update(ours=SARDetMetric().compute_metrics(data)["AP@0.50-0.95"]),
        "peer": lambda: found.update(peer=by_pycocotools(data, classes)),
    }
    ms = race(entrants, 1)
    name = f"{images} images, {objects} objects and {detections} detections each, {classes} class(es)"
    row(name, ms["ours"], ms["peer"], ms["peer"] / ms["ours"], f"{abs(found['ours'] - found['peer']):.0e}")


if __name__ == "__main__":
    header("input", "ours, ms", "pycocotools, ms", "times as fast", "difference in AP")
    compare(1000, 20, 100, 1)
    compare(5000, 5, 20, 6)
