"""Reading label text, and finding the image that a label is about."""

from __future__ import annotations

import json
import math
import os
import unicodedata
from collections import defaultdict
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Iterator

from mmdet_sar.errors import InputError
from mmdet_sar.io.sources import RASTER_SUFFIXES, open_source


def read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8")
    return text


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the origin and text of each line that is not empty or a ``#`` comment."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line = line.strip().strip("\x1a")
        if line.strip(",;|\"' \t") and not line.startswith("#"):
            yield f"{path}:{number}", line


def read_names(path: Path) -> list[str]:
    """Read a file with one class or image a line."""
    return [line.strip(",;\t").strip('"') for _, line in numbered_lines(path)]


def number(text: object) -> float:
    """Parse a finite number, written with a decimal point or comma."""
    value = float(str(text).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value):
        raise ValueError(f"{text} is not finite")
    return value


def folded(name: str) -> str:
    """Return a form in which names that differ in letter case or Unicode composition are equal."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def list_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """List files at any depth, without hidden ones such as macOS's ``._`` companions."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [
            Path(parent, name) for name in names if name[0] != "." and os.path.splitext(name)[1].lower() in suffixes
        ]
    return sorted(found)


def stem_of(name: str) -> str:
    """Return the folded file name without folders or image suffix. ``ship-1.0-2`` keeps its dots."""
    base = name.replace("\\", "/").rpartition("/")[2]
    stem, suffix = os.path.splitext(base)
    return folded(stem if suffix.lower() in RASTER_SUFFIXES else base)


class ImageFolder:
    """The images under a folder, found by name whatever their suffix or letter case."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: no such image folder; check the path (configs look under $MMDET_SAR_DATA)")
        self.root = root

    @cached_property
    def paths(self) -> list[Path]:
        return list_files(self.root, RASTER_SUFFIXES)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.paths:
            index[stem_of(path.name)].append(path)
        return index

    def find(self, name: str) -> Path | None:
        """Find a relative path or a bare name. Raises if it could mean several images."""
        relative = name.replace("\\", "/")
        if os.path.isfile(self.root / relative):
            return self.root / relative
        matches = self._by_stem.get(stem_of(relative), [])
        wanted = Path(folded(relative))
        for narrowed in (
            lambda path: folded(str(path.parent.relative_to(self.root))) == str(wanted.parent),
            lambda path: folded(path.name) == wanted.name,
        ):
            if len(matches) > 1:
                matches = [path for path in matches if narrowed(path)] or matches
        if len(matches) > 1:
            raise InputError(f"{name}: could mean {matches[0]} or {matches[1]}; keep one, or name a narrower folder")
        return matches[0] if matches else None


def read_json(path: Path) -> dict:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: is not valid JSON ({error.msg}); repair or export it again"
        ) from error
    except RecursionError as error:
        raise InputError(f"{path}: is nested too deeply to be a label file; export it again") from error
    if not isinstance(content, dict):
        raise InputError(
            f"{path}: holds a JSON {type(content).__name__}, not COCO or GeoJSON labels; name a label file"
        )
    return content


def lower_keys(entry: object) -> dict:
    return {key.strip().lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}


def image_size(path: Path) -> tuple[int, int]:
    """Return width and height from the header."""
    with closing(open_source(path)) as source:
        return source.width, source.height
