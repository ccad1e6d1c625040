"""Draw the manual's pictures again, by running its commands on simulated data: python docs/draw_pictures.py [NAME]"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from mmdet_sar_core.simulation.ships import simulate_scene, write_ship_set

DOCS = Path(__file__).absolute().parent
sys.path.insert(0, str(DOCS.parent / "tests"))


def run(command, folder):
    subprocess.run([sys.executable, "-m", "mmdet_sar_cli", *command.split()], cwd=folder, check=True)


def sea(shape):
    return (90 * np.sqrt(simulate_scene(np.random.default_rng(3), shape, 12).intensity)).astype("u2") + 1


def sentinel_1(folder):
    import products

    numbers = sea((products.HEIGHT, products.WIDTH))
    products.zipped(products.write_product(folder, {"VV": numbers})).rename(folder / "product.zip")
    run("detect product.zip -o ships.gpkg --preview ships.png", folder)
    return folder / "ships.png"


def finetuning(folder):
    write_ship_set(folder / "my_data", {"train": 40, "val": 12})
    run("finetune my_data -o mine.safetensors --epochs 1", folder)
    run("detect my_data/images/val_0000.png -o found.csv --model mine.safetensors --preview found.png", folder)
    return folder / "found.png"


def existing_projects(folder):
    cv2.imwrite(str(folder / "scene.tif"), sea((384, 384)))
    run("explain gate denodet_ships ships scene.tif -o gate.png", folder)
    return folder / "gate.png"


def demo(folder):
    run("demo -o demo", folder)
    return folder / "demo" / "demo.png"


if __name__ == "__main__":
    for draw in (sentinel_1, finetuning, existing_projects, demo):
        name = draw.__name__.replace("_", "-")
        if name in (sys.argv[1:] or [name]):
            with tempfile.TemporaryDirectory() as scratch:
                shutil.copyfile(draw(Path(scratch)), DOCS / f"{name}.png")
