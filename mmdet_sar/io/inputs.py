"""From the files and folders that a user names to a list of rasters."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Union

import numpy as np

from mmdet_sar.errors import InputError
from mmdet_sar.io.labels.files import list_files
from mmdet_sar.io.sources import RASTER_SUFFIXES

Image = Union[str, Path, np.ndarray]


def images_in(path: Path) -> list[Path]:
    """Return a file itself, or the rasters at any depth of a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path (configs look under $MMDET_SAR_DATA)")
    found = list_files(path, RASTER_SUFFIXES) if path.is_dir() else [path]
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
            for path in images_in(Path(each)) if Path(each).is_dir() else [Path(each)]:
                listed.setdefault(path.absolute(), path)
    return list(listed.values())
