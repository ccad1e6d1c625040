"""Pascal VOC XML. Coordinates are taken as written."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mmdet_sar_core.boxes.outlines import rectangle
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import number
from mmdet_sar_core.labels.model import Box, LabelledImage, Labels, as_points


def _parse(path: Path) -> Element:
    """Parse with lower-case tags, and each element's line in its ``line`` attribute."""
    parser, builder = expat.ParserCreate(namespace_separator="}"), TreeBuilder()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag.rpartition("}")[2].lower(), {"line": str(parser.CurrentLineNumber)}
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition("}")[2].lower())
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(f"{path}: is not valid XML ({error}); repair it and save it as UTF-8") from error
    return builder.close()


def _listed_points(elements: Iterable[Element]) -> list[tuple[float, float]]:
    return [(number(x), number(y)) for x, y in ((point.text or "").split(",") for point in elements)]


def _turned_corners(item: Element) -> Any:
    if item.find("robndbox") is not None:
        # roLabelImg turns clockwise, in radians.
        return rectangle(*(number(item.findtext(f"robndbox/{key}")) for key in ("cx", "cy", "w", "h", "angle")))
    if item.find("rotated_bndbox") is not None:
        # SSDD's sides and angle follow no one convention, so only its corners are read.
        return [number(item.findtext(f"rotated_bndbox/{axis}{corner}")) for corner in "1234" for axis in "xy"]
    return []


def _box(item: Element, name: str, origin: str) -> Box:
    difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")
    # SSDD lists an outline, and AIR-SARShip the corners, as "x, y" points.
    polygon, corners = _listed_points([*item.iterfind("segm/*"), *item.iterfind("points/point")]), _turned_corners(item)
    if item.find("bndbox") is None:
        box = Box.around(polygon or corners, name, origin, difficult)
    else:
        x1, y1, x2, y2 = (number(item.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
        box = Box(x1, y1, x2, y2, name, origin, difficult, outline=as_points(polygon) or as_points(corners))
    return box._replace(corners=as_points(corners)) if polygon else box


def _boxes(root: Element, path: Path, labels: Labels) -> Iterator[Box]:
    for item in root.iter("object"):
        origin = f"{path}:{item.get('line')}"
        name = (item.findtext("name") or item.findtext("possibleresult/name") or "").strip()
        try:
            box = _box(item, name, origin)
        except ValueError:
            labels.report(
                origin,
                "the object has no box, or a damaged one; give it a bndbox with numbers in xmin, ymin, xmax and ymax, "
                "or a robndbox with numbers in cx, cy, w, h and angle",
            )
            continue
        if name:
            yield box
        else:
            labels.report(origin, "the object has no class; give it a name element")


def read_voc(path: Path, labels: Labels) -> LabelledImage:
    """Read one file. The path of the result is the file name that it states."""
    root = _parse(path)
    if root.tag != "annotation":
        raise InputError(f"{path}: starts with <{root.tag}>, not VOC's <annotation>; move it out of the label folder")
    try:
        width, height = (int(number(root.findtext(f"size/{side}"))) for side in ("width", "height"))
    except ValueError:
        width = height = 0
    stated = Path((root.findtext("filename") or "").strip())
    return LabelledImage(
        stated, str(path), list(_boxes(root, path, labels)), (width, height) if width and height else None
    )
