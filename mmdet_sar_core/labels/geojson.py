"""GeoJSON polygons, as outlines in a georeferenced image."""

from __future__ import annotations

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
from rasterio.crs import CRS
from rasterio.errors import CRSError

from mmdet_sar_core.boxes.outlines import area, convex, cut_to
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import lower_keys, number
from mmdet_sar_core.labels.model import Box, LabelledImage, Labels
from mmdet_sar_core.rasters.opening import open_source

CLASS_PROPERTIES = ("class", "class_name", "classname", "label", "category", "name")
UNNAMED = "object"


class _Outline(NamedTuple):
    points: np.ndarray
    name: str
    origin: str
    parts: int


def _crs(content: dict, path: Path) -> CRS:
    """RFC 7946 says longitude and latitude; QGIS and GDAL name another system in ``crs``."""
    name = str(lower_keys(lower_keys(content.get("crs")).get("properties")).get("name", "CRS84"))
    code = re.search(r"EPSG\D+(?:\d+(?:\.\d+)*[:/])?(\d+)$", name, re.IGNORECASE)
    try:
        return CRS.from_epsg(4326 if name.upper().endswith("CRS84") else int(code[1]) if code else 0)
    except CRSError as error:
        raise InputError(f"{path}: its crs {name} is not a known EPSG code; export it in EPSG:4326") from error


def _outline(feature: dict, crs: CRS, origin: str) -> _Outline:
    geometry, properties = lower_keys(feature.get("geometry")), lower_keys(feature.get("properties"))
    kind = str(geometry.get("type")).lower()
    if kind not in ("polygon", "multipolygon"):
        raise InputError(f"{origin}: its geometry is {geometry.get('type')}, which has no extent; draw a polygon")
    try:
        polygons = [geometry["coordinates"]] if kind == "polygon" else geometry["coordinates"]
        points = np.array([(number(x), number(y)) for polygon in polygons for x, y, *_ in polygon[0]])
        beyond = (np.abs(points) > (360, 90)).any()
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{origin}: its coordinates are not rings of x, y pairs; export it again") from error
    if crs.is_geographic and beyond:
        raise InputError(f"{origin}: its coordinates are not longitude, latitude; export it in EPSG:4326 or with a crs")
    name = next((properties[key] for key in CLASS_PROPERTIES if properties.get(key) not in (None, "")), UNNAMED)
    return _Outline(points, str(name).strip(), origin, len(polygons))


def read_geojson(content: dict, path: Path, scenes: Sequence[Path], labels: Labels) -> list[LabelledImage]:
    """Give each scene the polygons that it shows, cut at its edges."""
    features = [content] if "geometry" in content else content.get("features")
    if not isinstance(features, list):
        raise InputError(f"{path}: has neither COCO's images nor GeoJSON's features; name a label file")
    crs = _crs(content, path)
    outlines = []
    for position, feature in enumerate(features):
        with labels.collecting():
            outlines.append(_outline(lower_keys(feature), crs, f"{path}, features[{position}]"))

    images = []
    placed = np.zeros(len(outlines), bool)
    points = np.concatenate([outline.points for outline in outlines] or [np.zeros((0, 2))])
    starts = np.cumsum([0, *(len(outline.points) for outline in outlines)])[:-1]
    for scene in scenes:
        with closing(open_source(scene)) as source:
            images.append(LabelledImage(scene, str(path), size=(source.width, source.height)))
            if not source.georeference.on_earth:
                raise InputError(f"{scene}: has no georeferencing to place the polygons of {path}; use a GeoTIFF")
            if not outlines:
                continue
            pixels = source.georeference.to_pixels(points, crs, source.width / 2)
        low = np.minimum.reduceat(pixels, starts).clip(0, images[-1].size)
        high = np.maximum.reduceat(pixels, starts).clip(0, images[-1].size)
        for index in np.flatnonzero((high > low).all(1)):
            outline = outlines[index]
            ring = pixels[starts[index] :][: len(outline.points)]
            ring = ring[:-1] if (ring[0] == ring[-1]).all() else ring
            seen = cut_to(convex(ring) if outline.parts > 1 else ring, source.width, source.height)
            if area(seen):
                images[-1].boxes.append(Box.around(seen, outline.name, outline.origin))
                placed[index] = True
    for index in np.flatnonzero(~placed):
        labels.report(outlines[index].origin, "is empty or outside every image; check its crs and that x comes first")
    return images
