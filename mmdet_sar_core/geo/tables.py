"""Records as CSV or JSON, and with their outlines as map layers."""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import numpy as np
import shapely

from mmdet_sar_core.files.atomic import place_of, whole_file

_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf", ".kml": "KML"}
MAP_SUFFIXES = (".geojson", *_DRIVERS)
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


def companions(path: str | Path) -> list[Path]:
    """List the other files that belong to a layer: a shapefile's parts, and the indexes that a GIS may have added."""
    suffixes = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx") if Path(path).suffix.lower() == ".shp" else ()
    return [place_of(path).with_suffix(suffix) for suffix in suffixes]


def _write_geojson(draft: Path, columns: Iterable[str], records: Sequence[Mapping], shapes: np.ndarray) -> None:
    properties = (json.dumps({name: record[name] for name in columns}, allow_nan=False) for record in records)
    features = ",\n".join(
        f'{{"type": "Feature", "geometry": {geometry}, "properties": {values}}}'
        for geometry, values in zip(shapely.to_geojson(shapes), properties)
    )
    draft.write_text(f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n', "utf-8")


def _write_with_gdal(path: Path, columns: Mapping[str, type], records: Sequence[Mapping], shapes: np.ndarray) -> None:
    import pyogrio

    fields: list[np.ndarray] = [
        np.array([each[name] for each in records], object if kind is str else kind) for name, kind in columns.items()
    ]
    cut = bool((shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any())
    try:
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapes),
            fields,
            list(columns),
            layer="detections",
            driver=_DRIVERS[path.suffix],
            geometry_type="MultiPolygon" if cut else "Polygon",
            crs="EPSG:4326",
            promote_to_multi=cut,
            # Its index would put the features in another order.
            layer_options={"SPATIAL_INDEX": "NO"} if path.suffix == ".fgb" else {},
        )
        # Some drivers only log that the disk is full. An empty KML file has no layer to read.
        if (records or path.suffix != ".kml") and len(pyogrio.raw.read(path)[2]) != len(records):
            raise OSError("it came out short")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(str(error)) from error


def write_map_layer(
    path: str | Path, columns: Mapping[str, type], records: Sequence[Mapping[str, Any]], shapes: np.ndarray
) -> None:
    """Write polygons in longitude and latitude, with a record for each."""
    shapes, suffix = _mappable(shapes), Path(path).suffix.lower()
    with ExitStack() as files:
        draft = files.enter_context(whole_file(path))
        if suffix == ".geojson":
            _write_geojson(draft, columns, records, shapes)
            return
        # Drivers keep journals and parts beside their file, so it gets a folder of its own.
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, f"detections{suffix}")
            _write_with_gdal(built, columns, records, shapes)
            shutil.copyfile(built, draft)
            parts = [part for part in companions(path) if built.with_suffix(part.suffix).exists()]
            for part in parts:
                shutil.copyfile(built.with_suffix(part.suffix), files.enter_context(whole_file(part)))
    for stale in set(companions(path)) - set(parts):
        stale.unlink(missing_ok=True)
