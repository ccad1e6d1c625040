"""Choosing the reader for a path."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.products import hyp3_polarisations, is_safe, whole_product
from mmdet_sar_core.rasters.arrays import open_array
from mmdet_sar_core.rasters.exports import open_dimap, open_hyp3, open_tiff
from mmdet_sar_core.rasters.gdal_files import GdalSource, envi_data_file
from mmdet_sar_core.rasters.sentinel1 import Sentinel1Source
from mmdet_sar_core.rasters.sources import Source


def open_source(path: str | Path) -> Source:
    path = Path(path)
    suffix = path.suffix.lower()
    if path.exists() and (is_safe(path) or suffix == ".zip"):
        return Sentinel1Source(whole_product(path))
    if hyp3_polarisations(path):
        return open_hyp3(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder; name a file' if path.is_dir() else 'no such file; check the path'}")
    readers = {".npy": open_array, ".mat": open_array, ".dim": open_dimap, ".tif": open_tiff, ".tiff": open_tiff}
    return (
        readers[suffix](path) if suffix in readers else GdalSource(envi_data_file(path) if suffix == ".hdr" else path)
    )


def image_size(path: Path) -> tuple[int, int]:
    """Return width and height from the header."""
    with closing(open_source(path)) as source:
        return source.width, source.height
