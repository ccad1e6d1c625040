"""Masks that are rasters. They are read where they are asked about, so their detail costs nothing."""

from __future__ import annotations

from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.outlines import envelope
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.geo.georeference import LONLAT
from mmdet_sar_core.masks.areas import bounds_of, rim_of
from mmdet_sar_core.rasters.gdal_files import GdalSource
from mmdet_sar_core.rasters.opening import open_source
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.sources import Source

_BLOCK, _MOST_AT_ONCE = 512, 2**24
# Fill that no tag declares. No mask marks its inside by a negative number, or by one this large.
_LARGEST_MARK = 1e30


class GridArea:
    """The positive pixels of ``mask``, over a scene."""

    def __init__(self, mask: Source, scene: Raster) -> None:
        self.mask, self.place = mask, scene.georeference
        self.on_the_ground = mask.georeference.on_earth and scene.georeference.on_earth
        if not self.on_the_ground and (mask.width, mask.height) != (scene.width, scene.height):
            raise InputError(
                f"{mask.name}: is {mask.width}×{mask.height} and {scene.name} is {scene.width}×{scene.height}, and "
                "one has no georeferencing; use a mask of the scene's size"
            )

    def _placed(self, pixels: np.ndarray) -> np.ndarray:
        if not self.on_the_ground:
            return pixels
        return self.mask.georeference.to_pixels(self.place.to_lonlat(pixels), LONLAT, self.mask.width / 2)

    def _marked(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        # A picture may mark its inside in any colour.
        bands = [1, 2, 3] if self.mask.count == 3 and self.mask.dtype == np.uint8 else [1]
        values = self.mask.read(bands, Window(left, top, right - left, bottom - top)).filled(0)
        return np.logical_or.reduce((values > 0) & (values < _LARGEST_MARK))

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        size, inside = (self.mask.width, self.mask.height), np.zeros(len(pixels), bool)
        placed, blocks = self._placed(pixels), defaultdict(list)
        for index in np.flatnonzero(((placed >= 0) & (placed < size)).all(1)):
            blocks[tuple(placed[index, ::-1] // _BLOCK)].append(index)
        for _, members in sorted(blocks.items()):
            cells = placed[members].astype(int)
            low, high = cells.min(0), cells.max(0) + 1
            inside[members] = self._marked(*low.tolist(), *high.tolist())[tuple((cells - low).T[::-1])]
        return inside

    def _under(self, window: Window) -> tuple[Iterator[np.ndarray], bool]:
        """Return strips of the mask around a window, and whether the mask reaches past all of it."""
        size, rim = np.array([self.mask.width, self.mask.height]), self._placed(rim_of(window))
        bounds = envelope(rim) if np.isfinite(rim).all() else np.array([-1, -1, *size])
        if self.on_the_ground and np.abs(np.diff(rim[:, 0], append=rim[0, 0])).max() > size[0] / 2 > 0:
            # The rim jumps across a mask of the whole globe, at its seam or around a pole.
            holds_pole = 90 in np.abs(bounds_of(self.place.to_lonlat(rim_of(window))))
            bounds[[0, 2]] = -1, size[0]
            bounds[[1, 3]] = (-1, size[1]) if holds_pole else bounds[[1, 3]]
        outer = np.concatenate([np.floor(bounds[:2] + 1e-6), np.ceil(bounds[2:] - 1e-6)])
        left, top, right, bottom = held = outer.clip(0, np.tile(size, 2)).astype(int).tolist()
        rows = max(_MOST_AT_ONCE // max(right - left, 1), 1)
        starts = range(top, bottom if right > left else top, rows)
        return (
            self._marked(left, start, right, min(start + rows, bottom)) for start in starts
        ), outer.tolist() == held and bool(starts)

    def covers(self, window: Window) -> bool:
        strips, whole = self._under(window)
        return whole and all(strip.all() for strip in strips)

    def touches(self, window: Window) -> bool:
        return any(strip.any() for strip in self._under(window)[0])


class GridMask:
    def __init__(self, path: Path) -> None:
        self.path = path

    def over(self, scene: Raster, files: ExitStack) -> GridArea:
        mask = files.enter_context(closing(open_source(self.path)))
        if isinstance(mask, GdalSource) and mask.has_palette:
            # A colour table is how a mask is shown. What it marks is in its numbers.
            mask = files.enter_context(closing(GdalSource(self.path, colours=False)))
        return GridArea(mask, scene)
