"""Masks of polygons, in any vector format and CRS."""

from __future__ import annotations

import json
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence
from zipfile import BadZipFile, ZipFile

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import lower_keys, read_text
from mmdet_sar_core.geo.georeference import LONLAT, reproject
from mmdet_sar_core.masks.areas import bounds_of, rim_of
from mmdet_sar_core.rasters.raster import Raster

_LAYER_SUFFIXES = (".geojson", ".geojsonl", ".gpkg", ".shp", ".fgb", ".kml")
VECTOR_SUFFIXES = (*_LAYER_SUFFIXES, ".json", ".kmz", ".zip")
_TURNS = (-360, 0, 360)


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


def _check_features(path: Path, text: str) -> None:
    """GDAL passes over a GeoJSON feature that it cannot read, which would leave its area unmasked."""
    try:
        is_sequence = path.suffix.lower() == ".geojsonl"
        content = (
            [json.loads(line.strip("\x1e")) for line in text.splitlines() if line.strip("\x1e \t")]
            if is_sequence
            else json.loads(text)
        )
    except ValueError as error:
        raise InputError(f"{path}: is not valid JSON ({error}); export it again") from error
    lone = [content] if lower_keys(content).get("type") == "Feature" else []
    for number, feature in enumerate(content if is_sequence else lower_keys(content).get("features") or lone):
        geometry = lower_keys(feature).get("geometry")
        try:
            if str(lower_keys(feature).get("type")).lower() != "feature":
                raise ValueError('its type is not "Feature"')
            if "geometry" not in lower_keys(feature):
                raise ValueError("it has no geometry")
            if (
                geometry is not None
                and not np.isfinite(shapely.get_coordinates(shapely.geometry.shape(lower_keys(geometry)))).all()
            ):
                raise ValueError("a coordinate is no number")
        except (ValueError, TypeError, KeyError, IndexError, AttributeError, shapely.errors.ShapelyError) as error:
            raise InputError(f"{path}: its feature {number} cannot be read ({error}); correct or remove it") from error


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        yield pyogrio
    except (BadZipFile, DataLayerError, DataSourceError, shapely.errors.GEOSException) as error:
        raise InputError(f"{path}: is not a vector file that can be read ({error}); export it again") from error


class _Layer:
    """The polygons near a scene, in their own CRS."""

    def __init__(self, scene: Raster, crs: CRS, read: Callable[[tuple], np.ndarray]) -> None:
        self.place, self.crs, polygons = scene.georeference, crs, [np.array([], object)]
        margin = round(0.02 * max(scene.width, scene.height)) + 1
        for box in self._shapes(Window(-margin, -margin, scene.width + 2 * margin, scene.height + 2 * margin)):
            polygons.append(_polygons_of(shapely.intersection(read(box.bounds), shapely.box(*box.bounds))))
        self.polygons = np.concatenate(polygons)
        shapely.prepare(self.polygons)
        self.tree = shapely.STRtree(self.polygons)

    def _placed(self, pixels: np.ndarray) -> np.ndarray:
        return reproject(self.place.to_lonlat(pixels), LONLAT, self.crs)

    def _shapes(self, window: Window) -> list[Any]:
        """Return what holds the window in this CRS: once for each turn of the globe, if that is in degrees."""
        rim = self._placed(rim_of(window))
        if not np.isfinite(rim).all():
            return []
        if not self.crs.is_geographic:
            return [shapely.convex_hull(shapely.multipoints(rim))]
        west, south, east, north = bounds_of(rim)
        if east - west > 90:
            return [shapely.box(west + turn, south, east + turn, north) for turn in _TURNS]
        rim[:, 0] = np.unwrap(rim[:, 0], period=360)
        return [shapely.convex_hull(shapely.multipoints(rim + (turn, 0))) for turn in _TURNS]

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        inside, points = np.zeros(len(pixels), bool), self._placed(pixels)
        for turn in _TURNS if self.crs.is_geographic else (0,):
            inside[shapely.STRtree(shapely.points(points + (turn, 0))).query(self.polygons, "intersects")[1]] = True
        return inside

    def covers(self, window: Window) -> bool:
        for shape in self._shapes(window):
            near = self.polygons[self.tree.query(shape)]
            if shapely.covers(near, shape).any():
                return True
            if (
                1 < len(near) < 16
                and shapely.union_all(shapely.intersection(near, shape)).area > (1 - 1e-9) * shape.area
            ):
                return True
        return False

    def touches(self, window: Window) -> bool:
        return any(len(self.tree.query(shape, "intersects")) for shape in self._shapes(window))


class VectorArea:
    def __init__(self, layers: Sequence[_Layer]) -> None:
        self._layers = layers

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        return np.any([layer.contains(pixels) for layer in self._layers], 0)

    def covers(self, window: Window) -> bool:
        return any(layer.covers(window) for layer in self._layers)

    def touches(self, window: Window) -> bool:
        return any(layer.touches(window) for layer in self._layers)


class VectorMask:
    """A file of polygons, checked once, of which each scene reads the part around it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.suffix.lower() in (".geojson", ".geojsonl", ".json"):
            _check_features(path, read_text(path))
        with _reading(path) as pyogrio:
            self._layers = [
                (dataset, name, _crs_of(pyogrio.read_info(dataset, layer=name, force_total_bounds=True), path))
                for dataset in _datasets(path)
                for name, kind in pyogrio.list_layers(dataset)
                if kind and "Point" not in kind and "Line" not in kind
            ]
        if not self._layers:
            raise InputError(f"{path}: holds no polygon; name a file of areas, not of points or lines")

    def _read(self, dataset: str, layer: str, bounds: tuple) -> np.ndarray:
        with _reading(self.path) as pyogrio:
            stored = pyogrio.raw.read(dataset, layer=layer, columns=[], bbox=bounds, force_2d=True)[2]
            return _polygons_of(shapely.from_wkb(stored))

    def over(self, scene: Raster, files: ExitStack) -> VectorArea:
        if not scene.georeference.on_earth:
            raise InputError(
                f"{scene.name}: has no georeferencing to place {self.path} by; use a raster mask of its size"
            )
        return VectorArea(
            [_Layer(scene, crs, partial(self._read, dataset, name)) for dataset, name, crs in self._layers]
        )
