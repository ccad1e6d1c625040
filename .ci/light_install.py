"""Check an environment that has only ``mmdet-sar[scenes]``. This script runs in one with the whole stack."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from mmdet_sar import apis
from mmdet_sar_core.simulation.ships import write_ship_set

ROOT, MOST_BYTES = Path(__file__).resolve().parents[1], 1.2e9
CHIP, LABELS = "ships/images/test_0000.png", "ships/test.json --images ships/images"
COMMANDS = [
    f"detect {CHIP} -o ships.csv --preview ships.png",
    f"detect {CHIP} -o cars.csv --model vehicles",
    "detect product.zip -o ships.gpkg",
    "calibrate product.zip -o sigma0.tif",
    f"despeckle {CHIP} -o smooth.tif",
    f"anomaly score {CHIP} --model anomaly.onnx -o scores.csv",
    "anomaly rx cube.npy -o rx.tif",
    f"data check {LABELS} -o check",
    f"data convert {LABELS} -o labels.json",
    f"data tile {LABELS} -o tiles",
]


def write_inputs(folder):
    sys.path.insert(0, str(ROOT / "tests"))
    import products

    rng = np.random.default_rng(0)
    write_ship_set(folder / "ships", {"test": 2})
    np.save(folder / "cube.npy", rng.random((30, 30, 8)))
    numbers = rng.rayleigh(90, (products.HEIGHT, products.WIDTH)).astype("u2") + 1
    products.zipped(products.write_product(folder, {"VV": numbers})).rename(folder / "product.zip")
    apis.export_onnx(ROOT / "tests/stored/anomaly_v1.safetensors", folder / "anomaly.onnx")


def main(environment):
    size = sum(path.lstat().st_size for path in environment.rglob("*"))
    print(f"{size / 1e6:.0f} MB")
    assert size < MOST_BYTES
    assert not list(environment.glob("lib/*/site-packages/torch*"))
    with tempfile.TemporaryDirectory() as scratch:

        def run(command, **options):
            return subprocess.run([environment / "bin/mmdet-sar", *command.split()], cwd=scratch, **options)

        write_inputs(Path(scratch))
        for command in ("doctor", *COMMANDS):
            run(command, check=True)
        for command in ("train denodet_ships", "export ships -o ships.onnx", "anomaly fit ships -o a.safetensors"):
            refused = run(command, capture_output=True, text=True)
            assert refused.returncode == 1
            assert "Fix: pip install" in refused.stderr.splitlines()[0], refused.stderr


if __name__ == "__main__":
    main(Path(sys.argv[1]))
