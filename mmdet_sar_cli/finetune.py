"""``mmdet-sar finetune``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.messages import progress_bar


@click.command()
@click.argument("data", type=options.PATH)
@options.output("The .safetensors file to write. Its config and report go beside it.")
@click.option("--model", help="ships, vehicles or a .safetensors file.  [default: vehicles for colour, else ships]")
@click.option("--epochs", type=click.IntRange(1), help="[default: 8]")
@options.labels
@options.reading_and_running
def finetune(output: Path, **arguments: Any) -> None:
    """Train a detector further on your own labels.

    DATA is an Ultralytics data.yaml, labels of any format, or a folder that holds labels and images.

    \b
    mmdet-sar finetune my_data -o my_model.safetensors
    """
    from mmdet_sar import apis

    with progress_bar() as progress:
        apis.finetune(output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")
