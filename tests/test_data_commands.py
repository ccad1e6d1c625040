import json
import shutil

import cv2
import numpy as np
import pytest
import rasterio
from helpers import sea, write_raster
from label_files import FORMATS, coco, write_set
from pycocotools.coco import COCO

from mmdet_sar.datasets import LoadSARRaster, ScaleSARRaster
from mmdet_sar_core.rasters.raster import Raster


@pytest.mark.parametrize("kind", FORMATS)
def test_convert_writes_what_pycocotools_reads(kind, cli, tmp_path):
    (tmp_path / "order.txt").write_text("bridge\nship\n")
    command = [
        "data",
        "convert",
        write_set(tmp_path, kind),
        "--images",
        tmp_path / "images",
        "-o",
        tmp_path / "out.json",
    ]
    cli(*command, "--classes", tmp_path / "order.txt")
    coco = COCO(tmp_path / "out.json")
    assert {image["file_name"] for image in coco.imgs.values()} == {"港口-1.0.TIF", "sea.tif"}
    assert [(a["id"], a["category_id"], a["bbox"]) for a in coco.anns.values()] == [
        (1, 2, [10, 20, 40, 20]),
        (2, 1, [100, 5, 20, 60]),
    ]
    assert "--overwrite" in cli(*command, status=1)
    cli(*command, "--overwrite")


def test_convert_never_replaces_its_input(cli, tmp_path):
    labels = write_set(tmp_path, "coco")
    assert "replace the input" in cli(
        "data", "convert", labels, "--images", tmp_path / "images", "-o", labels, "--overwrite", status=1
    )


def test_check_lists_every_problem_with_its_file_and_line(cli, tmp_path):
    labels, images = write_set(tmp_path, "voc"), tmp_path / "images"
    command = ["data", "check", labels, "--images", images, "-o", tmp_path / "report", "--overwrite"]
    assert "2 images, 1 of them with no objects; 2 boxes" in cli(*command)
    assert all(
        cv2.imread(str(tmp_path / "report" / name)).std() > 10 for name in ("box_sizes.png", "contact_sheet.png")
    )

    good = (labels / "港口-1.0.xml").read_text("utf-8")
    for name, text in {
        "missing": good,
        "broken": good,
        "size": good.replace("<width>200", "<width>300"),
        "boxes": good.replace("<xmax>50", "<xmax>10").replace("<xmax>120", "<xmax>220"),
        "syntax": good[:-5],
    }.items():
        (labels / f"{name}.xml").write_text(text)
        if name != "missing":
            shutil.copy(images / "sea.tif", images / f"{name}.tif")
    (images / "broken.tif").write_bytes(b"II*\0")
    (tmp_path / "train.txt").write_text("sea\n")
    (tmp_path / "test.txt").write_text("size\n")
    output = cli(*command, "--split", tmp_path / "train.txt", "--split", tmp_path / "test.txt", status=1)
    for expected in (
        "missing.xml: its image missing is missing",
        "broken.xml: its image is unreadable",
        "size.xml: gives the wrong size: 300×100",
        "boxes.xml:3: the box (10, 20, 10, 40) is empty",
        "boxes.xml:5: the box (100, 5, 220, 65) reaches outside",
        "syntax.xml: is not valid XML",
        "in two splits: boxes.tif = sea.tif (train) = size.tif (test)",
        "7 problem(s)",
    ):
        assert expected in output


def test_check_finds_ssdds_duplicates(real_data, cli, tmp_path):
    ssdd = real_data / "ssdd"
    lines = cli(
        "data", "check", ssdd / "Annotations", "--images", ssdd / "JPEGImages", "-o", tmp_path, status=1
    ).splitlines()
    for group in (ssdd / "duplicates.txt").read_text().splitlines():
        assert any(all(name in line for name in group.split()) for line in lines)
    assert sum("two splits" in line for line in lines) == 10


@pytest.fixture
def scene(tmp_path, rng):
    """Dark sea beside bright land, a nodata corner, and a ship that the first seam cuts at a quarter."""
    amplitude = sea(rng, (150, 230)) * np.where(np.arange(230) < 130, 1, 8)
    amplitude[:64, 160:] = 0
    write_raster(tmp_path / "images" / "scene.tif", amplitude.astype("u2"))
    (tmp_path / "scene.txt").write_text("59 10 79 10 79 20 59 20 ship 0\n")
    return ["data", "tile", tmp_path / "scene.txt", "--images", tmp_path / "images", "--size", 64, "--overlap", 16]


def test_tiles_are_scaled_as_in_their_scene_and_cut_boxes_follow_the_rule(scene, cli, tmp_path):
    def network_input(path):
        return ScaleSARRaster()(LoadSARRaster()({"img_path": path}))["img"]

    cli(*scene, "-o", tmp_path / "tiles")
    content = json.loads((tmp_path / "tiles" / "labels.json").read_text())
    whole = network_input(tmp_path / "images" / "scene.tif")
    corners = {(left, top) for left in (0, 48, 96, 144, 166) for top in (0, 48, 86)} - {(166, 0)}
    assert {image["file_name"] for image in content["images"]} == {f"scene_x{left}_y{top}.tif" for left, top in corners}
    for left, top in corners:
        tile = network_input(tmp_path / "tiles" / "images" / f"scene_x{left}_y{top}.tif")
        np.testing.assert_array_equal(tile, whole[top : top + 64, left : left + 64])
    assert [(a["image_id"], a["bbox"], a["iscrowd"]) for a in content["annotations"]] == [
        (1, [59, 10, 5, 10], 1),
        (2, [11, 10, 20, 10], 0),
    ]


def test_tiling_is_repeatable_and_replaces_only_its_own_output(scene, cli, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    cli(*scene, "-o", tmp_path / "tiles")
    first = contents()
    cli(*scene, "-o", tmp_path / "tiles", "--overwrite")
    assert contents() == first
    (tmp_path / "tiles" / "mine.txt").touch()
    assert "would be lost" in cli(*scene, "-o", tmp_path / "tiles", "--overwrite", status=1)
    assert "replace the input" in cli(*scene, "-o", tmp_path, "--overwrite", status=1)
    assert "no band 2" in cli(*scene, "-o", tmp_path / "other", "--bands", 2, status=1)
    assert set(contents()) == {*first, tmp_path / "tiles" / "mine.txt"}


def test_tiling_replaces_no_folder_that_only_looks_like_its_own(scene, cli, tmp_path):
    for name in ("mine", "relabelled", "added"):
        cli(*scene, "-o", tmp_path / name)
    (tmp_path / "mine" / "labels.json").write_text(json.dumps(coco()))
    edited = tmp_path / "relabelled" / "labels.json"
    edited.write_text(edited.read_text().replace('"ship"', '"tanker"'))
    (tmp_path / "added" / "images" / "photo.png").touch()
    for name in ("mine", "relabelled", "added", "new/../mine"):
        assert "would be lost" in cli(*scene, "-o", tmp_path / name, "--overwrite", status=1)


def test_a_tile_whose_values_were_changed_is_scaled_by_them(scene, cli, tmp_path):
    cli(*scene, "-o", tmp_path / "tiles")
    with rasterio.open(tmp_path / "tiles" / "images" / "scene_x0_y0.tif") as file:
        changed = write_raster(tmp_path / "a.tif", (file.read(1) / 3).astype("f4"), tags=file.tags())
    with Raster(changed) as raster:
        assert raster.levels.mean == pytest.approx([raster.read().mean()], rel=0.01)
