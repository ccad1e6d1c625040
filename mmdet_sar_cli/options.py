"""Options that mean the same in every command."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)


def _parse_bands(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    if text.lower() in ("vnir", "swir"):
        return text.lower()
    bands = [band.strip() for band in text.split(",")]
    if not all(bands):
        raise click.BadParameter(f"{text!r} is not a list of bands such as 1,2 or VV,VH")
    return [int(band) if band.lstrip("-").isdigit() else band for band in bands]


def output(help_text: str, required: bool = True) -> Any:
    return click.option("-o", "--output", type=PATH, required=required, help=help_text)


bands = click.option(
    "--bands",
    callback=_parse_bands,
    metavar="1,2",
    help="Bands to read: numbers from 1, or names such as VH; or Tiangong-1's vnir or swir.",
)
units = click.option(
    "--units",
    type=click.Choice(["intensity", "amplitude", "db", "complex"], case_sensitive=False),
    help="What the pixels measure. It wins over what the file says, but not over its values.",
)
db = click.option("--db", is_flag=True, help="Write decibels.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
device = click.option("--device", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")


def reading_and_running(command: Any) -> Any:
    return bands(units(device(overwrite(command))))


def labels(command: Any) -> Any:
    formats = click.Choice(["coco", "voc", "yolo", "dota", "nwpu", "geojson"], case_sensitive=False)
    for option in (
        click.option("--format", "label_format", type=formats, help="By default the files tell."),
        click.option("--classes", type=PATH, help="Class names, one a line or as a YOLO data.yaml."),
        click.option("--images", type=PATH, help="Folder of the images. A data.yaml needs none."),
    ):
        command = option(command)
    return command
