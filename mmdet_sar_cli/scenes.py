"""``mmdet-sar detect``, ``calibrate`` and ``despeckle``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.messages import progress_bar


@click.command()
@click.argument("inputs", type=options.PATH, nargs=-1, required=True)
@options.output("A .gpkg, .geojson, .shp, .fgb, .kml, .csv or .json file.")
@click.option("--model", help="ships, vehicles or your own .onnx or .safetensors file.  [default: ships]")
@click.option("--config", help="Any mmdet detector's config, with --checkpoint.")
@click.option("--checkpoint", help="Its weights.")
@click.option("--score-thr", type=click.FloatRange(0, 1), help="Lowest score to keep.  [default: the model's own]")
@click.option("--min-length", type=click.FloatRange(0), metavar="M", help="Shortest object to keep, in metres.")
@click.option("--tile", type=int, help="Largest side of a tile.  [default: 1024]")
@click.option("--scale", type=float, help="Resize by this first.  [default: as the scene's pixel size needs]")
@click.option("--exclude", type=options.PATH, help="Polygons or a raster of where not to look, such as land.")
@click.option("--within", type=options.PATH, help="Polygons or a raster of where to look.")
@click.option("--search-land", is_flag=True, help="Look for ships far from seas and lakes too, as on rivers.")
@click.option(
    "--screen/--no-screen", default=True, help="Run the ship model only around what stands out, or everywhere."
)
@click.option("--preview", type=options.PATH, help="A PNG of the scene, its boxes and the detections as chips.")
@options.reading_and_running
def detect(output: Path, **arguments: Any) -> None:
    """Find ships, or other objects, in files or folders of any size.

    \b
    mmdet-sar detect S1A_IW_GRDH_1SDV_20240501T174018.zip -o ships.gpkg --preview ships.png
    """
    import mmdet_sar_core

    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ:
        from mmdet_sar.running.ranks import TorchrunRanks

        arguments["ranks"] = TorchrunRanks(output)
    with progress_bar() as progress:
        found = mmdet_sar_core.detect(output=output, progress=progress, **arguments)
    click.echo(f"{output}: {len(found)} detection(s)")


@click.command()
@click.argument("product", type=options.PATH)
@options.output("The GeoTIFF to write.")
@click.option(
    "--to", type=click.Choice(["sigma0", "gamma0", "beta0"], case_sensitive=False), default="sigma0", show_default=True
)
@options.db
@click.option("--keep-noise", is_flag=True, help="Do not remove thermal noise.")
@options.bands
@options.overwrite
def calibrate(output: Path, **arguments: Any) -> None:
    """Turn a Sentinel-1 GRD product, zipped or not, into backscatter.

    \b
    mmdet-sar calibrate S1A_IW_GRDH_1SDV_20240501T174018.zip -o sigma0.tif --db
    """
    import mmdet_sar_core

    with progress_bar() as progress:
        mmdet_sar_core.calibrate(output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")


@click.command()
@click.argument("inputs", type=options.PATH, nargs=-1, required=True)
@options.output("The GeoTIFF to write, or a folder if there are several inputs.")
@options.db
@click.option("--preview", type=options.PATH, help="A PNG of the scene before and after.")
@click.option(
    "--looks", type=float, help="Equivalent number of looks: 4.4 for Sentinel-1 IW GRDH.  [default: estimated]"
)
@click.option(
    "--method",
    default="unet",
    show_default=True,
    help="unet, d2se-cnn, id-cnn, lee, kuan, wavelet, nlm, bm3d, or your own .onnx or .safetensors file.",
)
@options.reading_and_running
def despeckle(inputs: tuple[Path, ...], output: Path, **arguments: Any) -> None:
    """Remove speckle, keeping backscatter, units, bands, georeferencing and nodata.

    A Sentinel-1 product comes out as sigma0.

    \b
    mmdet-sar despeckle scene.tiff -o smooth.tif
    """
    import mmdet_sar_core

    with progress_bar() as progress:
        mmdet_sar_core.despeckle(inputs if inputs[1:] else inputs[0], output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")
