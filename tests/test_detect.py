import csv
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import mmdet
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import torch
from affine import Affine
from helpers import free_port, last_scores, lite_only, run_tool, sea, write_raster
from mmdet.apis import inference_detector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from rasterio.control import GroundControlPoint
from rasterio.warp import transform, transform_geom
from torchvision.ops import box_iou

from mmdet_sar import apis
from mmdet_sar.running.devices import for_inference, in_precision
from mmdet_sar_core.boxes.outlines import turned_box, upright_corners
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.geo.georeference import Georeference
from mmdet_sar_core.jobs.detection_records import turned_of, upright_of
from mmdet_sar_core.jobs.measuring import target_axes
from mmdet_sar_core.jobs.scene_detection import TileDetector
from mmdet_sar_core.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar_core.predictors.onnx_runtime import OnnxPredictor
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import compress
from mmdet_sar_core.simulation.ships import hull, simulate_scene
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.streets import simulate_street
from mmdet_sar_core.simulation.terrain import smooth_field
from mmdet_sar_core.tiling.screening import standing_out

detect = partial(apis.detect, report=str)
UTM = dict(crs="EPSG:32631", transform=Affine(10, 0, 5e5, 0, -10, 6e6))
SHIPS = [(100, 120, 50, 30), (420, 90, 36, 120), (300, 330, 60, 75)]
"""Centre x and y, length and heading."""


def harbour(ships=SHIPS, shape=(420, 520), seed=0):
    amplitude = sea(np.random.default_rng(seed), shape)
    for x, y, length, heading in ships:
        fine = np.zeros((4 * shape[0], 4 * shape[1]), np.float32)
        cv2.fillConvexPoly(fine, ((hull(length, length / 5, heading) + (x, y)) * 4 - 0.5).round().astype(np.int32), 1)
        amplitude *= np.sqrt(1 + 80 * cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA))
    return amplitude.astype("u2")


def centres(records):
    return np.array(sorted(upright_of(records).reshape(-1, 2, 2).mean(1).tolist()))


def found_share(records, truth):
    return float((box_iou(torch.tensor(truth), torch.tensor(upright_of(records))).amax(1) > 0.4).float().mean())


def test_length_width_and_heading_come_from_the_targets_pixels(rng):
    for length, heading in zip(rng.uniform(25, 90, 30), rng.uniform(0, 360, 30)):
        outline = hull(length, length / 5, heading) + 60
        with Raster(harbour([(60, 60, length, heading)], (120, 120))) as raster:
            ((along, across),) = target_axes(raster, np.hstack([outline.min(0) - 1, outline.max(0) + 1])[None])
        assert np.hypot(*along) == pytest.approx(length, rel=0.06, abs=2)
        assert np.hypot(*across) == pytest.approx(length / 5, rel=0.15, abs=1.2)
        assert abs((np.degrees(np.arctan2(along[0], -along[1])) - heading + 90) % 180 - 90) < 3


def test_every_format_holds_the_same_ships_in_the_right_places(cli, tmp_path):
    scene = write_raster(tmp_path / "海 scene.tif", harbour(), **UTM)
    for suffix in ("json", "csv", "geojson", "gpkg", "shp", "fgb", "kml"):
        cli("detect", scene, "-o", tmp_path / f"out.{suffix}", "--preview", tmp_path / "out.png", "--overwrite")
    records = json.loads((tmp_path / "out.json").read_text())
    assert len(records) == len(SHIPS)
    for record, (x, y, length, heading) in zip(sorted(records, key=lambda each: each["bbox"]), sorted(SHIPS)):
        (east,), (north,) = transform("EPSG:4326", UTM["crs"], [record["longitude"]], [record["latitude"]])
        assert (east, north) == pytest.approx((5e5 + 10 * x, 6e6 - 10 * y), abs=40)
        assert (record["length_m"], record["heading"]) == (
            pytest.approx(10 * length, rel=0.1),
            pytest.approx(heading, abs=3),
        )
        assert record["width_m"] == pytest.approx(2 * length, rel=0.2)
        assert (record["file_name"], record["label"]) == (scene.name, "ship")

    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8")))
    assert [float(row["length_m"]) for row in rows] == [record["length_m"] for record in records]
    for suffix in ("geojson", "gpkg", "shp", "fgb"):
        meta, _, stored, fields = pyogrio.raw.read(tmp_path / f"out.{suffix}")
        outlines, columns = shapely.from_wkb(stored), dict(zip(meta["fields"], fields))
        assert (meta["crs"], list(columns["score"])) == ("EPSG:4326", [record["score"] for record in records])
        assert shapely.contains_xy(outlines, columns["longitude"], columns["latitude"]).all()
        # A shapefile's rings run clockwise.
        assert (shapely.is_ccw(shapely.get_exterior_ring(outlines)) == (suffix != "shp")).all()
        on_the_map = shapely.area(
            shapely.transform(outlines, lambda points: np.transpose(transform("EPSG:4326", UTM["crs"], *points.T)))
        )
        np.testing.assert_allclose(on_the_map, 100 * shapely.area(shapely.polygons(turned_of(records))), rtol=0.01)
    assert (tmp_path / "out.kml").read_text("utf-8").count("<Placemark") == len(SHIPS)
    assert cv2.imread(str(tmp_path / "out.png")).shape[0] > 500


def test_heading_and_length_follow_the_ground_not_the_image(tmp_path):
    # Mirrored, as an ascending pass is, and with pixels half as tall again as wide.
    place = dict(crs=UTM["crs"], transform=Affine(-8, 0, 5e5, 0, 12, 6e6))
    (ship,) = detect(write_raster(tmp_path / "a.tif", harbour([(100, 100, 60, 45)], (200, 200)), **place))
    east, north = -8 * 60 * np.sin(np.pi / 4), -12 * 60 * np.cos(np.pi / 4)
    assert ship["length_m"] == pytest.approx(np.hypot(east, north), rel=0.06)
    assert ship["heading"] == pytest.approx(np.degrees(np.arctan2(east, north)) % 180, abs=2)
    assert ship["width_m"] == pytest.approx(60 * 12 * 8 * 12 / np.hypot(east, north), rel=0.15)


@pytest.mark.parametrize(
    ("across", "down", "shape"), [(0.25, 0.25, (105, 130)), (40, 40, (840, 1040)), (4, 16, (840, 260))]
)
def test_the_pixel_size_decides_the_scale_and_is_said(across, down, shape, seen, tmp_path):
    lines, place = [], dict(crs=UTM["crs"], transform=Affine(across, 0, 5e5, 0, -down, 6e6))
    found = apis.detect(
        write_raster(tmp_path / "a.tif", harbour(SHIPS[2:]), **place), report=lines.append, screen=False, tile=2048
    )
    assert seen == [(*shape, 1)]
    assert "Resampling" in lines[1]
    # Drawn in oblong pixels, the hull is sheared on the ground, and so longer than its axis.
    on_the_ground = hull(60, 12, 75) * (across, down)
    assert found[0]["length_m"] == pytest.approx(turned_box(on_the_ground)[2], rel=0.15)


def test_pixels_too_coarse_for_a_ship_are_refused(tmp_path):
    scene = write_raster(tmp_path / "a.tif", harbour(), crs=UTM["crs"], transform=Affine(200, 0, 5e5, 0, -200, 6e6))
    with pytest.raises(InputError, match="a.tif: has pixels of 200 m"):
        detect(scene)


def test_the_threshold_and_the_least_length_only_filter(rng, tmp_path):
    amplitude = np.sqrt(simulate_scene(rng, (400, 500), 14, coast=True, varied=True).intensity) * 200
    scene = write_raster(tmp_path / "a.tif", amplitude.astype("u2"), **UTM)
    every = detect(scene, tile=192, score_thr=0)
    assert 0 < sum(each["score"] > 0.6 for each in every) < len(every)
    assert detect(scene, tile=192, score_thr=0.6) == [each for each in every if each["score"] > 0.6]
    assert detect(scene, tile=192, score_thr=0, min_length=300) == [each for each in every if each["length_m"] >= 300]


def test_a_crowded_anchorage_loses_no_ship():
    ships = [(40 + 22 * column, 40 + 40 * row, 30, 10) for column in range(10) for row in range(6)]
    found = centres(detect(harbour(ships, (290, 290))))
    assert len(found) == len(ships)
    assert np.abs(found[:, None] - np.array(ships)[:, :2]).max(2).min(0).max() < 3


@pytest.mark.parametrize(("length", "beam", "tile"), [(130, 9, 1024), (130, 9, 256), (420, 60, 1024), (420, 60, 512)])
def test_one_long_ship_gets_one_box(length, beam, tile):
    for seed, heading in enumerate((88, 95, 60)):
        amplitude = sea(np.random.default_rng(seed), (400, 700))
        outline = hull(length, beam, heading) + (370, 200)
        amplitude *= cv2.fillConvexPoly(np.ones(amplitude.shape), outline.round().astype(np.int32), 8)
        (ship,) = detect(amplitude.astype("u2"), tile=tile)
        assert (ship["length_px"], ship["heading"]) == (pytest.approx(length, rel=0.1), pytest.approx(heading, abs=3))


def test_an_upright_detector_gives_its_box_as_corners_and_sizes_from_the_pixels():
    found = sorted(detect(harbour(), model="ships-upright"), key=lambda each: each["bbox"])
    np.testing.assert_allclose(turned_of(found), upright_corners(upright_of(found)), atol=0.02)
    assert [each["length_px"] for each in found] == pytest.approx([ship[2] for ship in sorted(SHIPS)], rel=0.1)


@pytest.mark.parametrize("with_gcps", [False, True])
def test_a_ship_on_the_antimeridian_is_cut_in_two(with_gcps, tmp_path):
    place = Affine(1e-4, 0, 179.97, 0, -1e-4, -17)
    points = [(x, y, (179.97 + 1e-4 * x + 180) % 360 - 180, -17 - 1e-4 * y) for x in (0, 250, 520) for y in (0, 420)]
    gcps = [GroundControlPoint(y, x, *ground) for x, y, *ground in points]
    scene = write_raster(
        tmp_path / "a.tif", harbour(), crs="EPSG:4326", **({"gcps": gcps} if with_gcps else {"transform": place})
    )
    records = detect(scene, tmp_path / "a.geojson")
    assert sorted(abs(record["longitude"]) for record in records) == pytest.approx([179.98, 179.988, 180], abs=5e-4)
    assert max(record["length_m"] for record in records) == pytest.approx(640, rel=0.1)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    parts = shapely.get_parts([shapely.geometry.shape(feature["geometry"]) for feature in features])
    assert len(parts) == 4
    assert np.abs(shapely.bounds(parts)).max() <= 180
    assert shapely.length(parts).max() < 0.1

    east = {"type": "Polygon", "coordinates": [[(-180, -18), (-179, -18), (-179, -16), (-180, -16), (-180, -18)]]}
    (tmp_path / "east.geojson").write_text(json.dumps(east))
    assert min(centres(detect(scene, within=tmp_path / "east.geojson"))[:, 0]) > 295


def test_control_points_left_out_are_placed_within_a_pixel(real_data):
    with Raster(real_data / "sar-geotiff" / "s1_grd_vv_gcps_uint16.tiff") as raster:
        gcps, crs = raster.georeference.gcps, raster.georeference.crs
    for left_out in gcps[::3]:
        place = Georeference(crs, gcps=[point for point in gcps if point is not left_out])
        pixel = np.array([[left_out.col, left_out.row]])
        # In pixels, by the spline through all of them.
        error = raster.georeference.to_pixels(place.to_lonlat(pixel), crs) - pixel
        assert np.hypot(*error[0]) < 1
    exact = raster.georeference.to_lonlat(np.array([(point.col, point.row) for point in gcps]))
    np.testing.assert_allclose(exact, [(point.x, point.y) for point in gcps], atol=1e-7)


def test_no_georeferencing_gives_pixels_or_says_so(cli, tmp_path):
    scene = write_raster(tmp_path / "a.png", harbour(), "PNG")
    assert "no georeferencing" in cli("detect", scene, "-o", tmp_path / "a.gpkg", status=1)
    assert [(record["longitude"], record["length_px"] > 30) for record in detect(scene)] == [(None, True)] * 3


@pytest.fixture
def seen(monkeypatch):
    """The shapes of the images that reach the network."""
    shapes, call = [], OnnxPredictor.__call__
    monkeypatch.setattr(
        OnnxPredictor, "__call__", lambda self, tiles: shapes.extend(map(np.shape, tiles)) or call(self, tiles)
    )
    return shapes


def test_the_screen_spares_the_network_most_of_a_sea_and_loses_no_ship(seen):
    scene = harbour([*SHIPS, (1015, 600, 9, 0), (900, 1100, 25, 40)], (1200, 1500))
    screened = detect(scene)
    assert sum(height * width for height, width, _ in seen) < 0.25 * scene.size
    whole = detect(scene, screen=False)
    assert len(screened) == len(whole) == 5
    np.testing.assert_allclose(centres(screened), centres(whole), atol=1)


@pytest.mark.parametrize("looks", [1, 4.4])
def test_gusts_of_wind_do_not_stand_out_but_a_faint_ship_among_them_does(looks, rng):
    amplitude = np.sqrt(np.exp(0.2 * smooth_field(rng, (992, 992), 64)) * speckle(rng, (992, 992), looks, 0.5))
    amplitude[500:503, 200:208] *= 2.5 if looks > 1 else 4
    marked = standing_out(amplitude)
    assert marked[500 // 32, 200 // 32]
    assert marked.sum() < 5


@pytest.fixture
def computed(monkeypatch):
    """The shapes of the tiles that are read and not skipped."""
    shapes, compute = [], TileDetector.compute

    def counting(detector, tiles):
        shapes.extend(tile.amplitude.shape for tile in tiles)
        return compute(detector, tiles)

    monkeypatch.setattr(TileDetector, "compute", counting)
    return shapes


@pytest.mark.parametrize("kind", ["geojson", "gpkg", "tif", "png"])
def test_masks_in_any_crs_drop_ships_and_save_their_tiles(kind, computed, tmp_path):
    scene, mask = write_raster(tmp_path / "a.tif", harbour(), **UTM), tmp_path / f"west.{kind}"
    west = shapely.box(4.9e5, 5.9e6, 5e5 + 2700, 6.1e6).segmentize(1000)
    if kind == "geojson":
        mask.write_text(json.dumps(transform_geom(UTM["crs"], "EPSG:4326", west)))
    elif kind == "gpkg":
        stored = np.array([shapely.geometry.shape(transform_geom(UTM["crs"], "EPSG:3857", west)).wkb], object)
        pyogrio.raw.write(mask, stored, [], [], geometry_type="Polygon", crs="EPSG:3857")
    elif kind == "tif":
        grid = Affine(2e-4, 0, 2.9, 0, -2e-4, 54.2)
        burnt = rasterio.features.rasterize(
            [transform_geom(UTM["crs"], "EPSG:4326", west)], (800, 1200), transform=grid
        )
        write_raster(mask, burnt.astype("u1"), crs="EPSG:4326", transform=grid)
    else:
        write_raster(mask, np.tile(np.arange(520) < 270, (420, 1)).astype("u1"), "PNG")
    np.testing.assert_allclose(centres(detect(scene, within=mask)), [(100, 120)], atol=4)
    computed.clear()
    np.testing.assert_allclose(centres(detect(scene, exclude=mask, tile=256)), [(300, 330), (420, 90)], atol=4)
    assert len(computed) == 4


@pytest.mark.parametrize("looks", [1, 2, 5])
def test_empty_sea_and_its_nodata_border_raise_no_alarm(looks, computed, rng):
    amplitude = (np.sqrt(speckle(rng, (1000, 2300), looks, 0.7 * (looks > 1))) * 90 + 1).astype("u2")
    amplitude[np.arange(2300) < 900 + 0.3 * np.arange(1000)[:, None]] = 0
    assert detect(amplitude) == []
    assert len(computed) == 2


@pytest.mark.parametrize("tile", [128, 256])
def test_ships_on_seams_come_whole(tile):
    ships = [(x, 50 + 0.7 * x, 56, 45 * turn) for turn, x in enumerate(range(60, 480, 68))]
    scene = harbour(ships)
    whole, tiled = (upright_of(detect(scene, tile=size)) for size in (1024, tile))
    assert len(whole) == len(tiled) == len(ships)
    assert box_iou(torch.tensor(whole), torch.tensor(tiled)).amax(1).min() > 0.75


@pytest.mark.parametrize("tile", [256, 1024])
def test_ships_moored_side_by_side_stay_apart(tile):
    ships = [(x + 15 * berth, y, 50, 0) for x, y in ((60, 70), (200, 210)) for berth in (0, 1)]
    ships += [(340, 330 + 20 * berth, 70, 90) for berth in (0, 1)]
    found = centres(detect(harbour(ships), tile=tile))
    assert len(found) == len(ships)
    assert np.abs(found[:, None] - np.array(ships)[:, :2]).max(2).min(0).max() < 4


def test_scale_resamples_and_boxes_stay_in_the_scenes_pixels(seen):
    fine = cv2.resize(harbour(), None, fx=3, fy=3)
    np.testing.assert_allclose(centres(detect(fine, scale=1 / 3)), 3 * centres(detect(harbour())), atol=3)
    assert seen[0] == (420, 520, 1)


def test_the_first_of_two_polarisations_is_taken():
    lines = []
    found = apis.detect(np.stack([harbour(), harbour([], seed=1)]), report=lines.append)
    assert (len(found), lines) == (3, ["Reading array as amplitude, band 1"])


def test_a_ship_in_either_named_polarisation_is_found_once(tmp_path):
    bands = np.stack([harbour(SHIPS[:2]), harbour(SHIPS[1:], seed=1)])
    with rasterio.open(write_raster(tmp_path / "a.tif", bands), "r+") as file:
        file.descriptions = ("VV", "VH")
    np.testing.assert_allclose(centres(detect(tmp_path / "a.tif")), [ship[:2] for ship in sorted(SHIPS)], atol=3)
    assert len(detect(tmp_path / "a.tif", bands="vh")) == 2


def test_a_model_is_kept_between_calls_until_its_file_changes(tmp_path, monkeypatch):
    loads, load, path = [], apis.load_model, tmp_path / "mine.safetensors"
    monkeypatch.setattr("mmdet_sar.running.predictors.load_model", lambda *a, **k: loads.append(a) or load(*a, **k))
    shutil.copy(apis.find_checkpoint("ships"), path)
    scene = harbour(SHIPS[:1], (200, 200))
    first = detect(scene, model=path, score_thr=0.03)
    assert detect(scene, model=path, score_thr=0.5) == first[:1]
    assert (detect(scene, model=path, score_thr=0.03), len(loads)) == (first, 1)
    shutil.copy(apis.find_checkpoint("vehicles"), path)
    assert {record["label"] for record in detect(scene, model=path, score_thr=0.03)} <= {"vehicle"}


def test_a_car_park_loses_none_to_a_cap(rng):
    picture, cars = simulate_street(rng, (700, 900), 260)
    found = detect(picture, model="vehicles")
    assert found_share(found, cars) > 0.9
    assert len(found) < 1.1 * len(cars)


def test_any_mmdet_detector_runs_as_mmdet_would_run_it_but_uncapped(rng, tmp_path):
    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs/retinanet/retinanet_r50_fpn_1x_coco.py")
    cfg.model.backbone.update(init_cfg=None, base_channels=4)
    cfg.model.neck.update(in_channels=[16, 32, 64, 128], out_channels=8)
    cfg.model.bbox_head.update(in_channels=8, feat_channels=8, stacked_convs=1, num_classes=1)
    cfg.test_dataloader.dataset.pipeline[1]["scale"] = (160, 160)
    cfg.dump(tmp_path / "config.py")
    meta = {"dataset_meta": {"classes": ["=1+1"]}}
    torch.save({"state_dict": MODELS.build(cfg.model).state_dict(), "meta": meta}, tmp_path / "weights.pth")
    image = write_raster(tmp_path / "a.png", rng.integers(0, 255, (3, 70, 80), "u1"), "PNG")

    found = detect(
        image, tmp_path / "a.csv", config=tmp_path / "config.py", checkpoint=tmp_path / "weights.pth", device="cpu"
    )
    expected = inference_detector(apis.load_model(tmp_path / "weights.pth", cfg), str(image)).pred_instances
    assert len(found) > len(expected) == 100
    np.testing.assert_allclose([record["score"] for record in found[:20]], expected.scores[:20], atol=2e-4)
    np.testing.assert_allclose(upright_of(found)[0], expected.bboxes[0], atol=0.05)
    assert next(csv.DictReader((tmp_path / "a.csv").open()))["label"] == "'=1+1"


@pytest.fixture
def batch(tmp_path):
    for index in range(4):
        write_raster(tmp_path / "scenes" / f"{index}.tif", harbour(SHIPS[:1], (200, 200 + index), index), **UTM)
    return tmp_path / "scenes"


def test_one_bad_file_is_reported_and_the_others_finish(batch, cli, tmp_path):
    (batch / "1.tif").write_bytes((batch / "1.tif").read_bytes()[:3000])
    printed = cli("detect", batch, tmp_path / "absent.tif", "-o", tmp_path / "out.json", status=1)
    assert all(text in printed for text in ("2 of 5", "1.tif: is truncated", "absent.tif: no such file"))
    assert [each["file_name"] for each in json.loads((tmp_path / "out.json").read_text())] == [
        "0.tif",
        "2.tif",
        "3.tif",
    ]


def test_an_interrupted_batch_goes_on_but_not_with_other_settings(batch, computed, tmp_path):
    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    expected = detect(batch)
    for settings, redone in (({}, 2), ({"score_thr": 0.31}, 4)):
        with pytest.raises(KeyboardInterrupt):
            detect(batch, tmp_path / "out.gpkg", progress=interrupt)
        assert not (tmp_path / "out.gpkg").exists()
        computed.clear()
        assert detect(batch, tmp_path / "out.gpkg", **settings) == expected
        assert len(computed) == redone
        assert sorted(path.name for path in tmp_path.iterdir()) == ["out.gpkg", "scenes"]
        (tmp_path / "out.gpkg").unlink()


def test_torchrun_gives_what_one_process_gives(batch, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", f"--master_port={free_port()}"]
    command = ["-m", "mmdet_sar_cli", "detect", batch, "-o", tmp_path / "two.csv", "--device", "cpu"]
    run = subprocess.run([*launch, "--master_addr=127.0.0.1", *command], capture_output=True, text=True, timeout=240)
    assert run.returncode == 0, run.stderr
    assert "num_anchors" not in run.stderr
    detect(batch, tmp_path / "one.csv", device="cpu")
    one, two = (list(csv.reader((tmp_path / name).open()))[1:] for name in ("one.csv", "two.csv"))
    assert [row[:2] for row in two] == [row[:2] for row in one] == [[f"{index}.tif", "ship"] for index in range(4)]
    # The number of threads can move the last digit.
    np.testing.assert_allclose(*(np.array([row[2:] for row in rows], float) for rows in (one, two)), rtol=1e-3)


def test_tools_test_scores_whole_scenes(rng, computed, tmp_path):
    scene = simulate_scene(rng, (500, 700), 30)
    path = write_raster(tmp_path / "a.tif", (np.sqrt(scene.intensity) * 200).astype("u2"))
    image = LabelledImage(path, str(path), [Box(*box, "ship") for box in scene.boxes.tolist()], (700, 500))
    write_coco(Labels(images=[image], classes=["ship"]), tmp_path, tmp_path / "a.json")
    cfg = apis.load_config("denodet_ships_scenes")
    cfg.test_dataloader.dataset.update(
        data_root=str(tmp_path), ann_file="a.json", data_prefix={"img": ""}, image_set=None
    )
    cfg.test_cfg.tile, cfg.test_evaluator.subsets = 320, None
    run_tool("test", cfg, tmp_path / "run", "ships", "--show-dir", "seen")
    assert max(max(shape) for shape in computed) <= 320
    assert last_scores(tmp_path / "run")["sar/AP@0.50"] > 0.6
    assert cv2.imread(str(next(tmp_path.glob("run/*/seen/a.png")))).shape == (500, 700, 3)


@lite_only
@pytest.mark.parametrize("name", ["ships", "vehicles"])
def test_the_shipped_backbones_hold_their_results_in_the_float16_that_a_gpu_uses(name, rng):
    image = (
        simulate_street(rng, (128, 128), 3)[0]
        if name == "vehicles"
        else compress(harbour()[60:188, 40:168, None] / 200)
    )
    model, inputs = (
        apis.load_model(name),
        torch.tensor(image).permute(2, 0, 1).float(),
    )
    sample = DetDataSample(metainfo={"img_shape": (128, 128), "scale_factor": (1, 1)})
    exact = model.test_step({"inputs": [inputs], "data_samples": [sample]})[0].pred_instances
    model.backbone.forward = partial(in_precision, "cpu", torch.float16, model.backbone.forward)
    half = model.test_step({"inputs": [inputs], "data_samples": [sample]})[0].pred_instances
    exact, half = exact[exact.scores > 0.5], half[half.scores > 0.5]
    assert len(exact) == len(half) > 0
    assert box_iou(exact.bboxes, half.bboxes).amax(1).min() > 0.95
    torch.testing.assert_close(half.scores, exact.scores, atol=0.01, rtol=0)


def test_a_call_from_one_rank_of_a_hosts_job_returns_all(batch, tmp_path, monkeypatch):
    for name, value in {"RANK": "1", "WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    assert len(detect(batch, tmp_path / "a.csv")) == 4
    assert (tmp_path / "a.csv").exists()


def test_a_folder_counts_each_ship_once_whatever_else_lies_in_it(batch, tmp_path):
    (batch / "latest").symlink_to(".")
    (batch / "again.tif").symlink_to("0.tif")
    for preview in ("a.png", "b.jpg"):
        assert len(detect(batch, preview=batch / preview)) == 4
        assert cv2.imread(str(batch / preview)).std() > 10
    (batch / "3.tif").rename(batch / os.fsdecode(b"\xe9.tif"))
    with pytest.raises(apis.BatchError, match="not UTF-8"):
        detect(batch, tmp_path / "a.gpkg")
    assert pyogrio.read_info(tmp_path / "a.gpkg")["features"] == 3


@pytest.mark.parametrize(
    ("options", "folded"),
    [
        ({"depth": 18}, True),
        ({"depth": 50, "deep_stem": True, "avg_down": True}, True),
        ({"depth": 18, "conv_cfg": {"type": "ConvWS"}}, False),
    ],
)
def test_a_resnet_made_ready_for_inference_gives_the_same_features(options, folded):
    def norms():
        return [module for module in backbone.modules() if isinstance(module, torch.nn.BatchNorm2d)]

    torch.manual_seed(0)
    backbone = MODELS.build({"type": "ResNet", "base_channels": 8, **options})
    backbone.eval()
    for norm in norms():
        norm.running_mean.normal_(0, 0.1)
        norm.running_var.uniform_(0.5, 2)
    image = torch.randn(1, 3, 64, 64)
    expected = backbone(image)
    for_inference(torch.nn.Sequential(backbone), torch.device("cpu"))
    assert bool(norms()) != folded
    for ours, theirs in zip(backbone(image), expected):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * theirs.abs().max().item())
