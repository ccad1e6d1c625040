import json
import re

import cv2
import numpy as np
import pytest
from helpers import write_raster
from hypothesis import given
from hypothesis import strategies as st
from label_files import BOXES, FORMATS, coco, write_set
from PIL import Image, ImageOps
from rasterio.control import GroundControlPoint

from mmdet_sar.errors import InputError
from mmdet_sar_core.labels import read_labels


def boxes_by_image(path, images, **options):
    labels = read_labels(path, images, **options)
    labels.raise_problems()
    return {
        image.path.stem: [(*(round(value, 3) for value in box[:4]), box.name) for box in image.boxes]
        for image in labels.images
    }


EXPECTED = {"港口-1.0": BOXES, "sea": []}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_boxes(kind, tmp_path):
    assert boxes_by_image(write_set(tmp_path, kind), tmp_path / "images") == EXPECTED


HABITS = {
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n \n;;;;\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "semicolons and decimal commas": lambda text: text.replace(" ", ";").replace(".", ","),
    "quoted": lambda text: re.sub(r"(\S+)", r'"\1"', text).replace(" ", ",").replace(".", ","),
    "titles": lambda text: "Harbour survey 2024-05-01 10:30\nimagesource:GF3\ngsd:0.5\nclass x y w h\n" + text,
    "full-width": lambda text: text.replace("(", "（").replace(")", "）").replace(",", "，"),
    "no last newline": lambda text: text.rstrip(),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("kind", ["yolo", "dota", "nwpu"])
def test_text_as_people_save_it(kind, habit, tmp_path):
    path = write_set(tmp_path, kind) / "港口-1.0.txt"
    path.write_bytes(HABITS[habit](path.read_text()).encode())
    assert boxes_by_image(path.parent, tmp_path / "images") == EXPECTED


@pytest.mark.parametrize(
    ("kind", "line", "cause"),
    [
        ("yolo", "1 30 30 40 20", "pixels"),
        ("yolo", "2 0.5 0.5 0.1 0.1", "past the 2 class names"),
        ("yolo", "1 0.5 0.5 0.1", "has 4 values"),
        ("yolo", "1 0.5 nan 0.1 0.1", "not finite"),
        ("dota", "1 2 3 4 5 6 ship 0", "has 8 values"),
        ("nwpu", "(1,2),(3,4),11", "past the 10 class names"),
    ],
)
def test_a_bad_line_is_named(kind, line, cause, tmp_path):
    path = write_set(tmp_path, kind) / "港口-1.0.txt"
    path.write_text(path.read_text() + line)
    with pytest.raises(InputError, match=f"港口-1.0.txt:3: .*{cause}"):
        boxes_by_image(path.parent, tmp_path / "images")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"no boxes here", "sea.txt:1"), ("0 1 1 1 1".encode("utf-16"), "UTF-8")]
)
def test_a_file_that_is_not_labels_is_not_an_empty_image(content, cause, tmp_path):
    (write_set(tmp_path, "yolo") / "sea.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        boxes_by_image(tmp_path / "labels", tmp_path / "images")


def test_yolo_as_ultralytics_lays_it_out(tmp_path):
    for name in ("train/a.JPG", "train/background.png", "val/a.JPG"):
        write_raster(tmp_path / "images" / name, np.ones((100, 200), "u1"))
    (tmp_path / "labels" / "train").mkdir(parents=True)
    (tmp_path / "labels" / "train" / "A.txt").write_text("1 0.1 0.2 0.3 0.2 0.2 0.6\n")
    (tmp_path / "data.yaml").write_text("names:\n  1: no\n  0: ship\n")
    expected = {"a": [(20, 20, 60, 60, "no")], "background": []}
    assert boxes_by_image(tmp_path / "labels" / "train", tmp_path / "images" / "train") == expected
    with pytest.raises(InputError, match="could mean"):
        boxes_by_image(tmp_path / "labels" / "train", tmp_path / "images")


@pytest.mark.parametrize("section", ["images", "annotations", "categories"])
def test_duplicate_ids_are_an_error(section, tmp_path):
    path, content = write_set(tmp_path, "coco"), coco()
    content[section][1]["id"] = "0"
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=rf"all.json, {section}\[1\]: has the duplicate id 0"):
        boxes_by_image(path, tmp_path / "images")


def test_geojson_is_placed_by_control_points_across_the_antimeridian(tmp_path):
    def ground(col, row):
        return (179.9 + col / 1000 + (row / 1000) ** 2 + 180) % 360 - 180, 10 - row / 1000

    points = [GroundControlPoint(row, col, *ground(col, row)) for row in range(0, 101, 10) for col in range(0, 201, 20)]
    write_raster(tmp_path / "images" / "a.tif", np.ones((100, 200), "u2"), gcps=points, crs="EPSG:4326")
    ring = [ground(*corner) for corner in [(85, 33), (125, 33), (125, 57), (85, 57), (85, 33)]]
    feature = {"properties": {}, "geometry": {"type": "MultiPolygon", "coordinates": [[ring]]}}
    (tmp_path / "ships.geojson").write_text(json.dumps({"features": [feature]}))
    (box,) = boxes_by_image(tmp_path / "ships.geojson", tmp_path / "images")["a"]
    assert box[:4] == pytest.approx((85, 33, 125, 57), abs=0.05)


def test_geojson_in_a_projected_system_must_say_so(tmp_path):
    path = write_set(tmp_path, "geojson") / "sea.geojson"
    ring = [(500_100, 5_999_800), (500_500, 5_999_800), (500_500, 5_999_600)]
    content = {"features": [{"properties": {"Label": "ship"}, "geometry": {"type": "Polygon", "coordinates": [ring]}}]}
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="not longitude, latitude"):
        boxes_by_image(path, tmp_path / "images")
    path.write_text(json.dumps({**content, "crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}}))
    assert boxes_by_image(path, tmp_path / "images") == {"sea": BOXES[:1]}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(kind, tmp_path):
    labels = write_set(tmp_path, kind)
    path = labels if labels.is_file() else next(labels.glob("港口*"))
    tokens = re.findall(r'"[^"]*"|[\w.]+|\W', path.read_text("utf-8"))
    insertions = st.sampled_from(
        ["", "null", "[]", "{}", '""', "-1", "1e999", "0.5", "x", "\n", '"', "<", "true", "9" * 30]
    )

    @given(st.lists(st.tuples(st.integers(0, len(tokens) - 1), insertions), min_size=1, max_size=3))
    def check(edits):
        path.write_text("".join(dict(edits).get(index, token) for index, token in enumerate(tokens)), "utf-8")
        try:
            read = read_labels(labels, tmp_path / "images")
        except InputError as error:
            assert str(path.parent) in str(error)  # noqa: PT017
        else:
            assert np.isfinite([box[:4] for image in read.images for box in image.boxes]).all()

    check()


@pytest.mark.parametrize(
    ("labels", "images", "counts"),
    [
        ("ssdd/Annotations", "ssdd/JPEGImages", (1160, 2587)),
        ("ssdd/SSDD.json", "ssdd/JPEGImages", (1160, 2586)),
        ("kit-vehicles", "kit-vehicles", (22, 883)),
    ],
)
def test_real_sets(real_data, labels, images, counts):
    read = boxes_by_image(real_data / labels, real_data / images)
    assert (len(read), sum(map(len, read.values()))) == counts


def test_real_nwpu_and_dota_files(real_data, tmp_path):
    nwpu = boxes_by_image(real_data / "nwpu-vhr10/ground_truth", real_data / "nwpu-vhr10/positive_image_set")
    assert nwpu["010"][0] == (221, 53, 265, 95, "airplane")
    assert sum(any(box[4] == "vehicle" for box in boxes) for boxes in nwpu.values()) == 86
    write_raster(tmp_path / "SARShip-1.0-1.tiff", np.ones((2, 2), "u1"))
    dota = boxes_by_image(real_data / "label-samples/air-sarship-dota/SARShip-1.0-1.txt", tmp_path)
    assert dota["SARShip-1.0-1"][0] == (979, 199, 1015, 235, "ship")


@pytest.mark.parametrize(
    "rest",
    [
        "0.45 0.45 2 0.55 0.55 2",
        "0.45 0.45 2 0 0 0",
        "0.42 0.45 0.58 0.55",
        "0.42 0.45 0.9 0.58 0.55 0.8 0.5 0.5 0.7",
        "0.9",
        "0.9 1",
        "0.9 17",
        "17",
    ],
)
def test_keypoints_scores_and_track_numbers_leave_a_yolo_box_as_it_is(rest, tmp_path):
    (write_set(tmp_path, "yolo") / "sea.txt").write_text(f"1 0.5 0.5 0.2 0.2 {rest}\n")
    assert boxes_by_image(tmp_path / "labels/sea.txt", tmp_path / "images", names=["a", "b"]) == {
        "sea": [(80, 40, 120, 60, "b")]
    }


@pytest.mark.parametrize("rest", ["", "0.9", "0.9 1", "0.9 5"])
@pytest.mark.parametrize("points", ["0.5 0.4 0.6 0.5 0.5 0.6 0.4 0.5", "0.5 0.4 0.6 0.5 0.55 0.6 0.45 0.6 0.4 0.5"])
def test_they_leave_a_turned_box_or_an_outline_as_it_is_too(points, rest, tmp_path):
    (write_set(tmp_path, "yolo") / "sea.txt").write_text(f"1 {points} {rest}\n")
    assert boxes_by_image(tmp_path / "labels", tmp_path / "images")["sea"] == [(80, 40, 120, 60, "ship")]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_drawn_on_a_turned_photograph_land_on_their_objects(orientation, cli, tmp_path):
    pixels, exif = np.zeros((160, 200), "u1"), Image.Exif()
    pixels[32:48, 24:88], exif[274] = 250, orientation
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))) > 128
    x, y, width, height = cv2.boundingRect(shown.view("u1")) / np.tile(shown.shape[::-1], 2)
    (tmp_path / "a.txt").write_text(f"0 {x + width / 2} {y + height / 2} {width} {height}")
    cli("data", "convert", tmp_path / "a.txt", "--images", tmp_path, "-o", tmp_path / "a.json")
    for labels in ("a.txt", "a.json"):
        assert boxes_by_image(tmp_path / labels, tmp_path) == {"a": [(24, 32, 88, 48, "0")]}


def test_a_data_yaml_with_only_a_count_and_a_list_for_one_class(tmp_path):
    (write_set(tmp_path, "yolo") / "classes.txt").unlink()
    (tmp_path / "data.yaml").write_text("nc: 2\n")
    (tmp_path / "ship_train.txt").write_text("港口-1.0  1\nsea -1\n", "utf-8")
    read = read_labels(tmp_path / "labels", tmp_path / "images", image_set=tmp_path / "ship_train.txt")
    assert (read.classes, len(read.images), read.problems) == (["0", "1"], 2, [])
