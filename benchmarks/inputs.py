"""Inputs for run.py, simulated so that nothing was tuned on them. ``size`` is 1 or 10."""

import cv2
import numpy as np
import rasterio
from affine import Affine

from mmdet_sar_core.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar_core.simulation.ships import simulate_scene, write_ship_set
from mmdet_sar_core.simulation.streets import simulate_fields, simulate_street


def _write(path, values):
    place = dict(crs="EPSG:32632", transform=Affine(10, 0, 4e5, 0, -10, 6e6), tiled=True)
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=values.dtype, **place) as file:
        file.write(values)


def scene(folder, height, width, ships=8):
    """Write scene.tif, 16-bit, and scene.json, from patches of 500² that repeat."""
    rng = np.random.default_rng(1)
    patches = [simulate_scene(rng, (500, 500), ships, coast=index == 0) for index in range(7)]
    amplitudes = [(np.sqrt(patch.intensity) * 100).clip(1).astype(np.uint16) for patch in patches]
    pixels, boxes = np.empty((height, width), np.uint16), []
    for top in range(0, height, 500):
        for left in range(0, width, 500):
            index, target = rng.integers(len(patches)), pixels[top : top + 500, left : left + 500]
            target[:] = amplitudes[index][: target.shape[0], : target.shape[1]]
            moved = patches[index].boxes + [left, top] * 2
            boxes += [Box(*box, "ship") for box in moved.tolist() if box[2] < width and box[3] < height]
    _write(folder / "scene.tif", pixels[None])
    image = LabelledImage(folder / "scene.tif", "", boxes, (width, height))
    write_coco(Labels([image], ["ship"]), folder, folder / "scene.json")


def square_scene(side):
    """Return a writer of scenes that have ``side`` pixels a side at size 10."""
    return lambda folder, size: scene(folder, *[round(side * (size / 10) ** 0.5)] * 2)


def street(folder, size):
    side = round(2000 * (size / 10) ** 0.5)
    _write(
        folder / "scene.tif", simulate_street(np.random.default_rng(1), (side, side), 100 * size)[0].transpose(2, 0, 1)
    )


def chips(folder, size):
    write_ship_set(folder / "simulated-ships", {"train": 100 * size, "test": 1}, seed=1)


def fields(folder, size):
    rng = np.random.default_rng(1)
    for part, count in (("train/good", 64), ("test/good", 40 * size)):
        (folder / "scene-anomaly" / part).mkdir(parents=True)
        for index in range(count):
            cv2.imwrite(str(folder / "scene-anomaly" / part / f"{index}.jpg"), simulate_fields(rng, (256, 256)))


def cube(side, bands):
    def write(folder, size):
        rng, pixels = np.random.default_rng(1), round(side * (size / 10) ** 0.5)
        spectra = rng.random((pixels, pixels, 12)) @ rng.random((12, bands)) * 500 + rng.normal(
            0, 9, (pixels, pixels, bands)
        )
        np.save(folder / "cube.npy", spectra.clip(1).astype(np.uint16))

    return write
