"""Cut labelled scenes into training tiles."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np

from mmdet_sar.errors import InputError
from mmdet_sar.io.atomic import whole_file
from mmdet_sar.io.labels import Box, LabelledImage, Labels, write_coco
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.scaling import LEVELS_TAG
from mmdet_sar.io.writer import create_raster
from mmdet_sar.tiling.windows import tile_windows


@dataclass
class TileCutter:
    """Each tile keeps its scene's values and georeferencing, and carries the scene's levels for scaling.

    A cut box is clipped, and marked as ignored if less than ``min_visible`` of its area remains. Tiles with
    no data are left out. ``lost`` lists the objects that count in no tile.
    """

    size: int
    overlap: int
    min_visible: float = 0.5
    bands: Sequence[int] | None = None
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
        if output.exists() and not (output.is_dir() and set(os.listdir(output)) in (set(), {"images", "labels.json"})):
            raise InputError(
                f"{output}: holds more than an earlier set of tiles, which would be lost; choose a new folder"
            )
        labels.report_unusable_boxes()
        labels.raise_problems()
        tiles = Labels(classes=labels.classes)
        with whole_file(output) as draft:
            for image in progress(labels.images):
                name = Path(os.path.relpath(image.path, images_root))
                name = Path(name.name) if ".." in name.parts else name
                tiles.images += self._cut_scene(image, draft / "images" / name)
            write_coco(tiles, draft / "images", draft / "labels.json")
        return tiles

    def _cut_scene(self, image: LabelledImage, name: Path) -> Iterator[LabelledImage]:
        with Raster(image.path, self.bands, self.units) as raster:
            if image.size != (raster.width, raster.height):
                raise InputError(
                    f"{image.origin}: gives the wrong size for {image.path}, "
                    f"which is {raster.width}×{raster.height}; correct it"
                )
            self.units_read.add(raster.units)
            tags = {LEVELS_TAG: raster.levels.to_tag()}
            corners = np.array([box[:4] for box in image.boxes]).reshape(-1, 2, 2).clip(0, image.size)
            areas = (corners[:, 1] - corners[:, 0]).prod(1)
            counted = np.array([box.ignore for box in image.boxes], bool)
            for window in tile_windows(raster.height, raster.width, self.size, self.overlap):
                values = raster.read(window)
                if values.mask.all():
                    continue
                left, top, width, height = window.flatten()
                path = name.with_name(f"{name.stem}_x{left}_y{top}.tif")
                with create_raster(path, raster, values.dtype, window=window, units=raster.units, tags=tags) as write:
                    write(values)
                inside = (corners - (left, top)).clip(0, (width, height))
                visible = (inside[:, 1] - inside[:, 0]).prod(1) / areas
                enough = (visible > 0) & (visible >= self.min_visible - 1e-9)
                counted |= enough
                boxes = []
                for index in np.flatnonzero(visible > 0):
                    (x1, y1), (x2, y2) = inside[index].tolist()
                    box = image.boxes[index]
                    boxes.append(Box(x1, y1, x2, y2, box.name, box.origin, box.ignore or not enough[index]))
                yield LabelledImage(path, image.origin, boxes, (width, height))
        self.lost += [image.boxes[index] for index in np.flatnonzero(~counted)]
