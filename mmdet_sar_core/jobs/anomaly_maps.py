"""The picture and the flagged regions of a heat map."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from rasterio.windows import Window

from mmdet_sar_core.geo.tables import write_json, write_map_layer
from mmdet_sar_core.pictures.drawing import heat_overlay, save_picture, to_picture
from mmdet_sar_core.pictures.overviews import overview
from mmdet_sar_core.rasters.raster import Raster

_PICTURE_SIDE = 1600


def marked_polygons(marked: np.ndarray, left: int, top: int) -> np.ndarray:
    """Outline the true pixels of an (H, W) block, in the pixels of the raster that it was cut from."""
    if not marked.any():
        return np.array([], object)
    outlines = rasterio.features.shapes(marked.view(np.uint8), marked, transform=Affine.translation(left, top))
    return np.array([shapely.geometry.shape(outline) for outline, _ in outlines], object)


def drawn_paths(folder: str | Path, stem: str) -> list[Path]:
    return [Path(folder, stem + ending) for ending in ("_overlay.png", "_regions.geojson")]


class MapWriter:
    """Turns strips of heat into the :func:`drawn_paths`: a picture and regions.

    ``expected`` tells how many regions of a score so many normal pixels would have, if that is known.
    """

    def __init__(
        self, raster: Raster, paths: Sequence[Path], threshold: float, expected: Callable[[float, float], float] | None
    ) -> None:
        self.raster, self.paths, self.threshold, self.expected = raster, paths, threshold, expected
        self.scaled, self.factor = overview(raster, _PICTURE_SIDE)
        self.shrunk = np.full(self.scaled.shape[:2], np.nan, np.float32)
        self.pieces: list[Any] = []
        self.peaks: list[float] = []

    def add(self, window: Window, heat: np.ndarray) -> None:
        # By maximum, so that a small object still shows.
        narrow = np.fmax.reduceat(heat, np.arange(0, window.width, self.factor), 1)
        np.fmax.at(self.shrunk, (window.row_off + np.arange(window.height)) // self.factor, narrow)
        flagged = heat > self.threshold
        if flagged.any():
            from scipy import ndimage  # Slow to import.

            parts = ndimage.label(flagged)[0]
            for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
                own = parts[rows, columns] == number
                self.pieces.append(marked_polygons(own, columns.start, window.row_off + rows.start)[0])
                self.peaks.append(float(heat[rows, columns][own].max()))

    def finish(self) -> None:
        shrunk = np.nan_to_num(self.shrunk, nan=float(np.nanmin(self.shrunk)))
        save_picture(heat_overlay(to_picture(self.scaled), shrunk, self.threshold), self.paths[0])
        pieces = np.array(self.pieces, object)
        regions = shapely.get_parts(shapely.union_all(pieces)) if len(pieces) else pieces
        peaks = np.full(len(regions), -np.inf)
        piece, region = shapely.STRtree(regions).query(shapely.point_on_surface(pieces), "intersects")
        np.maximum.at(peaks, region, np.array(self.peaks)[piece])
        records = [{"score": round(peak, 4), "pixels": int(each.area)} for peak, each in zip(peaks.tolist(), regions)]
        columns = {"score": float, "pixels": int}
        if self.expected:
            columns["false_per_megapixel"] = float
            for record in records:
                record["false_per_megapixel"] = float(f"{self.expected(record['score'], 1e6):.2g}")
        place = self.raster.georeference
        if place.on_earth:
            write_map_layer(self.paths[1], columns, records, shapely.transform(regions, place.to_lonlat))
            return
        features = [
            {"type": "Feature", "geometry": shapely.geometry.mapping(each), "properties": record}
            for each, record in zip(regions, records)
        ]
        write_json(self.paths[1], {"type": "FeatureCollection", "coordinate_unit": "pixel", "features": features})
