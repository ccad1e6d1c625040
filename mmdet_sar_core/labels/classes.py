"""Class names: where numbered formats keep them, and matching them to a model's."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

import yaml

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import folded, read_names, read_text
from mmdet_sar_core.labels.geojson import UNNAMED
from mmdet_sar_core.labels.model import Labels

_NAME_FILES = ("classes.txt", "labels.txt", "names.txt", "data.yaml", "data.yml", "dataset.yaml")


def is_class_file(path: Path) -> bool:
    return path.name.lower() in _NAME_FILES or path.suffix.lower() == ".names"


def read_class_file(path: Path) -> list[str]:
    """Read one name a line, or the ``names`` of a YOLO data set's YAML, or else its ``nc`` numbers."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        names = read_names(path)
    else:
        try:
            content = yaml.load(read_text(path), yaml.BaseLoader)
            listed = content["names"] if "names" in content else list(range(min(int(content["nc"]), 100_000)))
            names = listed if isinstance(listed, list) else [listed[str(index)] for index in range(len(listed))]
        except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: has no `names` list, or one that does not count from 0; add it") from error
    if not names or len({folded(str(name)) for name in names}) < len(names):
        raise InputError(f"{path}: must name each class once, one a line; it has {names}")
    return [str(name) for name in names]


def nearby_class_names(folder: Path) -> list[str]:
    """Look where YOLO's tools keep the names: with the labels, or up to two folders above."""
    for parent in [folder, *list(folder.resolve().parents)[:2]]:
        found = {path: read_class_file(path) for path in sorted(parent.iterdir()) if is_class_file(path)}
        if len(set(map(tuple, found.values()))) > 1:
            raise InputError(f"{parent}: {[path.name for path in found]} name different classes; pass one as --classes")
        if found:
            return next(iter(found.values()))
    return []


def unify_classes(labels: Labels) -> None:
    """List every class once, and give names that differ only in letter case one spelling."""
    used = sorted({box.name for image in labels.images for box in image.boxes})
    spelling: dict[str, str] = {}
    for name in [*labels.classes, *used]:
        spelling.setdefault(folded(name), name)
    _rename(labels, {name: spelling[folded(name)] for name in used}, list(spelling.values()))


def _rename(labels: Labels, names: Mapping[str, str | None], classes: Sequence[str]) -> None:
    labels.classes = list(classes)
    if any(old != new for old, new in names.items()):
        for image in labels.images:
            image.boxes = [box._replace(name=name) for box in image.boxes if (name := names[box.name]) is not None]


def match_classes(
    labels: Labels, classes: Sequence[str], source: object, class_map: Mapping[str, str | None] | None = None
) -> str | None:
    """Rename the boxes to ``classes``. Raise for a box of another class; return a note on a class with no box."""
    used = sorted({box.name for image in labels.images for box in image.boxes})
    mapped = {folded(old): new for old, new in (class_map or {}).items()}
    if len(classes) == 1 and used in (["0"], [UNNAMED]):
        mapped.setdefault(used[0], classes[0])
    wanted = {folded(name): name for name in classes}
    targets = {
        name: mapped.get(folded(name), name if folded(name) in wanted else mapped.get("*", name)) for name in used
    }
    both = f"The labels have {used}; the classes asked for are {list(classes)}"
    unknown = [name for name, target in targets.items() if target is not None and folded(target) not in wanted]
    if unknown:
        fix = "name the numbers with --classes (label_names=...)" if unknown[0].isdigit() else "add them"
        raise InputError(f"{source}: {unknown} would be lost. {both}; {fix}, or rename or drop them in a class_map")
    names = {name: None if target is None else wanted[folded(target)] for name, target in targets.items()}
    _rename(labels, names, classes)
    lacking = [name for name in classes if name not in names.values()]
    return f"{source}: has no box of {lacking}. {both}" if lacking else None
