"""The formats with one object a line: YOLO, DOTA and NWPU VHR-10."""

from __future__ import annotations

import csv
import re
import unicodedata
from pathlib import Path
from typing import Callable, Iterator, Sequence

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import number, numbered_lines
from mmdet_sar_core.labels.model import Box, Labels
from mmdet_sar_core.labels.yolo_lines import yolo_points

NWPU_CLASSES = (
    "airplane",
    "ship",
    "storage tank",
    "baseball diamond",
    "tennis court",
    "basketball court",
    "ground track field",
    "harbor",
    "bridge",
    "vehicle",
)
_SHAPES = {
    "yolo": "class x_centre y_centre width height, the last four as shares of the image",
    "dota": "x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]",
    "nwpu": "(x1,y1),(x2,y2),class",
}


def _fields(line: str) -> list[str]:
    """Split at spaces, tabs or semicolons, which leave commas as decimal marks, or else at commas."""
    if line.lstrip('"').startswith("("):
        return re.findall(r'[^\s(),;|"]+', line)
    fields = [field.strip(',"') for field in re.split(r"[\s;|]+", line)]
    if sum(map(_is_number, fields)) < 4:
        fields = [field.strip() for field in next(csv.reader([line[:100_000]]))]
    return [field for field in fields if field]


def _is_number(text: str) -> bool:
    try:
        number(text)
    except ValueError:
        return False
    return True


def _is_title(line: str) -> bool:
    """A line that could be a damaged object is no title: skipping it would lose the object silently."""
    undated = re.sub(r"\d+[-/:]\d+([-/:]\d+)?", "", line)
    return not re.match(r"\W*\d", line) and len(re.findall(r"(?<![\w.])\d", undated)) < 3


def _rows(path: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each line's origin, text and fields, without the titles above the first object."""
    titles = []
    started = False
    for origin, line in numbered_lines(path):
        # Chinese input methods type full-width digits, brackets and commas.
        line = unicodedata.normalize("NFKC", line)
        fields = _fields(line)
        if re.match(r"(imagesource|gsd|acquisition dates?)\s*:", line, re.IGNORECASE):
            continue
        if not started and _is_title(line):
            titles.append((origin, line, fields))
            continue
        started = True
        yield origin, line, fields
    if not started:
        # Text with no object beneath it is not a title, and the file is not an empty image's.
        yield from titles[:1]


def text_format(paths: Sequence[Path]) -> str | None:
    """Tell the format from the first line that shows it; None if the files hold nothing."""
    unknown = None
    for path in paths:
        for origin, line, fields in _rows(path):
            numeric = [_is_number(field) for field in fields]
            if line.lstrip('"').startswith("("):
                return "nwpu"
            if (
                len(fields) >= 5
                and all(numeric)
                and max(abs(number(field)) for field in fields[1 : max(len(fields) - 1, 5)]) <= 2
            ):
                return "yolo"
            if len(fields) >= 9 and all(numeric[:8]):
                return "dota"
            unknown = unknown or origin
    if unknown:
        shapes = "; ".join(f"{name.upper()} is `{shape}`" for name, shape in _SHAPES.items())
        raise InputError(f"{unknown}: is in no known format. {shapes}")
    return None


def _class_name(field: str, names: Sequence[str], first: int) -> str:
    index = number(field)
    if index != int(index) or index < first:
        raise ValueError(f"the class {field} is not a whole number from {first}")
    if names and index - first >= len(names):
        raise ValueError(f"the class {field} is past the {len(names)} class names")
    return names[int(index) - first] if names else str(int(index))


def _yolo(fields: list[str], names: Sequence[str], size: tuple[int, int]) -> Box:
    points, name = yolo_points(fields[1:]) * size, _class_name(fields[0], names, 0)
    if len(points) > 2:
        return Box.around(points, name)
    (x, y), (width, height) = points.tolist()
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, name)


def _dota(fields: list[str], names: Sequence[str], size: tuple[int, int]) -> Box:
    if len(fields) < 9:
        raise ValueError(f"it has {len(fields)} values")
    words = fields[8:]
    difficult = len(words) > 1 and _is_number(words[-1]) and number(words.pop()) != 0
    if len(words) > 1 and _is_number(words[0]):
        raise ValueError("it has more than eight coordinates")
    return Box.around([number(field) for field in fields[:8]], " ".join(words), ignore=difficult)


def _nwpu(fields: list[str], names: Sequence[str], size: tuple[int, int]) -> Box:
    if len(fields) != 5:
        raise ValueError(f"it has {len(fields)} values")
    x1, y1, x2, y2 = map(number, fields[:4])
    return Box(x1, y1, x2, y2, _class_name(fields[4], names, 1))


_PARSERS: dict[str, Callable[[list[str], Sequence[str], tuple[int, int]], Box]] = {
    "yolo": _yolo,
    "dota": _dota,
    "nwpu": _nwpu,
}


def read_text_boxes(path: Path, kind: str, names: Sequence[str], size: tuple[int, int], labels: Labels) -> list[Box]:
    boxes = []
    for origin, _, fields in _rows(path):
        try:
            boxes.append(_PARSERS[kind](fields, names, size)._replace(origin=origin))
        except ValueError as error:
            labels.report(origin, f"is not a {kind.upper()} line ({error}); write `{_SHAPES[kind]}`")
    return boxes
