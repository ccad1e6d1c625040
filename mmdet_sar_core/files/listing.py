"""From the files and folders that a user names to a list of rasters."""

from __future__ import annotations

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Union

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.products import is_product, is_safe, whole_product
from mmdet_sar_core.files.text import folded

Image = Union[str, Path, np.ndarray]


RASTER_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2", ".npy", ".mat", ".hdr")
)


PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
PICTURE_MARK = b"Drawn by mmdet-sar"


def _walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk without hidden entries, such as macOS's ``._`` companions, and without links that lead back up."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        links = {name for name in folders if (here / name).is_symlink()}
        above = {each.resolve() for each in (here, *here.parents)} if links else set()
        loops = {name for name in links if (here / name).resolve() in above}
        folders[:] = [name for name in folders if name[0] != "." and name != "__MACOSX" and name not in loops]
        yield here, folders, [name for name in names if name[0] != "."]


def list_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """List files at any depth."""
    return sorted(
        parent / name for parent, _, names in _walk(folder) for name in names if Path(name).suffix.lower() in suffixes
    )


def _is_our_picture(path: Path) -> bool:
    if path.suffix.lower() not in PICTURE_SUFFIXES or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return PICTURE_MARK in file.read(128)


def _scenes_in(folder: Path) -> list[Path]:
    """List products and rasters, each once however it is linked to, without the pictures that we drew of them."""
    found = []
    for parent, folders, names in _walk(folder):
        products = [parent / name for name in (*folders, *names) if is_product(parent / name)]
        parts = {name for path in products for name in (path.name, f"{path.stem}.data")}
        folders[:] = [name for name in folders if name not in parts]
        # A download often still lies beside what was unpacked from it.
        unpacked = {path.name.upper().split(".")[0] for path in products if path.is_dir()}
        found += [
            path
            for path in products
            if not is_safe(path) or path.is_dir() or path.name.upper().split(".")[0] not in unpacked
        ]
        rasters = (parent / name for name in names if Path(name).suffix.lower() in RASTER_SUFFIXES)
        found += [path for path in rasters if not _is_our_picture(path)]
    distinct: dict[str, Path] = {}
    for path in sorted(found):
        distinct.setdefault(os.path.realpath(path), path)
    return list(distinct.values())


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


def images_in(path: Path) -> list[Path]:
    """Return a file or product itself, or the scenes at any depth of a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path (configs look under $MMDET_SAR_DATA)")
    found = _scenes_in(path) if path.is_dir() and not is_product(path) else [whole_product(path)]
    if not found:
        raise InputError(f"{path}: holds no image; name a folder of {', '.join(sorted(RASTER_SUFFIXES))} files")
    return found


def list_images(inputs: Image | Iterable[Image]) -> list[Path | np.ndarray]:
    """Open out the folders among ``inputs``, and name each file once. A missing file stays, to fail in its turn."""
    listed: dict[object, Path | np.ndarray] = {}
    for each in [inputs] if isinstance(inputs, (str, Path, np.ndarray)) else inputs:
        if isinstance(each, np.ndarray):
            listed[len(listed)] = each
        else:
            for path in images_in(Path(each)) if Path(each).exists() else [Path(each)]:
                listed.setdefault(os.path.realpath(path), path)
    return list(listed.values())
