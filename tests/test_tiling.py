import threading
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdet_sar.errors import InputError
from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.boxes.outlines import area, cut_to, envelope, rectangle, rotation, turned_box
from mmdet_sar_core.boxes.overlap import iou_matrix
from mmdet_sar_core.rasters.holes import fill_holes
from mmdet_sar_core.tiling.blending import blend
from mmdet_sar_core.tiling.engine import run_scene, run_scenes
from mmdet_sar_core.tiling.merging import merge_boxes
from mmdet_sar_core.tiling.windows import Grid


@pytest.fixture(autouse=True)
def _all_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@given(st.integers(1, 700), st.integers(1, 700), st.integers(64, 400), st.floats(0, 0.25))
def test_blending_tiles_of_an_image_gives_the_image(height, width, size, share):
    grid = Grid(height, width, size, int(size * share))
    image = np.random.default_rng(0).random((2, height, width), np.float32)
    assert all(max(window.width, window.height) <= size for window in grid.windows)
    tiles = [(window, image[(slice(None), *window.toslices())].copy()) for window in grid.windows]
    np.testing.assert_allclose(np.concatenate([part for _, part in blend(grid, 2, tiles)], 1), image, atol=1e-6)


def test_tiles_that_disagree_meet_with_no_step():
    grid = Grid(10, 300, 200, 64)
    tiles = [(window, np.full((1, 10, window.width), level, "f4")) for level, window in enumerate(grid.windows)]
    ((_, joined),) = blend(grid, 1, tiles)
    assert (joined[0, 0, 0], joined[0, 0, -1]) == (0, 1)
    assert np.abs(np.diff(joined)).max() < 0.025


def test_holes_are_filled_from_valid_pixels_alone(rng):
    values, holes = rng.random((40, 50)), rng.random((40, 50)) < 0.6
    values[holes] = -1
    filled = fill_holes(values, holes)
    assert np.isin(filled, values[~holes]).all()
    np.testing.assert_array_equal(filled[~holes], values[~holes])


def seen_by_tiles(grid, truth, rng):
    """What a perfect detector finds in each tile: every box that shows, cut to it and a little off."""
    for window in grid.windows:
        boxes = np.clip(truth - [window.col_off, window.row_off] * 2, 0, [window.width, window.height] * 2)
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2] > 3).all(1)]
        boxes = boxes + rng.uniform(-0.5, 0.5, boxes.shape)
        yield window, Boxes.of(boxes, rng.uniform(0.6, 0.9, len(boxes)), np.zeros(len(boxes), int))


@given(st.integers(0, 999), st.sampled_from([10, 40, 90, 150, 300, 700]))
def test_each_object_gives_one_whole_box_whatever_its_size(seed, length):
    rng = np.random.default_rng(seed)
    grid = Grid(1700, 1900, 512, 96)
    # Moored side by side, with boxes that touch.
    beam = max(length // 6, 8)
    first = np.tile(rng.uniform(0, 900, 2), 2) + [0, 0, length, beam]
    truth = first + np.arange(6)[:, None] * [0, beam, 0, beam]
    truth = truth[:, [1, 0, 3, 2]] if seed % 2 else truth
    found = merge_boxes(grid, seen_by_tiles(grid, truth, rng)).upright
    assert len(found) == len(truth)
    assert np.abs(found[:, None] - truth).max(2).min(0).max() < 1


def merged_across_a_seam(*tiles):
    """Take each tile's rows of corners and score, in the scene's pixels. Tiles share 416 to 512 on each axis."""
    grid = Grid(928, 928, 512, 96)
    parts = [
        (window, Boxes.of(rows[:, :4] - [window.col_off, window.row_off] * 2, rows[:, 4], np.zeros(len(rows), int)))
        for window, rows in zip(grid.windows, map(np.array, tiles))
    ]
    return merge_boxes(grid, parts)


def test_weak_echoes_of_a_long_ship_do_not_make_it_two():
    found = merged_across_a_seam(
        [(350, 50, 512, 80, 0.8), (380, 46, 512, 84, 0.2)], [(416, 46, 580, 84, 0.8), (416, 50, 550, 80, 0.2)]
    )
    np.testing.assert_allclose(found.upright[found.scores > 0.3], [(350, 46, 580, 84)])


def test_a_second_piece_with_no_partner_is_dropped_unless_it_is_a_neighbour():
    right = [(416, 50, 580, 80, 0.7), (416, 52, 560, 82, 0.6), (416, 70, 570, 100, 0.6)]
    found = merged_across_a_seam([(350, 50, 512, 80, 0.8)], right)
    np.testing.assert_allclose(found.upright, [(350, 50, 580, 80), (416, 70, 570, 100)])


def test_a_joined_box_scores_by_how_much_each_tile_saw():
    found = merged_across_a_seam([(412, 50, 512, 80, 0.7)], [(416, 50, 816, 80, 0.2)])
    assert found.scores == pytest.approx([(100 * 0.7 + 400 * 0.2) / 500])


def test_a_faint_box_from_a_third_tile_does_not_stretch_a_ship():
    found = merged_across_a_seam([(380, 380, 512, 470, 0.9)], [(416, 380, 530, 470, 0.8)], [(400, 416, 512, 600, 0.3)])
    np.testing.assert_allclose([*found.upright[0], found.scores[0]], (380, 380, 530, 470, 0.85), atol=0.01)


def test_a_hundred_thousand_boxes_are_all_kept(rng):
    corners = np.mgrid[0:6340:20, 0:6340:20].reshape(2, -1).T.astype(float)
    grid = Grid(6340, 6340, 1024, 96)
    assert len(merge_boxes(grid, seen_by_tiles(grid, np.hstack([corners, corners + 14]), rng)).scores) == 317**2


class Summing:
    def __init__(self, number, files, log):
        self.number, self.windows = number, Grid(64, 6400, 64, 0).windows
        self.log = log
        files.callback(log.append, f"closed {number}")

    def read(self, window):
        if self.number == 2 and window.col_off == 640:
            raise InputError("torn")
        self.log.append("read")
        return self.number if window.col_off % 128 else None

    def gather(self, results):
        total = 0
        for _, value in results:
            if self.number == 3:
                raise InputError("disk")
            total += value or 0
        return total


def test_a_failed_scene_stops_no_other_and_reading_stays_just_ahead(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    log, shares = [], []

    def start(number, files):
        if number == 0:
            raise InputError("absent")
        return Summing(number, files, log)

    outcomes = run_scenes(range(5), start, lambda batch: [2 * x for x in batch], False, shares.append)
    assert [str(each) for each in outcomes] == ["absent", "100", "torn", "disk", "400"]
    assert [line for line in log if line != "read"] == [f"closed {number}" for number in (1, 2, 3, 4)]
    assert 100 <= log.index("closed 1") < 110
    assert log.count("read") < 225
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_an_overlap_as_large_as_the_tile_is_refused():
    with pytest.raises(InputError, match="overlap"):
        _ = Grid(100, 100, 10, 10).windows


@pytest.mark.parametrize("cores", [1, 3, 6])
def test_every_core_gets_a_tile(cores, monkeypatch):
    monkeypatch.setattr("mmdet_sar_core.tiling.engine.available_cores", lambda: cores)
    together = threading.Barrier(cores, timeout=20)
    job = SimpleNamespace(
        windows=Grid(64, 64 * 12, 64, 0).windows, read=lambda window: 1, gather=lambda results: len(list(results))
    )
    assert run_scene(job, lambda batch: [together.wait()], False, None) == 12


def turned_pieces(grid, truth):
    """What a perfect oriented detector finds in each tile."""
    for window in grid.windows:
        seen = [cut_to(ship - (window.col_off, window.row_off), window.width, window.height) for ship in truth]
        seen = [points for points in seen if area(points) > 60]
        fitted = np.reshape([turned_box(points) for points in seen], (-1, 5))
        corners = np.reshape([rectangle(*box) for box in fitted], (-1, 4, 2))
        yield (
            window,
            Boxes.of(
                [envelope(each) for each in seen], [0.8] * len(seen), [0] * len(seen), corners, fitted[:, 2:4] - 2
            ),
        )


@given(st.integers(0, 999), st.sampled_from([30, 130, 260, 480]))
def test_turned_ships_side_by_side_come_whole_across_seams(seed, length):
    rng, beam, grid = np.random.default_rng(seed), max(length / 9, 8), Grid(1400, 1400, 512, 96)
    angle, middle = rng.uniform(0, np.pi), rng.uniform(380, 560, 2)
    truth = [rectangle(*(middle + rotation(angle)[1] * berth * 1.1 * beam), length, beam, angle) for berth in range(3)]
    found = merge_boxes(grid, turned_pieces(grid, truth))
    assert len(found.scores) == 3
    assert iou_matrix(found.corners, np.array(truth), np.zeros(3, bool)).max(0).min() > 0.85
    np.testing.assert_allclose(found.sizes, [(length - 2, beam - 2)] * 3, rtol=0.1)


def test_one_object_gets_one_record_whatever_its_classes():
    boxes = Boxes.of([(10, 10, 50, 30), (11, 10, 50, 31), (20, 15, 30, 22)], [0.6, 0.9, 0.7], [0, 1, 2])
    grid = Grid(100, 100, 512, 96)
    assert merge_boxes(grid, [(grid.windows[0], boxes)]).labels.tolist() == [1, 2]
