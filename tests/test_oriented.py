import json

import cv2
import numpy as np
import pytest
import shapely
import torch
from faster_coco_eval.core import mask as coco_mask
from helpers import last_scores, run_tool, tiny_config, write_raster
from label_files import PLACE
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from rasterio.warp import transform
from shapely import affinity

from mmdet_sar.datasets import LoadSAROutlines, ObjectMosaic
from mmdet_sar.engine.muon import MuonAdamW
from mmdet_sar.evaluation import SARDetMetric
from mmdet_sar.models.heads.oriented_targets import Truth
from mmdet_sar.ops import turned_boxes
from mmdet_sar.ops.depthwise import strided_depthwise
from mmdet_sar.ops.turned_nms import _INSIDE, turned_nms
from mmdet_sar_core.boxes.outlines import envelope, rectangle, rotation, turned_box
from mmdet_sar_core.boxes.overlap import iou_matrix
from mmdet_sar_core.labels import read_labels

SHIP = affinity.rotate(shapely.box(70, 44, 130, 56), 30)
"""60 by 12, turned clockwise in the image."""
CORNERS = np.array(SHIP.exterior.coords[:4])


def random_boxes(rng, count, extent=60):
    angles = np.where(rng.random(count) < 0.3, rng.integers(4, size=count) * np.pi / 2, rng.uniform(0, 7, count))
    sizes = rng.integers((10, 3), (40, 10), (count, 2))
    return torch.tensor(
        np.column_stack([rng.integers(extent, size=(count, 2)), sizes, np.cos(angles), np.sin(angles)])
    ).float()


def polygon(box):
    x, y, length, width, cos, sin = box.tolist()
    plain = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
    return affinity.rotate(plain, np.arctan2(sin, cos), use_radians=True)


def test_shared_areas_equal_shapelys_also_where_edges_coincide(rng):
    one, other = random_boxes(rng, 600, 20), random_boxes(rng, 600, 20)
    other[:50] = one[:50]
    other[25:50, 2] /= 2
    expected = [polygon(first).intersection(polygon(second), grid_size=1e-6).area for first, second in zip(one, other)]
    np.testing.assert_allclose(turned_boxes.shared_area(one, other), expected, atol=0.1)


def test_nms_equals_a_greedy_loop_over_shapely(rng):
    boxes, images, kept = random_boxes(rng, 300), torch.tensor(rng.integers(2, size=300)), []
    shapes, nested = list(map(polygon, boxes)), []
    for index, shape in enumerate(shapes):
        rivals = [shapes[other] for other in kept if images[other] == images[index]]
        shared = [(shape.intersection(rival).area, rival) for rival in rivals]
        if all(area <= 0.3 * shape.union(rival).area for area, rival in shared):
            kept.append(index)
            nested.append(any(area > _INSIDE * min(shape.area, rival.area) for area, rival in shared))
    ours, *_, doubtful = turned_nms(boxes, images, 0.3)
    assert (ours.nonzero()[:, 0].tolist(), doubtful[ours].tolist()) == (kept, nested)
    assert any(nested)


def label_text(kind):
    flat, ring = CORNERS.ravel().tolist(), np.array(SHIP.exterior.coords)
    bounds = "".join(f"<{key}>{value}</{key}>" for key, value in zip(("xmin", "ymin", "xmax", "ymax"), SHIP.bounds))
    inside = {
        "ssdd": f"<bndbox>{bounds}</bndbox><rotated_bndbox>"
        + "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(CORNERS, 1))
        + "</rotated_bndbox><segm>"
        + "".join(f"<point-{n}>{x},{y}</point-{n}>" for n, (x, y) in enumerate(CORNERS))
        + "</segm>",
        "rolabelimg": "<robndbox><cx>100</cx><cy>50</cy><w>60</w><h>12</h><angle>0.5235988</angle></robndbox>",
    }
    (x1, y1, x2, y2), pixels = SHIP.bounds, shapely.contains_xy(SHIP, *np.mgrid[:100, :200][::-1] + 0.5)
    runs = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
    entries = {
        "polygon": dict(bbox=[x1, y1, x2 - x1, y2 - y1], segmentation=[flat]),
        "mask": dict(bbox=[x1, y1, x2 - x1, y2 - y1], segmentation={**runs, "counts": runs["counts"].decode()}),
        "cvat": dict(bbox=[70, 44, 60, 12], attributes=dict(rotation=30)),
    }
    if kind in inside:
        return "xml", f"<annotation><object><name>ship</name>{inside[kind]}</object></annotation>"
    if kind in entries:
        listed = dict(images=[dict(id=1, file_name="a.tif")], categories=[dict(id=1, name="ship")])
        return "json", json.dumps(dict(listed, annotations=[dict(entries[kind], image_id=1, category_id=1)]))
    if kind == "geojson":
        lonlat = np.transpose(transform("EPSG:32633", "EPSG:4326", *(PLACE * ring.T))).tolist()
        return "geojson", json.dumps(dict(geometry=dict(type="Polygon", coordinates=[lonlat])))
    shares = {"yolo obb": CORNERS, "yolo segment": shapely.get_coordinates(SHIP.segmentize(20))[:-1]}
    if kind in shares:
        return "txt", "0 " + " ".join(map(str, (shares[kind] / (200, 100)).ravel()))
    return "txt", " ".join(map(str, flat)) + " ship 0"


@pytest.mark.parametrize(
    "kind", ["dota", "yolo obb", "yolo segment", "polygon", "mask", "cvat", "ssdd", "rolabelimg", "geojson"]
)
def test_a_turned_box_is_read_converted_and_tiled(kind, cli, rng, tmp_path):
    write_raster(tmp_path / "images/a.tif", rng.integers(1, 99, (100, 200), "u2"), crs="EPSG:32633", transform=PLACE)
    suffix, text = label_text(kind)
    (tmp_path / f"a.{suffix}").write_text(text)
    given = [tmp_path / f"a.{suffix}", "--images", tmp_path / "images"]
    cli("data", "convert", *given, "-o", tmp_path / "out.json")
    cli("data", "tile", *given, "-o", tmp_path / "tiles", "--size", 100, "--overlap", 50)
    cli("data", "check", *given, "-o", tmp_path / "report")
    (whole,) = read_labels(tmp_path / "out.json", tmp_path / "images").images[0].boxes
    left, middle, _ = (
        tile.boxes[0] for tile in read_labels(tmp_path / "tiles/labels.json", tmp_path / "tiles/images").images
    )
    least = 0.85 if kind == "mask" else 0.999
    assert whole[:4] == pytest.approx(SHIP.bounds, abs=0.01)
    for points, expected in (
        (whole.turned, SHIP),
        (middle.turned + (50, 0), SHIP),
        (left.outline, shapely.clip_by_rect(SHIP, 0, 0, 100, 100)),
    ):
        assert (
            shapely.Polygon(points).intersection(expected).area > least * shapely.Polygon(points).union(expected).area
        )
    # The sheet shows the ship's own corners, and not its upright box's.
    green = (cv2.imread(str(tmp_path / "report/contact_sheet.png")).astype(int) @ (-1, 1, 0) > 60)[20:, 4:]
    near = cv2.dilate(green.view("u1"), np.ones((7, 7)))
    assert near[tuple((1.6 * CORNERS).astype(int).T[::-1])].all()
    assert not near[int(1.6 * SHIP.bounds[1]), int(1.6 * SHIP.bounds[2])]


def test_outlines_stay_on_their_ships_at_any_angle_and_in_pasted_crowds():
    image = cv2.fillConvexPoly(np.full((100, 200, 1), 30, "f4"), ((CORNERS - 0.5) * 16).astype("i4"), 200, shift=4)
    ship = dict(bbox=SHIP.bounds, bbox_label=0, ignore_flag=0, outline=CORNERS)
    mosaic = ObjectMosaic(160, zoom=(0.8, 1.5), min_visible=0, any_angle=1, crowding=dict(anchorage=0.5, row=0.5))
    angles = []
    for _ in range(30):
        result = mosaic(LoadSAROutlines()({"img": image, "ori_shape": (100, 200), "instances": [ship]}))
        outlines = [shapely.Polygon(mask[0].reshape(-1, 2)) for mask in result["gt_masks"].masks]
        bright, centres = result["img"][..., 0] > 130, np.mgrid[:160, :160][::-1] + 0.5
        assert bright[shapely.contains_xy(shapely.union_all(shapely.buffer(outlines, -1.5)), *centres)].all()
        assert not bright[~shapely.contains_xy(shapely.union_all(outlines).buffer(2.5), *centres)].any()
        np.testing.assert_allclose(result["gt_bboxes"].numpy(), shapely.bounds(outlines).reshape(-1, 4), atol=1e-3)
        angles += [turned_box(shapely.get_coordinates(outline))[4] % np.pi for outline in outlines]
    assert len(angles) > 250
    assert np.histogram(angles, 6, (0, np.pi))[0].min() > 15


def test_an_upright_box_is_turned_by_right_angles_only():
    ship = dict(bbox=[70, 44, 130, 56], bbox_label=0, ignore_flag=0)
    mosaic = ObjectMosaic(200, zoom=(1, 1), stretch=0, whole=1, on_object=1, any_angle=1, min_visible=1)
    for _ in range(8):
        result = mosaic(
            LoadSAROutlines()({"img": np.ones((100, 200, 1), "f4"), "ori_shape": (100, 200), "instances": [ship]})
        )
        assert sorted(np.diff(result["gt_bboxes"].numpy()[0].reshape(2, 2), axis=0)[0]) == [12, 60]


def test_the_head_learns_turned_neighbours_hulls_and_upright_labels_together():
    head = MODELS.build(
        dict(type="OrientedSARHead", num_classes=2, in_channels=16, strides=(4, 8), refiner_channels=48)
    )
    pair = [rectangle(30 + 6 * side, 32 - 6 * side, 40, 7, np.pi / 4) for side in (0, 1)]
    instances = [
        dict(bbox=envelope(each), bbox_label=1, ignore_flag=0, outline=each, hull=(each + each.mean(0)) / 2)
        for each in pair
    ]
    samples = []
    for ships in (instances, [dict(bbox=[10, 20, 50, 30], bbox_label=0, ignore_flag=0)], []):
        labels = LoadSAROutlines()({"ori_shape": (64, 64), "instances": ships})
        truth = InstanceData(
            bboxes=labels["gt_bboxes"].tensor, labels=torch.tensor(labels["gt_bboxes_labels"]), masks=labels["gt_masks"]
        )
        samples.append(DetDataSample(metainfo={"img_shape": (64, 64)}, gt_instances=truth))
    features = [torch.randn(3, 16, 64 // stride, 64 // stride) for stride in (4, 8)]
    optimizer = MuonAdamW(head.parameters(), 4e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, 200)
    for _ in range(200):
        optimizer.zero_grad()
        sum(head.loss(features, samples).values()).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        turned, upright, empty = (found[found.scores > 0.6] for found in head.predict(features, samples))
    assert (turned.labels.tolist(), upright.labels.tolist(), len(empty)) == ([1, 1], [0], 0)
    assert iou_matrix(turned.corners.numpy(), np.array(pair), np.zeros(2, bool)).max(0).min() > 0.85
    np.testing.assert_allclose(turned.sizes, [(20, 3.5)] * 2, rtol=0.1)
    np.testing.assert_allclose(upright.bboxes, [(10, 20, 50, 30)], atol=1)
    np.testing.assert_allclose(envelope(upright.corners.numpy()), [(10, 20, 50, 30)], atol=2)


def test_a_one_stage_config_trains_with_the_head_and_mmdets_own_transforms(simulated_home, tmp_path, monkeypatch):
    cfg = tiny_config(simulated_home, monkeypatch)
    cfg.model.bbox_head = dict(type="OrientedSARHead", num_classes=1, in_channels=24, strides=(4, 8, 16))
    moves = [
        dict(type="Resize", scale=(120, 120)),
        dict(type="RandomCrop", crop_size=(90, 90), allow_negative_crop=True),
        dict(type="RandomFlip", prob=0.5),
    ]
    cfg.train_dataloader.dataset.pipeline[2:4] = [dict(type="LoadSAROutlines"), *moves]
    truth = Truth.of(DATASETS.build(cfg.train_dataloader.dataset)[0]["data_samples"].gt_instances)
    assert truth.oriented.all()
    torch.testing.assert_close(truth.turned[:, :2], (truth.upright[:, :2] + truth.upright[:, 2:]) / 2, atol=3, rtol=0)
    cfg.optim_wrapper.optimizer.type = "MuonAdamW"
    for epochs in (1, 2):
        cfg.train_cfg.max_epochs = epochs
        run_tool("train", cfg, tmp_path, "--resume")
    run_tool("test", cfg, tmp_path / "test", tmp_path / "epoch_2.pth")
    assert "sar/oriented_AP@0.50" in last_scores(tmp_path / "test")


def test_oriented_ap_worked_by_hand():
    crossed, moved = rectangle(100, 50, 60, 12, -np.pi / 6), CORNERS + 12 * rotation(np.pi / 6)[0]
    ships = [dict(bbox=SHIP.bounds, corners=CORNERS), dict(bbox=[0, 0, 9, 9])]
    found = np.array([crossed, rectangle(4.5, 4.5, 9, 9), moved])
    predicted = dict(bboxes=envelope(found), corners=found, scores=[0.9, 0.8, 0.7], labels=[0, 0, 0])
    sample = dict(
        instances=[dict(ship, bbox_label=0, ignore_flag=0) for ship in ships],
        pred_instances={key: torch.tensor(value) for key, value in predicted.items()},
    )
    metric = SARDetMetric()
    metric.process(None, [sample])
    scores = metric.evaluate(1)
    # The crossed box is wrong, the ship with no direction is ignored, and the moved box overlaps by 48 / 72.
    assert [
        scores[f"sar/{name}"] for name in ("AP@0.50", "oriented_AP@0.50", "oriented_AP@0.50-0.95")
    ] == pytest.approx([1, 0.5, 0.2])


def test_the_strided_depthwise_gradient_is_torchs():
    layer, x = torch.nn.Conv2d(4, 4, 3, 2, 1, groups=4, bias=False), torch.randn(2, 4, 8, 7, requires_grad=True)
    results = (layer(x), strided_depthwise(layer, x))
    torch.testing.assert_close(*((y, torch.autograd.grad(y.sin().sum(), [x, layer.weight])) for y in results))


def test_ais_chips_and_backgrounds_give_their_samples(tmp_path):
    write_raster(tmp_path / "chips/a.tif", np.ones((2, 40, 60), "u2"))
    (tmp_path / "ships.csv").write_text("file,length_m,width_m,x1,y1,x2,y2\na.tif,200,30,10,19,31,19\n")
    chips = DATASETS.build(
        dict(type="AISChipDataset", data_root=str(tmp_path), ann_file="ships.csv", data_prefix=dict(img="chips"))
    )
    assert [chips.get_data_info(index)["bands"] for index in range(len(chips))] == [(1,), (2,)]
    np.testing.assert_allclose(envelope(chips.get_data_info(0)["instances"][0]["hull"]), (11, 18, 31, 21))
    tiles = DATASETS.build(dict(type="SARBackgroundDataset", data_root=str(tmp_path), tile=30, region=(10, 5, 50, 30)))
    assert [tiles.get_data_info(index)["window"] for index in range(len(tiles))] == [(10, 5, 30, 30), (30, 5, 30, 30)]
