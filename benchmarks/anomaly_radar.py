"""Real vehicles under forest, in CARABAS-II: fit on vehicle-free parts of one mission, and score another whole."""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage
from ssdd_mosaic import DATA
from timing import header, row

from mmdet_sar import apis
from mmdet_sar_core import Raster

ROOT = DATA / "carabas"
# A pixel is a metre.
REACH = 10
WITHOUT_VEHICLES = (np.s_[:550], np.s_[820:], np.s_[550:820, 720:])


def pixels(name):
    with Raster(ROOT / name) as raster:
        return raster.read_amplitude()[..., 0]


def peaks(heat, vehicles):
    """Return the highest heat at each vehicle, and the local maxima that lie away from them all."""
    highest = ndimage.maximum_filter(heat, 2 * REACH + 1)
    others = heat == highest
    for x, y in vehicles:
        others[y - 2 * REACH : y + 2 * REACH + 1, x - 2 * REACH : x + 2 * REACH + 1] = False
    return [highest[y, x] for x, y in vehicles], heat[others]


def main(folder, epochs):
    with (ROOT / "vehicles.csv").open() as file:
        labels = list(csv.DictReader(file))
    model = folder / "carabas.safetensors"
    if not model.exists():
        scenes = [pixels(f"mission2_pass{number}.jpg") for number in (1, 2)]
        normal = [scene[part] for scene in scenes for part in WITHOUT_VEHICLES]
        apis.fit_anomaly(normal, model, epochs=epochs)
    true, false, area = [], [], 0
    for name in ("mission4_pass1", "mission4_pass2"):
        print(*apis.score_anomaly(ROOT / f"{name}.jpg", model, maps=folder, overwrite=True, report=str))
        with Raster(folder / f"{name}_heat.tif", as_stored=True) as raster:
            heat = raster.read().data[0]
        found = peaks(heat, [(int(each["x"]), int(each["y"])) for each in labels if each["file"] == f"{name}.jpg"])
        true, false, area = np.append(true, found[0]), np.append(false, found[1]), area + heat.size / 1e6
    header("threshold", "false regions a km²", "vehicles found")
    thresholds = {f"for {rate}": np.sort(false)[-1 - round(rate * area)] for rate in (1, 5)}
    for name, threshold in {**thresholds, "stored": apis.load_model(model).alarms.threshold}.items():
        row(name, float((false > threshold).sum() / area), f"{(true > threshold).sum()} of {len(true)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the model and the maps here")
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), arguments.epochs)
