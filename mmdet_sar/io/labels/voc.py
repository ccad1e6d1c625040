"""Pascal VOC XML. Coordinates are taken as written."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mmdet_sar.errors import InputError
from mmdet_sar.io.labels.files import number
from mmdet_sar.io.labels.model import Box, LabelledImage, Labels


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


def _corners(item: Element) -> list[float]:
    if item.find("bndbox") is not None:
        return [number(item.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
    # AIR-SARShip's own files list the corners as "x, y" points.
    xs, ys = zip(*(map(number, (point.text or "").split(",")) for point in item.iterfind("points/point")))
    return [min(xs), min(ys), max(xs), max(ys)]


def _boxes(root: Element, path: Path, labels: Labels) -> Iterator[Box]:
    for item in root.iter("object"):
        origin = f"{path}:{item.get('line')}"
        name = (item.findtext("name") or item.findtext("possibleresult/name") or "").strip()
        try:
            x1, y1, x2, y2 = _corners(item)
        except ValueError:
            labels.report(origin, "the object has no box; give it a bndbox with numbers in xmin, ymin, xmax and ymax")
            continue
        if name:
            difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")
            yield Box(x1, y1, x2, y2, name, origin, difficult)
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
