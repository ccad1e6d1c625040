"""Every command, on what goes wrong in practice: a right result or one clear error, and no partial file."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import numpy as np
import pytest
import safetensors.torch
from affine import Affine
from helpers import ROOT, sea, write_raster
from label_files import write_set

from mmdet_sar import apis
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.model_file import read_description, to_metadata

STORED = ROOT / "tests" / "stored"
UTM = dict(crs="EPSG:32631", transform=Affine(10, 0, 5e5, 0, -10, 6e6))
READERS = {
    "detect": ["detect", "IN", "--score-thr", "0.001", "-o", "OUT.geojson"],
    "detect to a GeoPackage": ["detect", "IN", "-o", "OUT.gpkg"],
    "detect to a shapefile": ["detect", "IN", "-o", "OUT.shp"],
    "despeckle": ["despeckle", "IN", "-o", "OUT.tif"],
    "score": ["anomaly", "score", "IN", "--model", STORED / "anomaly_v1.safetensors", "-o", "OUT.csv"],
    "rx": ["anomaly", "rx", "IN", "-o", "OUT.tif"],
}
COMMANDS = {
    **READERS,
    "explain": ["explain", "gate", "denodet_ships", "ships", "IN", "-o", "OUT.png"],
    "export": ["export", "id-cnn", "-o", "OUT.onnx"],
    "publish": ["publish", "denodet_ships", "ships", "-o", "OUT.safetensors"],
    "convert": ["data", "convert", "LABELS", "--images", "IMAGES", "-o", "OUT.json"],
    "tile": ["data", "tile", "LABELS", "--images", "IMAGES", "-o", "OUT"],
    "check": ["data", "check", "LABELS", "--images", "IMAGES", "-o", "OUT"],
}


@pytest.fixture
def run(cli, rng, tmp_path):
    """Run a command with awkward paths. ``run.outputs()`` lists every file that it left."""
    folder = tmp_path / "雷达 data"
    (folder / "out put").mkdir(parents=True)
    write_raster(folder / "海 1.tif", sea(rng, (60, 70)).astype("u2"), **UTM)
    places = {"IN": folder / "海 1.tif", "LABELS": write_set(folder, "voc"), "IMAGES": folder / "images"}

    def command(name, status):
        words = [
            str(places.get(word, word)).replace("OUT", str(folder / "out put" / "结果")) for word in COMMANDS[name]
        ]
        return cli(*words, status=status)

    command.input, command.folder = places["IN"], folder / "out put"
    command.outputs = lambda: [path for path in command.folder.rglob("*") if path.is_file()]
    return command


@contextmanager
def disk_full_after(size):
    """Writes past a file-size limit fail as those to a full disk do."""
    limits = getrlimit(RLIMIT_FSIZE)
    setrlimit(RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        setrlimit(RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_a_read_only_folder_and_then_success(name, run, monkeypatch, capfd):
    # mmengine copies a config to a temporary file, which the limit must let through.
    with capfd.disabled(), disk_full_after(20_000 if name in ("explain", "publish") else 40):
        printed = run(name, 1)
    assert "cannot be written" in printed
    assert run.outputs() == []

    with monkeypatch.context() as patch:
        # Permissions do not stop root.
        patch.setattr(os, "access", lambda path, mode: False)
        assert "read-only" in run(name, 1)

    run(name, 0)
    written = {path: path.read_bytes() for path in run.outputs()}
    assert written
    assert "--overwrite" in run(name, 1)
    assert {path: path.read_bytes() for path in run.outputs()} == written


@pytest.mark.parametrize("name", READERS)
def test_one_pixel_works_and_no_data_is_said(name, run):
    write_raster(run.input, np.zeros((40, 40), "u2"), nodata=0, **UTM)
    assert "nodata" in run(name, 0 if "detect" in name else 1)
    shutil.rmtree(run.folder)
    write_raster(run.input, np.full((1, 1), 7, "u2"), **UTM)
    run(name, 0)
    assert len({path.stem for path in run.outputs()}) == 1


def test_an_input_is_never_replaced(cli, rng, tmp_path):
    scene = write_raster(tmp_path / "a.tif", sea(rng, (20, 20)).astype("u2"))
    picture = write_raster(tmp_path / "a.png", sea(rng, (20, 20)).astype("u2"), "PNG")
    (tmp_path / "link.tif").symlink_to(scene)
    before = scene.read_bytes(), picture.read_bytes()
    for command in (
        ["despeckle", scene, "-o", scene],
        ["despeckle", scene, "-o", tmp_path / "new" / ".." / "a.tif"],
        ["despeckle", scene, "-o", tmp_path / "link.tif"],
        ["anomaly", "rx", scene, "-o", scene],
        ["anomaly", "fit", tmp_path, "-o", scene],
        ["detect", picture, "-o", tmp_path / "a.csv", "--preview", picture],
    ):
        assert "replace the input" in cli(*command, "--overwrite", status=1)
    assert (scene.read_bytes(), picture.read_bytes()) == before


def test_the_path_that_is_checked_is_the_one_that_is_written(tmp_path):
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "er")
    (tmp_path / "old.csv").write_text("precious")
    (tmp_path / "deep" / "old.csv.progress").mkdir()
    (tmp_path / "deep" / "old.csv.progress" / "notes.txt").touch()
    images = [np.ones((9, 9), "u2")] * 2
    with pytest.raises(InputError, match="already exists"):
        apis.detect(images, tmp_path / "new" / ".." / "old.csv")
    apis.detect(images, tmp_path / "link" / ".." / "old.csv")
    assert (tmp_path / "old.csv").read_text() == "precious"
    assert {path.name for path in (tmp_path / "deep").rglob("*.*")} == {"old.csv", "old.csv.progress", "notes.txt"}


def test_a_model_of_another_job_a_newer_format_or_with_code_is_refused(cli, rng, simulated_home, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_SAR_DATA", str(simulated_home))
    scene = write_raster(tmp_path / "a.tif", sea(rng, (20, 20)).astype("u2"))
    described = read_description(apis.find_checkpoint("ships"))
    newer, hostile = tmp_path / "newer.safetensors", tmp_path / "hostile.safetensors"
    safetensors.torch.save_file({}, newer, to_metadata(**{**described, "format_version": 99}))
    safetensors.torch.save_file({}, hostile, to_metadata(**{**described, "model": {"type": "os.getcwd"}}))
    for other, *command in (
        ("despeckle", "detect", scene, "-o", tmp_path / "a.csv", "--model"),
        (apis.find_checkpoint("ships"), "despeckle", scene, "-o", tmp_path / "b.tif", "--method"),
        ("ships", "anomaly", "score", scene, "-o", tmp_path / "a.csv", "--model"),
    ):
        for model, cause in ((other, "another job"), (newer, "upgrade"), (hostile, "would run code")):
            assert cause in cli(*command, model, status=1)
    for command in (["export", "-o", tmp_path / "a.onnx"], ["test", "--work-dir", tmp_path / "run"]):
        assert "no weights that fit" in cli(*command, "denodet_tiny_simulated", "vehicles", status=1)
    assert "cannot be used" in cli("detect", scene, "-o", tmp_path / "a.csv", "--device", "cuda:99", status=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_command_leaves_the_old_output_whole(stop, rng, tmp_path):
    scene = write_raster(tmp_path / "a.tif", sea(rng, (3000, 3000)).astype("u2"))
    output = tmp_path / "out" / "b.tif"
    output.parent.mkdir()
    output.write_text("old")
    command = [
        sys.executable,
        "-m",
        "mmdet_sar_cli",
        "despeckle",
        scene,
        "-o",
        output,
        "--overwrite",
        "--device",
        "cpu",
    ]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while len(list(output.parent.iterdir())) == 1 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode
    assert output.read_text() == "old"
    if stop == signal.SIGKILL:
        # Nothing can tidy up then, so the next run does.
        apis.despeckle(np.ones((9, 9), "u2"), output, method="lee", overwrite=True)
    assert list(output.parent.iterdir()) == [output]


def test_stored_models_of_format_1_open_and_give_their_results():
    image = (np.add.outer(np.arange(64), np.arange(80)) % 7 * 8 + 60).astype("u1")
    image[20:30, 30:60] = 250
    assert apis.score_anomaly(image, STORED / "anomaly_v1.safetensors")[0]["score"] == pytest.approx(5.9447, abs=0.05)
    smooth = apis.despeckle(image, looks=4, method=STORED / "despeckler_v1.safetensors")
    assert smooth[25, 45] == pytest.approx(172.0, rel=0.01)
    found = apis.detect(image, model=STORED / "detector_v1.safetensors", score_thr=0.01)[0]
    assert (found["label"], found["score"]) == ("ship", pytest.approx(0.9564, abs=0.01))
