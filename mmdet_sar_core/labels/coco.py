"""COCO JSON, read and written."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np

from mmdet_sar_core.boxes.outlines import convex, rectangle
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import whole_file
from mmdet_sar_core.files.text import lower_keys, number
from mmdet_sar_core.labels.model import Box, LabelledImage, Labels, Points, as_points
from mmdet_sar_core.rasters.opening import image_size


def _key(identifier: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier).strip()


def _entries(content: dict, section: str, path: Path, labels: Labels) -> Iterator[tuple[str, str, dict]]:
    entries = content.get(section) or []
    if not isinstance(entries, list):
        raise InputError(f"{path}: its {section} are not a list; export it as COCO again")
    seen: dict[str, int] = {}
    for position, entry in enumerate(map(lower_keys, entries)):
        origin, key = f"{path}, {section}[{position}]", _key(entry.get("id"))
        if entry.get("id") is None:
            # Nothing refers to an annotation, so it can do without.
            if section != "annotations":
                labels.report(origin, "has no id; give it one")
                continue
        elif seen.setdefault(key, position) != position:
            labels.report(origin, f"has the duplicate id {key}, as {section}[{seen[key]}] does; give each its own")
            continue
        yield origin, key, entry


def _is_set(flag: object) -> bool:
    return _key(flag).lower() in ("1", "true")


def _outline_of_mask(encoded: dict) -> np.ndarray:
    """Return the convex outline of a run-length mask's pixels."""
    from faster_coco_eval.core import mask as coco_mask

    height, width = map(int, encoded["size"])
    runs = coco_mask.frPyObjects(encoded, height, width) if isinstance(encoded["counts"], list) else encoded
    pixels = cv2.findNonZero(np.ascontiguousarray(coco_mask.decode(runs)))
    if pixels is None:
        return np.zeros((0, 2))
    return convex((convex(pixels.reshape(-1, 2))[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]).reshape(-1, 2))


def _outline(segmentation: Any) -> Points:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return as_points(_outline_of_mask(segmentation))
    nested = segmentation if isinstance(segmentation[0], list) else [segmentation]
    points = np.reshape([number(value) for part in nested for value in np.ravel(part)], (-1, 2))
    return as_points(convex(points) if len(nested) > 1 and len(points) else points)


def _box(entry: dict, name: str, origin: str) -> Box:
    if not isinstance(entry.get("bbox"), list):
        raise ValueError("no bbox")
    x, y, width, height = map(number, entry["bbox"])
    ignore = _is_set(entry.get("iscrowd")) or _is_set(entry.get("ignore"))
    # CVAT gives the box as it was before the turn, which is clockwise about its centre.
    degrees = number(lower_keys(entry.get("attributes")).get("rotation") or 0)
    if degrees % 360 and min(width, height) > 0:
        turned = rectangle(x + width / 2, y + height / 2, width, height, np.radians(degrees))
        box = Box.around(turned.round(6), name, origin, ignore)
    else:
        # A crowd's mask has no one direction.
        crowd_mask = ignore and isinstance(entry.get("segmentation"), dict)
        outline = None if crowd_mask else _outline(entry.get("segmentation"))
        corners = as_points(np.reshape(entry["corners"], (4, 2))) if entry.get("corners") else None
        box = Box(x, y, x + width, y + height, name, origin, ignore, outline=outline or corners, corners=corners)
    area = None if entry.get("area") in (None, "") else number(entry["area"])
    return box._replace(area=area, scored=ignore and not _is_set(entry.get("iscrowd")))


def read_coco(content: dict, path: Path) -> Labels:
    """The paths of the result are the file names that the labels state."""
    labels = Labels()
    names = {}
    for origin, key, entry in _entries(content, "categories", path, labels):
        names[key] = "" if entry.get("name") is None else str(entry["name"]).strip()
        if not names[key]:
            labels.report(origin, "has no name; give it one")
    labels.classes = list(names.values())
    images = {}
    for origin, key, entry in _entries(content, "images", path, labels):
        try:
            width, height = (int(number(entry.get(side) or 0)) for side in ("width", "height"))
            images[key] = LabelledImage(
                Path(entry["file_name"].strip()),
                origin,
                size=(width, height) if width and height else None,
                id=entry["id"] if isinstance(entry["id"], int) else None,
                in_stored_pixels=_is_set(entry.get("in_stored_pixels")),
            )
        except (KeyError, AttributeError, ValueError):
            labels.report(origin, "needs a file_name, and numbers for its width and height; correct it")
    for origin, _, entry in _entries(content, "annotations", path, labels):
        image, category = _key(entry.get("image_id")), _key(entry.get("category_id"))
        if image not in images:
            labels.report(origin, f"its image_id {image} is not among the images; correct or remove it")
        elif category not in names:
            labels.report(origin, f"its category_id {category} is not among the categories; correct or remove it")
        else:
            try:
                images[image].boxes.append(_box(entry, names[category], origin))
            except (ValueError, TypeError, KeyError, RuntimeError):
                labels.report(
                    origin,
                    "needs a bbox of four numbers (x, y, width, height), and numbers in any area, rotation or "
                    "segmentation; correct it",
                )
    labels.images = list(images.values())
    return labels


def _seal(content: dict) -> str:
    listed = [content.get(section) for section in ("images", "annotations", "categories")]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()


def is_sealed(content: dict) -> bool:
    """Whether we wrote these labels as ``sealed``, and nobody has changed them since."""
    return lower_keys(content.get("info")).get("mmdet_sar_seal") == _seal(content)


def write_coco(labels: Labels, images_root: Path, path: Path, sealed: bool = False) -> None:
    """Number everything from 1: pycocotools scores a match to id 0 as a miss."""
    category = {name: index for index, name in enumerate(labels.classes, 1)}
    images: list[dict] = []
    annotations: list[dict] = []
    for image_id, image in enumerate(labels.images, 1):
        width, height = image.size or image_size(image.path)
        name = Path(os.path.relpath(image.path, images_root)).as_posix()
        images.append({"id": image_id, "file_name": name, "width": width, "height": height, "in_stored_pixels": True})
        for box in image.boxes:
            bbox = [round(value, 4) for value in (box.x1, box.y1, box.x2 - box.x1, box.y2 - box.y1)]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category[box.name],
                    "bbox": bbox,
                    "area": round(bbox[2] * bbox[3], 4) if box.area is None else box.area,
                    "iscrowd": int(box.ignore and not box.scored),
                    **({"ignore": 1} if box.scored else {}),
                    **({"segmentation": [np.round(box.outline, 4).ravel().tolist()]} if box.outline else {}),
                    **({"corners": np.round(box.corners, 4).tolist()} if box.corners else {}),
                }
            )
    categories = [{"id": index, "name": name} for name, index in category.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    with whole_file(path) as draft:
        draft.write_text(json.dumps({"info": {"mmdet_sar_seal": _seal(content)} if sealed else {}, **content}))
