"""Inputs for the benchmarks, simulated so that nothing was tuned on them. ``size`` is 1 or 10."""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

import cv2
import numpy as np
import rasterio
from affine import Affine

from mmdet_sar_core.boxes.outlines import rectangle
from mmdet_sar_core.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar_core.simulation.ships import simulate_scene, write_ship_set
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.streets import simulate_fields, simulate_street
from mmdet_sar_core.simulation.terrain import smooth_field

REAL_PRODUCTS = Path(os.environ.get("MMDET_SAR_DATA", "data"), "s1-safe").absolute()


def _write(path, values):
    # In the open Atlantic, so that nothing is skipped as land.
    place = dict(crs="EPSG:32626", transform=Affine(10, 0, 4e5, 0, -10, 6e6), tiled=True)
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


def open_water(height, width, ships, level=100, seed=1):
    """Return 16-bit amplitude of sea at Sentinel-1's 4.4 looks, with ``ships`` ships of 8 to 35 pixels."""
    rng = np.random.default_rng(seed)
    shape, pixels = (700, width), np.empty((height, width), np.uint16)
    patch = (level * np.sqrt(np.exp(0.2 * smooth_field(rng, shape, 64)) * speckle(rng, shape, 4.4, 0.5))).clip(1)
    for top in range(0, height, shape[0]):
        # Mirrored in turn, so that the wind has no seams.
        patch = patch[::-1]
        pixels[top : top + shape[0]] = patch[: height - top]
    for _ in range(ships):
        length, hull = rng.uniform(8, 35), np.zeros((48, 48), np.uint8)
        corners = rectangle(24, 24, length, max(length / 6, 2), rng.uniform(0, np.pi))
        cv2.fillPoly(hull, [corners.round().astype(np.int32)], 1)
        top, left = rng.integers((height - 48, width - 48))
        pixels[top : top + 48, left : left + 48][hull > 0] *= np.uint16(rng.integers(5, 13))
    return pixels


def sea(folder, height, width, ships):
    _write(folder / "scene.tif", open_water(height, width, ships)[None])


def product(folder, size):
    """Write product.SAFE and product.zip: the tables of a real IW product, whole at size 10, and simulated sea."""
    real = next(REAL_PRODUCTS.glob("S1A_IW*"))
    root = shutil.copytree(real, folder / "product.SAFE", copy_function=shutil.copyfile)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    for path in list((root / "measurement").iterdir()):
        annotation = ElementTree.parse(root / "annotation" / f"{path.stem}.xml")
        width, lines = int(annotation.findtext(".//numberOfSamples")), annotation.find(".//numberOfLines")
        height = int(lines.text) * size // 10
        lines.text = str(height)
        annotation.write(root / "annotation" / f"{path.stem}.xml")
        path.unlink()
        # One row a strip, as Copernicus writes them.
        with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint16", blockysize=1) as file:
            file.write(open_water(height, width, 30 * size, 100 if "-vv-" in path.name else 45)[None])
    with ZipFile(folder / "product.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(root.rglob("*")):
            archive.write(path, path.relative_to(folder))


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


def few_chips(folder, size):
    write_ship_set(folder / "simulated-ships", {"train": 20 * size, "test": 1}, seed=1)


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
