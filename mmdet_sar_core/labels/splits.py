"""Keeping test and validation images out of training."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Iterable, Sequence

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.labels import LabelledImage
from mmdet_sar_core.rasters.opening import image_size
from mmdet_sar_core.rasters.raster import Raster


def pixel_digest(raster: Raster) -> bytes:
    """Return a value that is equal for equal pixels, however they were encoded."""
    digest = hashlib.sha1(f"{raster.width} {raster.height}".encode())
    for window in raster.strips():
        digest.update(raster.read(window).filled(0).tobytes())
    return digest.digest()


@lru_cache(maxsize=2**16)
def _digest_of(path: Path, modified: int) -> bytes:
    with Raster(path) as raster:
        return pixel_digest(raster)


def copies_among(images: Sequence[LabelledImage], others: Iterable[Path]) -> set[Path]:
    """Return the paths of those ``images`` that have the same pixels as one of ``others``."""
    by_size = defaultdict(list)
    for other in others:
        by_size[image_size(other)].append(other)

    def digest(path: Path) -> bytes:
        return _digest_of(path, path.stat().st_mtime_ns)

    sizes = {image.path: image.size or image_size(image.path) for image in images}
    known = {digest(other) for size in set(sizes.values()) for other in by_size.get(size, ())}
    return {path for path, size in sizes.items() if size in by_size and digest(path) in known}


def _draw(path: Path) -> float:
    with path.open("rb") as file:
        return int.from_bytes(hashlib.sha256(file.read(2**20)).digest()[:4], "big") / 2**32


def shuffled(paths: Iterable[Path]) -> list[Path]:
    """Order files by their first megabyte: the same in every run, with copies side by side."""
    return sorted(paths, key=_draw)


def holdout_part(images: Sequence[LabelledImage], part: str, fraction: float) -> list[LabelledImage]:
    """Deal images to ``"train"`` or ``"val"`` by their first megabyte, so that copies of a file stay together."""
    if part not in ("train", "val") or not 0 < fraction < 1:
        raise InputError(f"holdout has part={part!r}, fraction={fraction}; use 'train' or 'val', and between 0 and 1")
    draws = [_draw(image.path) for image in images]
    # However few the images, each part gets one.
    limit, highest = max(fraction, min(draws, default=0)), max(draws, default=0)
    return [image for image, draw in zip(images, draws) if (draw <= limit and draw < highest) == (part == "val")]


def _scene_of(image: LabelledImage) -> str:
    """Drop what tells a scene's tiles, a film's frames or Roboflow's copies apart."""
    stem = re.sub(r"(_[a-z]{3,4})?\.rf\.\w+$", "", image.path.stem)
    return str(image.path.with_name(re.sub(r"(?<=.)([-_. ]+[xy]?\d+)+$", "", stem)))


def _in_counting_order(name: object) -> list:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(name))]


def cut_validation(images: Sequence[LabelledImage]) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Hold out about a seventh: whole scenes if the names show three or more, and else runs of neighbouring images.

    Of the ways to do so, it takes one that leaves every class in training and has the most classes in validation.
    """
    scenes = defaultdict(list)
    for image in sorted(images, key=lambda image: _in_counting_order(image.path)):
        scenes[_scene_of(image)].append(image)
    units = list(scenes.values()) if len(scenes) >= 3 else [[image] for scene in scenes.values() for image in scene]
    # A large set may be ordered by place or class, so it gives three runs, far apart.
    runs = min(len(units), 7) if len(units) < 63 else 21

    def classes(part: Sequence[LabelledImage]) -> int:
        return len({box.name for image in part for box in image.boxes if not box.ignore})

    choices = []
    for offset in reversed(range(min(runs, 7))):
        held = [index * runs // len(units) % 7 == offset for index in range(len(units))]
        choices.append(
            [[image for unit, out in zip(units, held) if out == wanted for image in unit] for wanted in (False, True)]
        )
    train, val = max(
        choices,
        key=lambda parts: (
            bool(classes(parts[1])),
            classes(parts[0]),
            len(parts[1]) <= len(parts[0]),
            classes(parts[1]),
        ),
    )
    return train, val
