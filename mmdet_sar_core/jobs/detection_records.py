"""Detections as records with positions and sizes, and the files that hold them."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Sequence

import numpy as np
import shapely

from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.geo.georeference import Georeference
from mmdet_sar_core.geo.orbit import OrbitGeoreference
from mmdet_sar_core.geo.tables import MAP_SUFFIXES, write_csv, write_json, write_map_layer
from mmdet_sar_core.jobs.measuring import target_axes
from mmdet_sar_core.rasters.raster import Raster

SUFFIXES = (*MAP_SUFFIXES, ".csv", ".json")
_BOX = ("bbox_x", "bbox_y", "bbox_w", "bbox_h")
_NUMBERS = ("score", "longitude", "latitude", "length_m", "width_m", "heading", *_BOX, "length_px", "width_px")
_CORNERS = tuple(f"corner_{axis}{number}" for number in "1234" for axis in "xy")
_COLUMNS: dict[str, type] = {"file_name": str, "label": str, **dict.fromkeys((*_NUMBERS, *_CORNERS), float)}
_OF_PRODUCTS: dict[str, type] = {"product": str, "time": str}


def _sizes(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels that are not square turn a rectangle into a parallelogram, whose width is its area over its length."""
    length = np.hypot(*axes[:, 0].T)
    return length, np.abs(np.linalg.det(axes)) / length


def _axes(raster: Raster, boxes: Boxes) -> np.ndarray:
    """Return each object's (2, 2) long and short side in pixels: as the model says, or else from its pixels."""
    if not boxes.oriented:
        return target_axes(raster, boxes.upright)
    sides = boxes.corners[:, 1:3] - boxes.corners[:, :2]
    return sides * (boxes.sizes / np.linalg.norm(sides, axis=2).clip(1e-9))[..., None]


def _on_the_ground(place: Georeference, boxes: Boxes, axes: np.ndarray) -> dict[str, np.ndarray]:
    centres = boxes.corners.mean(1)
    ground = axes @ place.metres_per_pixel(centres)
    # On oblong pixels, the side that is longer in the image may be the shorter on the ground.
    ground = np.where((np.diff(np.linalg.norm(ground, axis=2)) > 0)[..., None], ground[:, ::-1], ground)
    (length, width), (longitude, latitude) = np.round(_sizes(ground), 1), place.to_lonlat(centres).T.round(7)
    outline = place.to_lonlat(boxes.corners.reshape(-1, 2)).reshape(-1, 4, 2).round(8)
    located = {"longitude": longitude, "latitude": latitude, "length_m": length, "width_m": width, "outline": outline}
    return {**located, "heading": _heading(ground[:, 0])}


def _heading(directions: np.ndarray) -> np.ndarray:
    return (np.degrees(np.arctan2(*directions.T)).round(1) % 180).round(1)


def describe(
    raster: Raster, name: str, classes: Sequence[str], boxes: Boxes, at_sea: np.ndarray | None = None
) -> list[dict]:
    """Return a record for each box. With no georeferencing, positions are None and heading is from the top.

    The boxes that are ``at_sea`` are placed at sea level, and the others on the terrain.
    """
    if not len(boxes.scores):
        return []
    axes, place = _axes(raster, boxes), raster.georeference
    length, width = np.round(_sizes(axes), 1)
    columns = {"score": boxes.scores.round(4), "bbox": np.hstack([boxes.upright[:, :2], boxes.sides]).round(2)}
    columns["corners"] = boxes.corners.round(2)
    columns.update(dict.fromkeys(("longitude", "latitude", "length_m", "width_m", "outline"), np.full(len(axes), None)))
    columns.update(heading=_heading(axes[:, 0] * (1, -1)), length_px=length, width_px=width)
    if place.on_earth:
        columns.update(_on_the_ground(place, boxes, axes))
        if at_sea is not None and at_sea.any() and place.at_sea_level() is not place:
            for key, values in _on_the_ground(place.at_sea_level(), boxes.take(at_sea), axes[at_sea]).items():
                columns[key][at_sea] = values
    if isinstance(place, OrbitGeoreference) and place.orbit:
        columns["product"] = np.full(len(axes), raster.source.tags["PRODUCT"])
        columns["time"] = np.array([place.orbit.time_of(row) for row in boxes.centres[:, 1].tolist()])
    labels = [classes[label] if label < len(classes) else str(label) for label in boxes.labels.tolist()]
    rows = zip(*(values.tolist() for values in columns.values()))
    return [{"file_name": name, "label": label, **dict(zip(columns, row))} for label, row in zip(labels, rows)]


def upright_of(records: Sequence[dict]) -> np.ndarray:
    """Return (N, 4) x1, y1, x2, y2."""
    return np.reshape([record["bbox"] for record in records], (-1, 2, 2)).cumsum(1).reshape(-1, 4)


def turned_of(records: Sequence[dict]) -> np.ndarray:
    return np.reshape([record["corners"] for record in records], (-1, 4, 2))


def write_detections(path: Path, records: Sequence[dict]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_json(path, records)
        return
    columns = {**_COLUMNS, **(_OF_PRODUCTS if any("product" in record for record in records) else {})}
    flat = [
        {
            "product": None,
            "time": None,
            **record,
            **dict(zip((*_BOX, *_CORNERS), chain(record["bbox"], *record["corners"]))),
        }
        for record in records
    ]
    if suffix == ".csv":
        write_csv(path, list(columns), flat)
    else:
        write_map_layer(
            path, columns, flat, shapely.polygons(np.reshape([each["outline"] for each in flat], (-1, 4, 2)))
        )
