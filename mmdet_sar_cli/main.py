"""``mmdet-sar``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.data import data
from mmdet_sar_cli.demo import demo
from mmdet_sar_cli.doctor import doctor
from mmdet_sar_cli.messages import plain_errors
from mmdet_sar_cli.scripts import run_mmdet_script

_FORWARDED: dict[str, Any] = {"context_settings": {"ignore_unknown_options": True}, "add_help_option": False}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_errors():
            return super().invoke(ctx)


@click.group(cls=_Commands, commands=[data, demo, doctor], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mmdet-sar")
def main() -> None:
    """MMDetection for SAR and remote-sensing imagery.

    CONFIG is a file or the name of a shipped config, and CHECKPOINT a file or the name of shipped weights.
    """


@main.command(**_FORWARDED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def train(arguments: tuple[str, ...]) -> None:
    """Train CONFIG, with every flag of mmdet's train.py."""
    run_mmdet_script("train", arguments)


@main.command(**_FORWARDED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def test(arguments: tuple[str, ...]) -> None:
    """Score CONFIG CHECKPOINT, with every flag of mmdet's test.py."""
    run_mmdet_script("test", arguments)


@main.group()
def config() -> None:
    """List and show the shipped configs."""


@config.command("list")
def list_configs() -> None:
    """Print the name of each shipped config."""
    from mmdet_sar.apis import shipped_configs

    click.echo("\n".join(shipped_configs()))


@config.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a config with its bases filled in. The output is itself a config."""
    from mmdet_sar.apis import load_config

    click.echo(load_config(name).pretty_text)


@main.command()
@click.argument("config")
@click.argument("checkpoint")
@click.argument("image", type=options.PATH)
@options.output("The PNG to write.")
@options.bands
@options.units
@options.overwrite
def gate(
    config: str, checkpoint: str, image: Path, output: Path, bands: list[int] | None, units: str | None, overwrite: bool
) -> None:
    """Draw TransDeno's gate on IMAGE, and the features before and after it."""
    from mmdet_sar.apis import draw_gate

    draw_gate(config, checkpoint, image, output, bands=bands, units=units, overwrite=overwrite)
    click.echo(f"Picture: {output}")


@main.command()
@click.argument("config")
@click.argument("checkpoint")
@options.output("The .safetensors file to write.")
@options.overwrite
def publish(config: str, checkpoint: str, output: Path, overwrite: bool) -> None:
    """Save a checkpoint's weights, classes and scaling as one safetensors file."""
    from mmdet_sar.apis import publish_weights

    publish_weights(config, checkpoint, output, overwrite=overwrite)
    click.echo(f"{output}: {output.stat().st_size / 1e6:.1f} MB")
