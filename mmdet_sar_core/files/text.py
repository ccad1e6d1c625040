"""Text files as people save them."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from pathlib import Path
from typing import Iterator

from mmdet_sar_core.errors import InputError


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


def read_image_names(path: Path) -> list[str]:
    """Read a list of images. VOC's lists for one class flag every image with 1, 0 or -1."""
    names = read_names(path)
    flagged = [re.fullmatch(r"(\S+)[\s,;]+(1|0|-1)", name) for name in names]
    return [match[1] for match in flagged if match] if all(flagged) else names


def number(text: object) -> float:
    """Parse a finite number, written with a decimal point or comma."""
    value = float(str(text).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value):
        raise ValueError(f"{text} is not finite")
    return value


def folded(name: str) -> str:
    """Return a form in which names that differ in letter case or Unicode composition are equal."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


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
