"""Cut labelled scenes into training tiles."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.outlines import area, cut_to, upright_corners
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import place_of, whole_file
from mmdet_sar_core.files.text import read_json
from mmdet_sar_core.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar_core.labels.coco import is_sealed
from mmdet_sar_core.labels.model import as_points
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import LEVELS_TAG, SceneLevels
from mmdet_sar_core.rasters.writer import create_raster
from mmdet_sar_core.tiling.windows import tile_windows


def _holds_only_our_tiles(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    files = {
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()
    }
    if "labels.json" not in files:
        return not files
    try:
        content = read_json(folder / "labels.json")
    except InputError:
        return False
    return is_sealed(content) and files == {
        "labels.json",
        *(f"images/{each['file_name']}" for each in content["images"]),
    }


def reaching(bounds: np.ndarray, window: Window) -> np.ndarray:
    """Return the indices of the (N, 4) boxes that reach into a tile."""
    left, top, width, height = window.flatten()
    return np.flatnonzero((bounds[:, 2:] > (left, top)).all(1) & (bounds[:, :2] < (left + width, top + height)).all(1))


def within_tile(box: Box, window: Window) -> tuple[Box, float] | None:
    """Return what a tile shows of a box, and what share of it that is."""
    corner, size = (window.col_off, window.row_off), (window.width, window.height)
    whole = (np.array(box.outline) if box.outline else upright_corners(np.array(box[:4]))) - corner
    seen = cut_to(whole, *size)
    if not area(seen):
        return None
    if seen is whole:
        x1, y1, x2, y2 = (np.reshape(box[:4], (2, 2)) - corner).clip(0, size).ravel().tolist()
        corners = box.corners and as_points(np.subtract(box.corners, corner))
        return box._replace(x1=x1, y1=y1, x2=x2, y2=y2, outline=box.outline and as_points(whole), corners=corners), 1.0
    part = Box.around(seen, box.name, box.origin, box.ignore)
    return part._replace(outline=box.outline and part.outline), area(seen) / area(whole)


@dataclass
class TileCutter:
    """Each tile keeps its scene's values and georeferencing, and carries the scene's levels for scaling.

    A cut box is clipped, and marked as ignored if less than ``min_visible`` of its area remains. Tiles with
    no data are left out. ``lost`` lists the objects that count in no tile.
    """

    size: int
    overlap: int
    min_visible: float = 0.5
    bands: Bands = None
    units: str | None = None
    lost: list[Box] = field(default_factory=list)
    units_read: set[str] = field(default_factory=set)

    def cut(
        self,
        labels: Labels,
        images_root: Path,
        output: Path,
        progress: Callable[[Sequence[LabelledImage]], Iterable[LabelledImage]] = iter,
    ) -> Labels:
        """Write ``images/`` and ``labels.json`` in ``output``, replacing an earlier result there."""
        if place_of(output).exists() and not _holds_only_our_tiles(place_of(output)):
            raise InputError(
                f"{output}: holds something other than an unchanged set of tiles, which would be lost; "
                "choose a new folder"
            )
        labels.report_unusable_boxes()
        labels.raise_problems()
        tiles = Labels(classes=labels.classes)
        shared = os.path.commonpath([os.path.abspath(image.path.parent) for image in labels.images] or [os.sep])
        with whole_file(output) as draft:
            for image in progress(labels.images):
                name = Path(os.path.relpath(image.path, images_root))
                name = Path(os.path.relpath(image.path, shared)) if ".." in name.parts else name
                tiles.images += self._cut_scene(image, draft / "images" / name)
            write_coco(tiles, draft / "images", draft / "labels.json", sealed=True)
        for tile in tiles.images:
            tile.path = output / tile.path.relative_to(draft)
        return tiles

    def _cut_scene(self, image: LabelledImage, name: Path) -> Iterator[LabelledImage]:
        with Raster(image.path, self.bands, self.units) as raster:
            if image.size != (raster.width, raster.height):
                raise InputError(
                    f"{image.origin}: gives the wrong size for {image.path}, "
                    f"which is {raster.width}×{raster.height}; correct it"
                )
            self.units_read.add(raster.units_in_words)
            bounds = np.array([box[:4] for box in image.boxes]).reshape(-1, 4)
            # Of an object at the scene's edge, what the scene shows is the whole.
            scene = Window(0, 0, raster.width, raster.height)
            wholes = [(within_tile(box, scene) or (box, 1.0))[1] for box in image.boxes]
            counted = np.array([box.ignore for box in image.boxes], bool)
            for window in tile_windows(raster.height, raster.width, self.size, self.overlap):
                values = raster.read(window)
                if values.mask.all():
                    continue
                left, top, width, height = window.flatten()
                path = name.with_name(f"{name.stem}_x{left}_y{top}.tif")
                own = SceneLevels.measure(raster.as_amplitude(values).transpose(2, 0, 1))
                described = {"units": raster.band_units, "tags": {LEVELS_TAG: raster.levels.to_tag(own)}}
                with create_raster(path, raster, values.dtype, window=window, **described) as write:  # type: ignore[arg-type]
                    write(values)
                boxes = []
                for index in reaching(bounds, window):
                    box, share = within_tile(image.boxes[index], window) or (None, 0)
                    if box:
                        enough = share / wholes[index] >= self.min_visible - 1e-6
                        counted[index] |= enough
                        boxes.append(box._replace(ignore=box.ignore or not enough, scored=box.scored and enough))
                yield LabelledImage(path, image.origin, boxes, (width, height))
        self.lost += [image.boxes[index] for index in np.flatnonzero(~counted)]
