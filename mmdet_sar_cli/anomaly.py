"""``mmdet-sar anomaly``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.messages import progress_bar

_false_alarms = click.option(
    "--false-alarms", type=float, default=0.05, show_default=True, help="Share of normal images to flag."
)


@click.group()
def anomaly() -> None:
    """Find what does not belong in a scene."""


@anomaly.command()
@click.argument("normal", metavar="NORMAL_DIR", type=options.PATH)
@options.output("The model file to write, in safetensors format.")
@click.option("--objects", type=options.PATH, help="Cut-outs with transparent backgrounds.  [default: drawn shapes]")
@_false_alarms
@click.option("--config", default="paste_local", show_default=True, help="The model and schedule to train.")
@click.option("--epochs", type=click.IntRange(1), help="Train for fewer or more epochs than the config does.")
@options.reading_and_running
def fit(output: Path, **arguments: Any) -> None:
    """Learn from a folder of normal scenes. It takes minutes."""
    from mmdet_sar import apis

    with progress_bar() as progress:
        apis.fit_anomaly(output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")


@anomaly.command()
@click.argument("inputs", type=options.PATH, nargs=-1, required=True)
@click.option("--model", required=True, help="A file from `anomaly fit`, or its export to ONNX.")
@options.output("A CSV of path, score and anomalous.")
@click.option("--maps", type=options.PATH, help="Folder for each input's heat map, picture and flagged regions.")
@options.reading_and_running
def score(output: Path, **arguments: Any) -> None:
    """Score files or folders of any size. A folder with good/ beside its other folders also gets its AUROC."""
    import mmdet_sar_core

    with progress_bar() as progress:
        records = mmdet_sar_core.score_anomaly(output=output, progress=progress, **arguments)
    click.echo(f"{output}: {sum(record['anomalous'] for record in records)} of {len(records)} anomalous")


def _parse_window(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        inner, outer = map(int, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not two sides such as 7,25") from None
    return inner, outer


@anomaly.command()
@click.argument("cube", type=options.PATH)
@options.output("The GeoTIFF of scores to write.")
@click.option(
    "--window",
    callback=_parse_window,
    metavar="7,25",
    help="Local RX: the background lies between these two squares.  [default: the whole cube]",
)
@click.option("--maps", type=options.PATH, help="Folder for the picture and the flagged regions.")
@_false_alarms
@options.bands
@options.overwrite
def rx(output: Path, **arguments: Any) -> None:
    """Score each pixel of a hyperspectral cube by how unusual its spectrum is, with no training."""
    import mmdet_sar_core

    with progress_bar() as progress:
        mmdet_sar_core.rx(output=output, report=click.echo, progress=progress, **arguments)
    click.echo(f"Wrote {output}")
