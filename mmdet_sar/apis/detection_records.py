"""Detections as records with positions and sizes, and the files that hold them."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np
import shapely

from mmdet_sar.engine.targets import target_axes
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.tables import MAP_SUFFIXES, write_csv, write_json, write_map_layer
from mmdet_sar.tiling.merging import Boxes

SUFFIXES = (*MAP_SUFFIXES, ".csv", ".json")
_BOX = ("bbox_x", "bbox_y", "bbox_w", "bbox_h")
_NUMBERS = ("score", "longitude", "latitude", "length_m", "width_m", "heading", *_BOX, "length_px", "width_px")
_COLUMNS: dict[str, type] = {"file_name": str, "label": str, **dict.fromkeys(_NUMBERS, float)}


def _sizes(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels that are not square turn a rectangle into a parallelogram, whose width is its area over its length."""
    length = np.hypot(*axes[:, 0].T)
    return length, np.abs(np.linalg.det(axes)) / length


def describe(raster: Raster, name: str, classes: Sequence[str], boxes: Boxes) -> list[dict]:
    """Return a record for each box. With no georeferencing, positions are None and heading is from the top."""
    if not len(boxes.scores):
        return []
    axes, place = target_axes(raster, boxes.corners), raster.georeference
    length, width = _sizes(axes)
    columns = {"score": boxes.scores.round(4), "bbox": np.hstack([boxes.corners[:, :2], boxes.sides]).round(2)}
    columns.update(dict.fromkeys(("longitude", "latitude", "length_m", "width_m", "outline"), np.full(len(axes), None)))
    direction = axes[:, 0] * (1, -1)
    if place.on_earth:
        ground = axes @ place.metres_per_pixel(boxes.centres)
        direction = ground[:, 0]
        columns["length_m"], columns["width_m"] = np.round(_sizes(ground), 1)
        columns["longitude"], columns["latitude"] = place.to_lonlat(boxes.centres).T.round(7)
        ring = boxes.corners[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 2)
        columns["outline"] = place.to_lonlat(ring).reshape(-1, 4, 2).round(8)
    columns.update(
        heading=np.degrees(np.arctan2(*direction.T)).round(1) % 180, length_px=length.round(1), width_px=width.round(1)
    )
    columns["heading"] = columns["heading"].round(1)
    labels = [classes[label] if label < len(classes) else str(label) for label in boxes.labels.tolist()]
    rows = zip(*(values.tolist() for values in columns.values()))
    return [{"file_name": name, "label": label, **dict(zip(columns, row))} for label, row in zip(labels, rows)]


def corners_of(records: Sequence[dict]) -> np.ndarray:
    return np.reshape([record["bbox"] for record in records], (-1, 2, 2)).cumsum(1).reshape(-1, 4)


def write_detections(path: Path, records: Sequence[dict]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_json(path, records)
        return
    flat = [{**record, **dict(zip(_BOX, record["bbox"]))} for record in records]
    if suffix == ".csv":
        write_csv(path, list(_COLUMNS), flat)
    else:
        write_map_layer(
            path, _COLUMNS, flat, shapely.polygons(np.reshape([each["outline"] for each in flat], (-1, 4, 2)))
        )
