"""``mmdet-sar data``: check, convert and tile labelled images."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mmdet_sar_cli import options
from mmdet_sar_cli.messages import progress

if TYPE_CHECKING:
    from mmdet_sar_core.labels import Labels


_image_set = click.option("--image-set", type=options.PATH, help="A file that lists the images to take.")


def _read_parts(
    path: Path, images: Path | None, classes: Path | None, label_format: str | None, image_set: Path | None = None
) -> dict[str, Labels]:
    from mmdet_sar_core.labels import read_class_file, read_labels
    from mmdet_sar_core.labels.ultralytics import is_data_yaml, read_data_yaml

    names = read_class_file(classes) if classes else None
    if is_data_yaml(path):
        if image_set:
            raise click.UsageError("a data.yaml lists its images itself; drop --image-set")
        return read_data_yaml(path, names)
    if images is None:
        raise click.UsageError("name the folder of the images with --images")
    return {str(path): _matched(read_labels(path, images, label_format, names, image_set), names, path)}


def _read(path: Path, **reading: Any) -> tuple[Labels, Path]:
    """Return all splits as one, and the folder that their images' names count from."""
    from mmdet_sar_core.labels.finding import joined

    labels = joined(_read_parts(path, **reading).values())
    return labels, reading["images"] or Path(
        os.path.commonpath([image.path.parent for image in labels.images] or [path])
    )


def _matched(labels: Labels, names: list[str] | None, path: Path) -> Labels:
    from mmdet_sar_core.labels import match_classes

    with labels.collecting():
        note = match_classes(labels, names, path) if names else None
        if note:
            click.echo(f"Note: {note}", err=True)
    if labels.unlabelled:
        click.echo(
            f"Note: left out {len(labels.unlabelled)} image(s) with no label file, such as {labels.unlabelled[0]}",
            err=True,
        )
    return labels


@click.group()
def data() -> None:
    """Check, convert and tile labelled images.

    LABELS is a file or folder of COCO, VOC, YOLO, DOTA, NWPU or GeoJSON labels, or an Ultralytics data.yaml.
    """


@data.command()
@click.argument("labels", type=options.PATH, nargs=-1, required=True)
@options.labels
@click.option(
    "--split", "splits", type=options.PATH, multiple=True, help="A file that lists a split. By default VOC's."
)
@options.output("Folder for the pictures. By default a new one in work_dirs/data_check.", required=False)
@options.bands
@options.units
@options.overwrite
def check(
    labels: tuple[Path, ...],
    splits: tuple[Path, ...],
    output: Path | None,
    bands: list[int] | None,
    units: str | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Count, draw and list every problem. Several LABELS are taken as splits.

    Exits with 1 if there is a problem.
    """
    from mmdet_sar_core.files.atomic import check_output
    from mmdet_sar_core.labels.checking import check_data, listed_splits
    from mmdet_sar_core.pictures.drawing import save_picture
    from mmdet_sar_core.pictures.label_sheets import contact_sheet, size_plot

    output = output or Path("work_dirs", "data_check", time.strftime("%Y%m%d_%H%M%S_") + f"{time.time() % 1:.3f}"[2:])
    plot, sheet = output / "box_sizes.png", output / "contact_sheet.png"
    for picture in (plot, sheet):
        check_output(picture, overwrite)
    parts = {name: part for path in labels for name, part in _read_parts(path, **reading).items()}
    listed = listed_splits(splits, labels[0], reading["images"] or labels[0].parent)
    report = check_data(parts, listed, bands, units, progress)
    click.echo(report.summary())
    if report.readable:
        save_picture(size_plot(report.readable), plot)
        save_picture(contact_sheet(report.readable, bands, units), sheet)
        click.echo(f"Pictures: {plot}, {sheet}")
    for problem in report.problems:
        click.echo(problem)
    if report.problems:
        raise click.ClickException(f"{len(report.problems)} problem(s), listed above")
    click.echo("No problems.")


@data.command()
@click.argument("labels", type=options.PATH)
@options.labels
@_image_set
@options.output("The COCO file to write.")
@options.overwrite
def convert(labels: Path, output: Path, overwrite: bool, **reading: Any) -> None:
    """Write labels of any format as COCO JSON."""
    from mmdet_sar_core.files.atomic import check_output
    from mmdet_sar_core.labels import write_coco

    if output.suffix.lower() != ".json":
        raise click.BadParameter("COCO labels are JSON; end the name in .json", param_hint="--output")
    check_output(output, overwrite, [labels])
    read, images = _read(labels, **reading)
    read.report_unusable_boxes()
    read.raise_problems()
    write_coco(read, images, output)
    boxes = sum(len(image.boxes) for image in read.images)
    click.echo(f"{output}: {len(read.images)} images, {boxes} boxes, classes {read.classes}")


@data.command()
@click.argument("labels", type=options.PATH)
@options.labels
@_image_set
@options.output("Folder for images/ and labels.json.")
@click.option("--size", type=click.IntRange(16), default=512, show_default=True, help="Side of a tile in pixels.")
@click.option(
    "--overlap", type=click.IntRange(0), help="Pixels that neighbours share.  [default: a quarter of the size]"
)
@click.option("--min-visible", type=click.FloatRange(0, 1), default=0.5, show_default=True, help="See above.")
@options.bands
@options.units
@options.overwrite
def tile(
    labels: Path,
    output: Path,
    size: int,
    overlap: int | None,
    min_visible: float,
    bands: list[int] | None,
    units: str | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Cut labelled scenes into GeoTIFF tiles with COCO labels.

    A cut box is clipped to the tile. If less than --min-visible of its area remains, it is marked as
    ignored (iscrowd): neither an object nor background.
    """
    from mmdet_sar_core.files.atomic import check_output
    from mmdet_sar_core.labels.cutting import TileCutter

    check_output(output, overwrite, [labels, reading["images"] or labels])
    cutter = TileCutter(size, size // 4 if overlap is None else overlap, min_visible, bands, units)
    tiles = cutter.cut(*_read(labels, **reading), output, progress)
    boxes = [box for image in tiles.images for box in image.boxes]
    click.echo(f"Read as {', '.join(sorted(cutter.units_read))}")
    click.echo(
        f"{output}: {len(tiles.images)} tiles, {len(boxes)} boxes, {sum(box.ignore for box in boxes)} of them ignored"
    )
    if cutter.lost:
        click.echo(
            f"Note: {len(cutter.lost)} object(s) count in no tile, such as {cutter.lost[0].origin}; "
            "raise --size or --overlap",
            err=True,
        )
