"""``mmdet-sar``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.anomaly import anomaly
from mmdet_sar_cli.data import data
from mmdet_sar_cli.demo import demo
from mmdet_sar_cli.doctor import doctor
from mmdet_sar_cli.finetune import finetune
from mmdet_sar_cli.messages import plain_errors
from mmdet_sar_cli.scenes import calibrate, despeckle, detect
from mmdet_sar_cli.scripts import run_mmdet_script

_FORWARDED: dict[str, Any] = {"context_settings": {"ignore_unknown_options": True}, "add_help_option": False}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_errors():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands=[anomaly, calibrate, data, demo, despeckle, detect, doctor, finetune],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="mmdet-sar")
def main() -> None:
    """MMDetection for SAR and remote-sensing imagery.

    CONFIG is a file or the name of a shipped config, and CHECKPOINT a file or the name of shipped weights.
    """


@main.command(**_FORWARDED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def train(arguments: tuple[str, ...]) -> None:
    """Train CONFIG, with every flag of mmdet's train.py."""
    run_mmdet_script("train", arguments, brief=True)


@main.command(**_FORWARDED)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def test(arguments: tuple[str, ...]) -> None:
    """Score CONFIG CHECKPOINT, with every flag of mmdet's test.py."""
    run_mmdet_script("test", arguments, brief=True)


@main.group()
def config() -> None:
    """List and show the shipped configs."""


@config.command("list")
def list_configs() -> None:
    """Print the name of each shipped config."""
    from mmdet_sar_core.files.shipped import shipped_configs

    click.echo("\n".join(shipped_configs()))


@config.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a config with its bases filled in. The output is itself a config."""
    from mmdet_sar.apis import load_config

    click.echo(load_config(name).pretty_text)


@main.command()
@click.argument("picture", type=click.Choice(["gate", "offsets"]))
@click.argument("config")
@click.argument("checkpoint")
@click.argument("image", type=options.PATH)
@options.output("The PNG to write.")
@options.bands
@options.units
@options.overwrite
def explain(output: Path, **arguments: Any) -> None:
    """Draw what a detector has learned, on IMAGE.

    gate: TransDeno's gate, and the features before and after it. offsets: where deformable layers sample.
    """
    from mmdet_sar import apis

    apis.explain(output=output, **arguments)
    click.echo(f"Picture: {output}")


@main.command()
@click.argument("config")
@click.argument("checkpoint")
@options.output("The .safetensors file to write.")
@click.option("--score-thr", type=click.FloatRange(0, 1), help="The threshold to store.  [default: validation's]")
@options.overwrite
def publish(output: Path, **arguments: Any) -> None:
    """Save a checkpoint's weights, classes and scaling as one safetensors file."""
    from mmdet_sar.apis import publish_weights

    publish_weights(output=output, **arguments)
    click.echo(f"{output}: {output.stat().st_size / 1e6:.1f} MB")


@main.command()
@click.argument("model", nargs=-1, required=True, metavar="[CONFIG] CHECKPOINT")
@options.output("The .onnx file to write.")
@options.overwrite
def export(model: tuple[str, ...], output: Path, overwrite: bool) -> None:
    """Write a model as ONNX, after checking it in ONNX Runtime against PyTorch.

    Shipped and published weights need no CONFIG.

    \b
    mmdet-sar export ships -o ships.onnx
    """
    if len(model) > 2:
        raise click.UsageError("name a checkpoint, or a config and a checkpoint")
    from mmdet_sar.apis import export_onnx

    difference = export_onnx(model[-1], output, config=model[0] if model[1:] else None, overwrite=overwrite)
    click.echo(f"{output}: {output.stat().st_size / 1e6:.1f} MB, within {difference:.1e} of PyTorch")
