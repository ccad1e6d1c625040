"""Options that mean the same in every command."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)


def _parse_bands(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text and text.lower() in ("vnir", "swir"):
        return text.lower()
    try:
        return None if text is None else [int(band) for band in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of band numbers such as 1,2, or vnir or swir") from None


def output(help_text: str, required: bool = True) -> Any:
    return click.option("-o", "--output", type=PATH, required=required, help=help_text)


bands = click.option(
    "--bands", callback=_parse_bands, metavar="1,2", help="Bands to read, counted from 1; or Tiangong-1's vnir or swir."
)
units = click.option(
    "--units",
    type=click.Choice(["intensity", "amplitude", "db", "complex"], case_sensitive=False),
    help="What the pixels measure. It wins over what the file says.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
device = click.option("--device", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")


def reading_and_running(command: Any) -> Any:
    return bands(units(device(overwrite(command))))
