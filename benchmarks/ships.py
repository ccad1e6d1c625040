"""Score `ships` through `detect` on the real sets, and list what each threshold gives.

The validation parts are those of the config `denodet_ships`. Look at the test parts only to report them.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from mmdet.registry import DATASETS
from mmengine.registry import init_default_scope
from rasterio.windows import Window
from timing import header, row

from mmdet_sar import apis
from mmdet_sar.evaluation.coco_ap import ScoredImage, coco_precision
from mmdet_sar.evaluation.matching import Curve, match
from mmdet_sar_core.jobs.detection_records import turned_of, upright_of
from mmdet_sar_core.rasters.raster import Raster

CROWDED = 10
"""An image with this many ships is crowded."""


def datasets(part):
    cfg = apis.load_config("denodet_ships")
    sets = dict(zip(("SSDD", "HRSID", "OpenSARShip", "town", "farmland"), cfg.val_dataloader.dataset.datasets))
    if part == "test":
        sets = {
            "SSDD": cfg.test_dataloader.dataset,
            "HRSID": {**sets["HRSID"], "ann_file": "annotations/test2017.json", "include": None},
        }
    return {name: DATASETS.build(settings) for name, settings in sets.items()}


def detections(dataset, detect):
    """Yield each image's labels and records. Of two polarisations, only the first is taken, as `detect` takes it."""
    for info in map(dataset.get_data_info, range(len(dataset))):
        if info.get("bands", (1,)) == (1,):
            source = info["img_path"]
            if "window" in info:
                with Raster(source) as raster:
                    source = raster.read_amplitude(Window(*info["window"]))
            yield info, detect(source)


def scored(info, records):
    ships, unknown = info["instances"], np.full((4, 2), np.nan)
    return ScoredImage(
        Path(info["img_path"]).name,
        np.reshape([ship["bbox"] for ship in ships], (-1, 4)),
        np.zeros(len(ships), int),
        np.zeros(len(ships), bool),
        upright_of(records),
        np.zeros(len(records), int),
        np.array([record["score"] for record in records]),
        true_corners=np.reshape([ship.get("corners", unknown) for ship in ships], (-1, 4, 2)),
        corners=turned_of(records),
    )


def ais_errors(results, threshold):
    """Return the share found, and the mean relative errors in length and width, of the ships at the chips' centres."""
    errors = []
    for info, records in results:
        hull = info["instances"][0]["hull"]
        sizes = np.linalg.norm(hull[1:3] - hull[:2], axis=1)
        near = (
            each for each in records if np.hypot(*(np.mean(each["corners"], 0) - hull.mean(0))) < max(sizes[0] / 2, 4)
        )
        found = next(near, None)
        if found and found["score"] >= threshold:
            errors.append(np.abs(np.divide([found["length_px"], found["width_px"]], sizes) - 1))
    return len(errors) / len(results), *np.mean(errors or [[np.nan] * 2], 0)


def main(part, model, no_screen):
    init_default_scope("mmdet")
    detect = partial(apis.detect, model=model, score_thr=0, screen=not no_screen, report=str, device="cpu")
    results = {name: list(detections(dataset, detect)) for name, dataset in datasets(part).items()}
    images = {name: [scored(*each) for each in results[name]] for name in ("SSDD", "HRSID")}
    images["HRSID, crowded"] = [image for image in images["HRSID"] if len(image.true_boxes) >= CROWDED]

    header(part, "ships", "AP", "AP50", "oriented AP50")
    for name, group in images.items():
        upright, turned = (coco_precision(group, 1, turned)[..., 0] for turned in (False, True))
        figures = (upright.mean(), upright[0].mean(), turned[0].mean())
        row(name, sum(len(image.true_boxes) for image in group), *(f"{figure:.3f}" for figure in figures))

    curves = {name: Curve.of(group, [match(image, 0.5, 0) for image in group]) for name, group in images.items()}
    others = ["OpenSARShip found", "length error", "width error", "a megapixel of town", "of farmland"]
    print()
    header("threshold", *(f"{name} F1" for name in curves), *(others if part == "val" else []))
    for threshold in np.arange(0.3, 0.76, 0.05).round(2):
        figures = [curve.at(threshold)[2] for curve in curves.values()]
        if part == "val":
            figures += ais_errors(results["OpenSARShip"], threshold)
            for land in (results["town"], results["farmland"]):
                alarms = sum(record["score"] >= threshold for _, records in land for record in records)
                figures.append(alarms / sum(np.prod(info["window"][2:]) / 1e6 for info, _ in land))
        row(f"{threshold:.2f}", *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["val", "test"])
    parser.add_argument("--model", default="ships")
    parser.add_argument("--no-screen", action="store_true")
    main(**vars(parser.parse_args()))
