"""Telling by their names the products whose several files make one scene."""

from __future__ import annotations

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile

_SENTINEL_1 = re.compile(r"S1[A-Z]_[A-Z0-9]{2}_(GRD|SLC|RAW|OCN)", re.IGNORECASE)
HYP3_NAME = re.compile(r"S1[A-Z]_\w\w_\d{8}T\d{6}_\w{3}_RTC\d+_\w_[gs](?P<scale>[pad])\w{4}_[0-9A-F]{4}")
"""How the Alaska Satellite Facility names a terrain-corrected product."""


def is_safe(path: Path) -> bool:
    """Whether it is a Sentinel-1 product: its folder, its manifest, or by its name its zip file."""
    if path.is_dir():
        return path.suffix.lower() == ".safe" or (path / "manifest.safe").is_file()
    return path.name.lower() == "manifest.safe" or (path.suffix.lower() == ".zip" and _holds_safe(path))


def _holds_safe(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return any(name.lower().endswith("manifest.safe") for name in archive.namelist())
    except (BadZipFile, OSError):
        # A download that was cut off must fail in its turn, and not be passed over.
        return bool(_SENTINEL_1.match(path.name))


def hyp3_polarisations(folder: Path) -> list[Path]:
    """List the backscatter files of a HyP3 product's folder, with the co-polarised one first."""
    names = (f"{folder.name}_{each}.tif" for each in ("VV", "HH", "VH", "HV"))
    return [folder / name for name in names if HYP3_NAME.fullmatch(folder.name) and (folder / name).is_file()]


def is_product(path: Path) -> bool:
    return is_safe(path) or path.suffix.lower() == ".dim" or bool(hyp3_polarisations(path))


def whole_product(path: Path) -> Path:
    """Return the one path that stands for a product, whichever way it was named."""
    return path.absolute().parent if path.name.lower() == "manifest.safe" else path
