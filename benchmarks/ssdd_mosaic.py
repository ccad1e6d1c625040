"""SSDD chips laid into one scene at random offsets, and scores of detections against it."""

import os
from pathlib import Path

import numpy as np

from mmdet_sar.evaluation.coco_ap import ScoredImage, coco_precision
from mmdet_sar.evaluation.matching import Curve, match
from mmdet_sar_core.labels import read_labels
from mmdet_sar_core.rasters.raster import Raster

DATA = Path(os.environ.get("MMDET_SAR_DATA", "data"))


def chips(part="test"):
    """Return each chip's 8-bit pixels and its (N, 4) corners."""
    root = DATA / "ssdd"
    found = []
    for image in read_labels(
        root / "Annotations", root / "JPEGImages", image_set=root / f"ImageSets/Main/{part}.txt"
    ).images:
        with Raster(image.path, bands=[1]) as raster:
            found.append((raster.read_amplitude()[..., 0], np.reshape([box[:4] for box in image.boxes], (-1, 4))))
    return found


def mosaic(pieces, side, seed=0):
    """Fill a square with as many chips as fit, each once, in rows with random gaps."""
    rng = np.random.default_rng(seed)
    scene, boxes, left, top, bottom = np.zeros((side, side), np.uint8), [], 0, 0, 0
    for index in rng.permutation(len(pieces)):
        pixels, corners = pieces[index]
        if left + 30 + pixels.shape[1] > side:
            left, top = 0, bottom
        x, y = rng.integers(0, 30, 2) + (left, top)
        if y + pixels.shape[0] <= side:
            scene[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
            boxes.append(corners + [x, y, x, y])
            left, bottom = x + pixels.shape[1], max(bottom, y + pixels.shape[0])
    return scene, np.concatenate(boxes)


def scores(results, score_thr=0.5):
    """Take (true corners, found corners, found scores) for each image, and return AP50 and F1."""
    images = []
    for truth, corners, confidence in results:
        classes = np.zeros(len(truth), int)
        images.append(ScoredImage("", truth, classes, classes > 0, corners, np.zeros(len(corners), int), confidence))
    f1 = Curve.of(images, [match(image, 0.5, score_thr) for image in images]).at(score_thr)[2]
    return float(coco_precision(images, 1)[0, ..., 0].mean()), f1
