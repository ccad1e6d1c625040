"""Does the anomaly model find objects that were photographed in place? NWPU tiles with and without labelled ones."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ssdd_mosaic import DATA
from timing import header, row

from mmdet_sar import apis
from mmdet_sar_core.jobs.anomaly_labels import auroc
from mmdet_sar_core.labels import read_labels
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.windows import tile_windows

KINDS = ("airplane", "ship", "storage tank", "vehicle")


def tiles(image):
    """Yield each 256² tile that touches no box, as "normal", or that holds a whole object, by its class."""
    corners = np.reshape([box[:4] for box in image.boxes], (-1, 4))
    with Raster(image.path, bands=[1, 2, 3]) as raster:
        for window in tile_windows(raster.height, raster.width, 256, 0):
            boxes = corners - [window.col_off, window.row_off] * 2
            touches = (boxes[:, 2:] > 0).all(1) & (boxes[:, :2] < 256).all(1)
            whole = [
                box.name.replace("_", " ")
                for box, moved in zip(image.boxes, boxes)
                if 0 <= min(moved) <= max(moved) <= 256
            ]
            kind = next((name for name in whole if name in KINDS), None) if touches.any() else "normal"
            if kind:
                yield kind, raster.read_amplitude(window)


def main(device, epochs):
    root = DATA / "nwpu-vhr10"
    training, testing = [], {}
    for number, image in enumerate(read_labels(root / "ground_truth", root / "positive_image_set").images):
        for kind, pixels in tiles(image):
            if number % 3 == 0:
                testing.setdefault(kind, []).append(pixels)
            elif kind == "normal":
                training.append(pixels)
    with tempfile.TemporaryDirectory() as folder:
        # Drawn objects only: the cut-outs of scene-anomaly come from these very images.
        model = apis.fit_anomaly(training, Path(folder, "model"), device=device, epochs=epochs)
        records = {kind: apis.score_anomaly(each, model, device=device, report=str) for kind, each in testing.items()}
    records["any object"] = [record for kind in KINDS for record in records.get(kind, ())]
    header("tiles", "number", "AUROC against normal", "flagged")
    normal = np.array([record["score"] for record in records["normal"]])
    for kind, each in records.items():
        area = auroc(normal, np.array([record["score"] for record in each]))
        row(kind, len(each), f"{area:.3f}", f"{np.mean([record['anomalous'] for record in each]):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--epochs", type=int)
    main(**vars(parser.parse_args()))
