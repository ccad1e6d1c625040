"""The demo: train and test on simulated ships as a user would, then run the four jobs."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import click

from mmdet_sar_cli import options

CONFIG = "denodet_tiny_simulated"


def _run(folder: Path, *arguments: str) -> None:
    click.secho(f"$ mmdet-sar {' '.join(arguments)}", bold=True)
    log = folder / f"{arguments[0]}.txt"
    command = [sys.executable, "-m", "mmdet_sar_cli", *arguments]
    environment = {**os.environ, "MMDET_SAR_DATA": str(folder.resolve()), "PYTHONUNBUFFERED": "1"}
    with log.open("w") as file, subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            file.write(line)
            epoch = re.search(r"Epoch\(train\) +\[(\d+)\].* loss: (\S+)", line)
            if epoch:
                click.echo(f"  epoch {epoch[1]}: loss {epoch[2]}")
    if process.returncode:
        last_line = log.read_text().strip().rpartition("\n")[2]
        raise click.ClickException(f"mmdet-sar {arguments[0]} failed, see {log}: {last_line}")


@click.command()
@options.output("Folder for the data, the run and the picture. By default a new one in work_dirs/demo.", required=False)
@click.option("--epochs", type=click.IntRange(1), help="Train for fewer epochs than the config does.")
def demo(output: Path | None, epochs: int | None) -> None:
    """Train and test a small DenoDet, then run all four jobs, on simulated scenes and with no download."""
    from mmdet_sar.apis.showcase import showcase
    from mmdet_sar_core.pictures.drawing import read_picture, save_picture, sheet
    from mmdet_sar_core.simulation.ships import write_ship_set

    folder = output or Path("work_dirs", "demo", time.strftime("%Y%m%d_%H%M%S"))
    if folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder}: is not empty; choose a new folder")
    click.echo(f"Simulating ships in {folder / 'simulated-ships'}")
    write_ship_set(folder / "simulated-ships", {"train": 320, "test": 48})
    shorter = ["--cfg-options", f"train_cfg.max_epochs={epochs}"] if epochs else []
    _run(folder, "train", CONFIG, "--work-dir", str(folder / "train"), *shorter)
    checkpoint = (folder / "train" / "last_checkpoint").read_text()
    _run(folder, "test", CONFIG, checkpoint, "--work-dir", str(folder / "test"), "--show-dir", "pictures")

    scores = json.loads(next((folder / "test").glob("*/*.json")).read_text())
    pictures = sorted((folder / "test").glob("*/pictures/*.png"))[:12]
    save_picture(sheet([read_picture(path) for path in pictures], 4), folder / "trained.png")
    click.echo(f"AP@0.50 {scores['sar/AP@0.50']:.3f}, AP@0.50-0.95 {scores['sar/AP@0.50-0.95']:.3f} on simulated ships")
    click.echo(f"Picture: {folder / 'trained.png'} (green right, yellow false, red missed)")

    click.secho("The four jobs", bold=True)
    click.echo(f"Picture: {showcase(folder, click.echo)}")
