"""Time every feature through each interface, on a small input and one ten times as large, beside its peer.

Commands are timed whole, with their start-up. Python calls are timed after the imports, with the loading of our
model but not of the peer's. Each runs in a new process, whose peak memory is taken. The rows for a Sentinel-1 product
need its tables under $MMDET_SAR_DATA/s1-safe.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from processes import cell, timed

TOOLS = Path(__file__).resolve().parents[1] / "tools"
CHIPS = "simulated-ships/train.json --images simulated-ships/images"
ON_CHIPS = (
    "--cfg-options test_evaluator.subsets=None test_dataloader.dataset.data_root=simulated-ships "
    "test_dataloader.dataset.ann_file=train.json test_dataloader.dataset.data_prefix.img=images "
    "test_dataloader.dataset.image_set=None"
)
ON_SCENE = ON_CHIPS.replace("simulated-ships", ".").replace("train.json", "scene.json").replace("=images", "=.")


def features():
    """Map each feature to its input's writer and its entrants: a command, or a function that returns work to time."""
    import inputs
    import peers

    from mmdet_sar import apis

    def call(function, *arguments, **options):
        return lambda: partial(function, *arguments, **options)

    def untrained_anomaly_model(folder, size):
        inputs.fields(folder, size)
        cfg = apis.load_config("paste_local")
        cfg.train_dataloader.dataset.draws = None
        apis.fit_anomaly(folder / "scene-anomaly", folder / "model.safetensors", config=cfg, epochs=1, report=str)
        apis.export_onnx(folder / "model.safetensors", folder / "model.onnx")

    return {
        "start-up": (None, {"--help": "--help", "config list": "config list", "doctor": "doctor"}),
        "detect ships": (
            inputs.square_scene(8000),
            {
                "Python": call(apis.detect, "scene.tif", "out.gpkg"),
                "SAHI": peers.sahi,
                "command": "detect scene.tif -o out.geojson",
                "test.py": f"test.py denodet_ships_scenes ships {ON_SCENE}",
            },
        ),
        "detect in a product": (
            inputs.product,
            {
                "Python": call(apis.detect, "product.zip", "out.gpkg", search_land=True),
                "command": "detect product.zip -o out.geojson --search-land",
            },
        ),
        "calibrate": (
            inputs.product,
            {
                "Python": call(apis.calibrate, "product.SAFE", "ours.tif", bands="VV", keep_noise=True),
                "xarray-sentinel": peers.xarray_sentinel,
                "command": "calibrate product.SAFE -o vv.tif --bands VV --keep-noise",
                "command, the zip file with VV and VH": "calibrate product.zip -o both.tif",
            },
        ),
        "detect chips": (
            inputs.chips,
            {
                "Python": call(apis.detect, "simulated-ships/images"),
                "DetInferencer": peers.mmdet_inferencer,
                "command": "detect simulated-ships/images -o out.csv",
                "test.py": f"test.py denodet_ships ships {ON_CHIPS}",
            },
        ),
        "detect vehicles": (
            inputs.street,
            {
                "Python": call(apis.detect, "scene.tif", model="vehicles"),
                "command": "detect scene.tif -o out.csv --model vehicles",
            },
        ),
        "despeckle, U-Net": (
            inputs.square_scene(2000),
            {
                "Python": call(apis.despeckle, "scene.tif"),
                "BM3D": peers.bm3d,
                "command": "despeckle scene.tif -o out.tif",
            },
        ),
        "Lee filter": (
            inputs.square_scene(6000),
            {
                "Python": call(apis.despeckle, "scene.tif", looks=4, method="lee"),
                "scipy": peers.scipy_lee,
                "command": "despeckle scene.tif -o out.tif --method lee",
            },
        ),
        "anomaly score": (
            untrained_anomaly_model,
            {
                "Python": call(apis.score_anomaly, "scene-anomaly/test", "model.safetensors"),
                "PaDiM": peers.padim,
                "command": "anomaly score scene-anomaly/test --model model.safetensors -o out.csv",
                "command, ONNX": "anomaly score scene-anomaly/test --model model.onnx -o onnx.csv",
                "test.py": "test.py paste_local model.safetensors",
            },
        ),
        "global RX": (
            inputs.cube(700, 200),
            {
                "Python": call(apis.rx, "cube.npy"),
                "Spectral Python": peers.spectral_rx,
                "command": "anomaly rx cube.npy -o out.tif",
            },
        ),
        "local RX": (
            inputs.cube(100, 100),
            {
                "Python": call(apis.rx, "cube.npy", window=(5, 17)),
                "Spectral Python": partial(peers.spectral_rx, (5, 17)),
            },
        ),
        "train, one epoch": (
            inputs.chips,
            {"train.py": "train.py denodet_tiny_simulated --cfg-options train_cfg.max_epochs=1 param_scheduler=None"},
        ),
        "finetune, one epoch": (
            inputs.few_chips,
            {
                "Python": call(
                    apis.finetune,
                    "simulated-ships/train.json",
                    "a.safetensors",
                    images="simulated-ships/images",
                    epochs=1,
                ),
                "command": f"finetune {CHIPS} -o b.safetensors --epochs 1",
            },
        ),
        "anomaly fit, one epoch": (
            inputs.fields,
            {"command": "anomaly fit scene-anomaly/test/good -o model.safetensors --epochs 1"},
        ),
        "data on chips": (
            inputs.chips,
            {"check": f"data check {CHIPS} -o check", "convert": f"data convert {CHIPS} -o out.json"},
        ),
        "data tile": (inputs.square_scene(8000), {"command": "data tile scene.json --images . -o ../tiles"}),
        "export": (None, {"command": "export ships -o out.onnx"}),
    }


def measure(feature, name, entrant, folder):
    """Return seconds and peak gigabytes."""
    if callable(entrant):
        command = [__file__, "--inner", name, feature]
    else:
        first, *rest = entrant.split()
        command = [TOOLS / first, *rest] if first.endswith(".py") else ["-m", "mmdet_sar_cli", first, *rest]
    seconds, memory, _ = timed(command, folder, MMDET_SAR_DATA=".")
    return json.loads((folder / "seconds").read_text()) if callable(entrant) else seconds, memory


def in_own_process(*arguments, folder="."):
    """This process stays small, since a child's peak memory starts at its parent's."""
    command = [sys.executable, __file__, *arguments]
    data = {"MMDET_SAR_DATA": os.path.abspath(os.environ.get("MMDET_SAR_DATA", "data"))}
    return subprocess.run(
        command, cwd=folder, env={**os.environ, **data}, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def compare(feature, entrants, sizes):
    results = {name: [] for name in entrants}
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "inputs")
            folder.mkdir()
            in_own_process("--write", str(size), feature, folder=folder)
            for name, command in entrants.items():
                results[name].append(measure(feature, name, command or callable, folder))
    for name, figures in results.items():
        is_peer = entrants[name] is None and name != "Python"
        ratios = [f"{theirs[0] / ours[0]:.1f}" for theirs, ours in zip(figures, results["Python"])] if is_peer else []
        cells = [*map(cell, figures), ""]
        print("|", " | ".join([feature, name, *cells[:2], " / ".join(ratios)]), "|", flush=True)


def main(chosen, describe, write, inner):
    if describe:
        import inputs

        commands = {
            feature: [{name: None if callable(each) else each for name, each in entrants.items()}, bool(writer)]
            for feature, (writer, entrants) in features().items()
            if writer is not inputs.product or inputs.REAL_PRODUCTS.is_dir()
        }
        print(json.dumps(commands))
    elif write:
        (features()[chosen[0]][0] or (lambda folder, size: None))(Path.cwd(), write)
    elif inner:
        work = features()[chosen[0]][1][inner]()
        start = time.perf_counter()
        work()
        Path("seconds").write_text(json.dumps(time.perf_counter() - start))
    else:
        print("| feature | interface or peer | small | large | ours, times as fast |\n|---|---|---|---|---|")
        for feature, (entrants, has_input) in json.loads(in_own_process("--describe")).items():
            if not chosen or any(word in feature for word in chosen):
                compare(feature, entrants, (1, 10) if has_input else (1,))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chosen", nargs="*", metavar="FEATURE", help="part of a feature's name; by default all")
    parser.add_argument("--describe", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--write", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--inner", help=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
