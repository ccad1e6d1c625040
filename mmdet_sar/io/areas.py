"""Land masks and areas of interest, vector or raster, as polygons in a scene's pixels."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Iterator
from zipfile import BadZipFile, ZipFile

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from mmdet_sar.errors import InputError
from mmdet_sar.io.georeference import LONLAT, reproject
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.sources import open_source

_LAYER_SUFFIXES = (".geojson", ".geojsonl", ".gpkg", ".shp", ".fgb", ".kml")
_VECTOR_SUFFIXES = (*_LAYER_SUFFIXES, ".json", ".kmz", ".zip")
_POINTS_A_SIDE = 64


def _surroundings(scene: Raster, crs: CRS) -> list[tuple[float, float, float, float]]:
    """Return bounds in ``crs`` that hold the scene with a margin; several where longitudes wrap."""
    rim = shapely.box(0, 0, scene.width, scene.height).buffer(
        0.02 * max(scene.width, scene.height) + 1, join_style="mitre"
    )
    ring = shapely.get_coordinates(rim.segmentize(rim.length / 4 / _POINTS_A_SIDE))
    points = reproject(scene.georeference.to_lonlat(ring), LONLAT, crs)
    if not np.isfinite(points).all():
        return []
    if crs.is_geographic:
        points[:, 0] = np.unwrap(points[:, 0], period=360)
    (left, bottom), (right, top) = points.min(0), points.max(0)
    return [(left + turn, bottom, right + turn, top) for turn in ((-360, 0, 360) if crs.is_geographic else (0,))]


def _polygons_of(shapes: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapes)))
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def _datasets(path: Path) -> list[str]:
    """GDAL looks only at the top of a zip file, and coastlines are often published in a folder within one."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with ZipFile(path) as archive:
        members = [Path(name) for name in archive.namelist()]
    # macOS adds a hidden twin of each file.
    wanted = [each for each in members if each.suffix.lower() in _LAYER_SUFFIXES and not each.name.startswith(".")]
    return [f"/vsizip/{path.absolute().as_posix()}/{each.as_posix()}" for each in wanted]


def _crs_of(info: dict, path: Path) -> CRS:
    if not info["crs"]:
        raise InputError(f"{path}: has no CRS; save it with one (a shapefile needs its .prj)")
    crs, bounds = CRS.from_user_input(info["crs"]), info["total_bounds"] or (0, 0, 0, 0)
    if crs.is_geographic and (np.abs(bounds) > (361, 91, 361, 91)).any():
        raise InputError(
            f"{path}: counts as longitude and latitude, but reaches from {bounds[:2]} to {bounds[2:]}; "
            "save it with its true CRS, or in WGS 84 with longitude first"
        )
    return crs


def _vector_polygons(path: Path, scene: Raster) -> Iterator[np.ndarray]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        layers = [
            (dataset, name)
            for dataset in _datasets(path)
            for name, kind in pyogrio.list_layers(dataset)
            if kind and "Point" not in kind and "Line" not in kind
        ]
        if not layers:
            raise InputError(f"{path}: holds no polygon; name a file of areas, not of points or lines")
        for dataset, layer in layers:
            crs = _crs_of(pyogrio.read_info(dataset, layer=layer, force_total_bounds=True), path)
            for bounds in _surroundings(scene, crs):
                stored = pyogrio.raw.read(dataset, layer=layer, columns=[], bbox=bounds, force_2d=True)[2]
                near = _polygons_of(shapely.intersection(_polygons_of(shapely.from_wkb(stored)), shapely.box(*bounds)))
                # A straight edge in one CRS is curved in another.
                near = shapely.segmentize(near, (bounds[2] - bounds[0]) / _POINTS_A_SIDE)
                yield shapely.transform(near, lambda points: scene.georeference.to_pixels(points, crs))  # noqa: B023
    except (BadZipFile, DataLayerError, DataSourceError, shapely.errors.GEOSException) as error:
        raise InputError(f"{path}: is not a vector file that can be read ({error}); export it again") from error


def _raster_polygons(path: Path, scene: Raster) -> Iterator[np.ndarray]:
    with closing(open_source(path)) as mask:
        place, whole = mask.georeference, np.array([mask.width, mask.height])
        on_the_ground = place.on_earth and scene.georeference.on_earth
        if on_the_ground:
            boxes = [
                shapely.box(*bounds).segmentize((bounds[2] - bounds[0]) / 8)
                for bounds in _surroundings(scene, place.crs)
            ]
            views = [place.to_pixels(shapely.get_coordinates(box), place.crs, wrap=False) for box in boxes]
        elif (mask.width, mask.height) == (scene.width, scene.height):
            views = [np.array([(0, 0), whole])]
        else:
            raise InputError(
                f"{path}: is {mask.width}×{mask.height} and {scene.name} is {scene.width}×{scene.height}, and one "
                "has no georeferencing; use a mask of the scene's size"
            )
        for view in views:
            (left, top), (right, bottom) = np.clip([view.min(0), view.max(0) + 1], 0, whole).astype(int).tolist()
            rows = max(2**24 // max(right - left, 1), 1)
            for start in range(top, bottom if right > left else top, rows):
                values = mask.read([1], Window(left, start, right - left, min(rows, bottom - start)))[0]
                found = marked_polygons(np.nan_to_num(values.filled(0)) != 0, left, start)
                if on_the_ground:
                    found = shapely.transform(
                        shapely.segmentize(found, (right - left) / _POINTS_A_SIDE),
                        lambda points: scene.georeference.to_pixels(place.to_lonlat(points), LONLAT),
                    )
                yield found


def marked_polygons(marked: np.ndarray, left: int, top: int) -> np.ndarray:
    """Outline the true pixels of an (H, W) block, in the pixels of the raster that it was cut from."""
    if not marked.any():
        return np.array([], object)
    outlines = rasterio.features.shapes(marked.view(np.uint8), marked, transform=Affine.translation(left, top))
    return np.array([shapely.geometry.shape(outline) for outline, _ in outlines], object)


class Area:
    """The polygons of a vector file, or the non-zero pixels of a raster, over ``scene``."""

    def __init__(self, path: str | Path, scene: Raster) -> None:
        path = Path(path)
        is_vector = path.suffix.lower() in _VECTOR_SUFFIXES
        if is_vector and not scene.georeference.on_earth:
            raise InputError(f"{scene.name}: has no georeferencing to place {path} by; use a raster mask of its size")
        parts = (_vector_polygons if is_vector else _raster_polygons)(path, scene)
        self.polygons = _polygons_of(np.concatenate([np.array([], object), *parts]))
        self._tree = shapely.STRtree(self.polygons)

    def share_of(self, window: Window) -> float:
        tile = shapely.box(
            window.col_off, window.row_off, window.col_off + window.width, window.row_off + window.height
        )
        parts = shapely.clip_by_rect(self.polygons[self._tree.query(tile)], *tile.bounds)
        return float(shapely.union_all(shapely.make_valid(parts)).area / tile.area)

    def contains(self, points: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(points), bool)
        inside[shapely.STRtree(shapely.points(points)).query(self.polygons, "intersects")[1]] = True
        return inside
