"""``mmdet-sar detect`` and ``despeckle``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.messages import progress_bar


@click.command()
@click.argument("inputs", type=options.PATH, nargs=-1, required=True)
@options.output("A .geojson, .gpkg, .csv or .json file.")
@click.option("--model", help="ships, vehicles or a published .safetensors file.  [default: ships]")
@click.option("--config", help="Any mmdet detector's config, with --checkpoint.")
@click.option("--checkpoint", help="Its weights.")
@click.option("--score-thr", type=click.FloatRange(0, 1), help="Lowest score to keep.  [default: the model's own]")
@click.option("--tile", type=int, help="Largest side of a tile.  [default: 1024]")
@click.option("--scale", type=float, default=1.0, help="Resize by this first: the scene's pixel size over the model's.")
@click.option("--exclude", type=options.PATH, help="Polygons or a raster of where not to look, such as land.")
@click.option("--within", type=options.PATH, help="Polygons or a raster of where to look.")
@click.option("--preview", type=options.PATH, help="A PNG of the scene, its boxes and the detections as chips.")
@options.reading_and_running
def detect(output: Path, **arguments: Any) -> None:
    """Find ships, or other objects, in files or folders of any size.

    \b
    mmdet-sar detect scene.tiff -o ships.gpkg --exclude land.shp --preview ships.png
    """
    from mmdet_sar import apis

    with progress_bar() as progress:
        found = apis.detect(output=output, progress=progress, **arguments)
    click.echo(f"{output}: {len(found)} detection(s)")


@click.command()
@click.argument("source", metavar="INPUT", type=options.PATH)
@options.output("The GeoTIFF to write.")
@click.option(
    "--looks", type=float, help="Equivalent number of looks: 4.4 for Sentinel-1 IW GRDH.  [default: estimated]"
)
@click.option(
    "--method",
    default="unet",
    show_default=True,
    help="unet, d2se-cnn, id-cnn, lee, kuan, wavelet, nlm, bm3d or a published .safetensors file.",
)
@options.reading_and_running
def despeckle(output: Path, **arguments: Any) -> None:
    """Remove speckle, keeping backscatter, units, bands, georeferencing and nodata.

    \b
    mmdet-sar despeckle scene.tiff -o smooth.tif
    """
    from mmdet_sar import apis

    with progress_bar() as progress:
        apis.despeckle(output=output, progress=progress, **arguments)
    click.echo(f"Wrote {output}")
