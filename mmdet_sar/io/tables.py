"""Records as CSV or JSON, and with their outlines as GeoJSON or GeoPackage."""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np
import shapely

from mmdet_sar.io.atomic import whole_file

MAP_SUFFIXES = (".geojson", ".gpkg")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def write_csv(path: str | Path, columns: Sequence[str], records: Sequence[Mapping[str, Any]]) -> None:
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([columns, *([_cell(record[name]) for name in columns] for record in records)])


def write_json(path: str | Path, content: Any) -> None:
    with whole_file(path) as draft:
        draft.write_text(json.dumps(content, allow_nan=False), "utf-8")


def _cut_at_antimeridian(shape: Any) -> Any:
    def eastwards(points: np.ndarray) -> np.ndarray:
        return np.column_stack([points[:, 0] % 360, points[:, 1]])

    whole = shapely.make_valid(shapely.transform(shape, eastwards))
    east, west = (shapely.clip_by_rect(whole, left, -91, left + 180, 91) for left in (0, 180))
    return shapely.multipolygons(shapely.get_parts([east, shapely.transform(west, lambda points: points - (360, 0))]))


def _mappable(shapes: np.ndarray) -> np.ndarray:
    """Make polygons in longitude and latitude follow RFC 7946: anticlockwise, and cut at the antimeridian."""
    shapes = shapes.copy()
    bounds = shapely.bounds(shapes).reshape(-1, 4)
    for index in np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180):
        shapes[index] = _cut_at_antimeridian(shapes[index])
    # The normal form is clockwise.
    return shapely.transform(shapely.reverse(shapely.normalize(shapes)), lambda points: points.round(8))


def write_map_layer(
    path: str | Path, columns: Mapping[str, type], records: Sequence[Mapping[str, Any]], shapes: np.ndarray
) -> None:
    """Write polygons in longitude and latitude, with a record for each."""
    shapes = _mappable(shapes)
    with whole_file(path) as draft:
        if draft.suffix.lower() == ".geojson":
            properties = (json.dumps({name: record[name] for name in columns}, allow_nan=False) for record in records)
            features = ",\n".join(
                f'{{"type": "Feature", "geometry": {geometry}, "properties": {values}}}'
                for geometry, values in zip(shapely.to_geojson(shapes), properties)
            )
            draft.write_text(f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n', "utf-8")
            return
        import pyogrio

        fields: list[np.ndarray] = [
            np.array([each[name] for each in records], object if kind is str else kind)
            for name, kind in columns.items()
        ]
        cut = bool((shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any())
        # SQLite keeps a journal beside its file, so it gets a folder of its own.
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "layer.gpkg")
            try:
                pyogrio.raw.write(
                    built,
                    shapely.to_wkb(shapes),
                    fields,
                    list(columns),
                    layer="detections",
                    driver="GPKG",
                    geometry_type="MultiPolygon" if cut else "Polygon",
                    crs="EPSG:4326",
                    promote_to_multi=cut,
                )
            except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
                raise OSError(str(error)) from error
            shutil.copyfile(built, draft)
