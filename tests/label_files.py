"""One small labelled set, written in each format. Its second image has no objects."""

import json

import numpy as np
from affine import Affine
from helpers import write_raster
from rasterio.warp import transform

BOXES = [(10, 20, 50, 40, "ship"), (100, 5, 120, 65, "bridge")]
FORMATS = ["coco", "voc", "yolo", "dota", "nwpu", "geojson"]
PLACE = Affine(10, 0, 500_000, 0, -10, 6_000_000)


def coco():
    return {
        "images": [
            {"id": index, "file_name": name, "width": 200, "height": 100}
            for index, name in enumerate(["港口-1.0.TIF", "sea.tif"])
        ],
        "categories": [{"id": 0, "name": "bridge"}, {"id": 7, "name": "ship"}],
        "annotations": [
            {"id": index, "image_id": 0, "category_id": 7 * (name == "ship"), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for index, (x1, y1, x2, y2, name) in enumerate(BOXES)
        ],
    }


def _voc(boxes):
    objects = "".join(
        f"<object><name>{name}</name>\n"
        f"<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for x1, y1, x2, y2, name in boxes
    )
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>stale.jpg</filename>\n{size}\n{objects}</annotation>"


def _geojson(boxes):
    features = []
    for x1, y1, x2, y2, name in boxes:
        xs, ys = np.array([x1, x2, x2, x1, x1]), np.array([y1, y1, y2, y2, y1])
        ring = list(zip(*transform("EPSG:32633", "EPSG:4326", PLACE.c + 10 * xs, PLACE.f - 10 * ys)))
        features.append(
            {"type": "Feature", "properties": {"class": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        )
    return json.dumps({"type": "FeatureCollection", "features": features})


def _line(kind, x1, y1, x2, y2, name):
    if kind == "yolo":
        return f"{int(name == 'ship')} {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}\n"
    if kind == "dota":
        return f"{x1 + 3.0} {y1} {x2} {y1 + 2} {x2 - 3} {y2} {x1} {y2 - 2} {name} 0\n"
    return f"({x1:3},{y1:3}),({x2:3},{y2:3}),{2 if name == 'ship' else 9} \n"


def write_set(root, kind):
    """Return the labels' path; the images are in ``root / "images"``."""
    rng, folder = np.random.default_rng(0), root / "labels"
    folder.mkdir(parents=True)
    for name, boxes in (("港口-1.0.TIF", BOXES), ("sea.tif", [])):
        write_raster(root / "images" / name, rng.integers(1, 999, (100, 200), "u2"), crs="EPSG:32633", transform=PLACE)
        if kind in ("voc", "geojson"):
            suffix, text = (".xml", _voc(boxes)) if kind == "voc" else (".geojson", _geojson(boxes))
            (folder / name).with_suffix(suffix).write_text(text, "utf-8")
        elif kind != "coco":
            (folder / name).with_suffix(".txt").write_text("".join(_line(kind, *box) for box in boxes))
    if kind == "yolo":
        (folder / "classes.txt").write_text("bridge\nship\n")
    if kind == "coco":
        (folder / "all.json").write_text(json.dumps(coco()))
        return folder / "all.json"
    return folder
