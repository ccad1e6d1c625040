"""Raster files, through GDAL."""

from __future__ import annotations

import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.text import read_text
from mmdet_sar_core.geo.georeference import Georeference
from mmdet_sar_core.rasters.sources import Source

# Formats such as VRT point at other files and at URLs, so only plain rasters are opened.
DRIVERS = ["GTiff", "PNG", "JPEG", "BMP", "GIF", "WEBP", "JP2OpenJPEG", "ENVI"]
GDAL_OPTIONS = {
    # GDAL would fill the rest of a truncated JPEG or PNG with grey or black.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_TIFF_INTERNAL_MASK": True,
    # Enough for a row of tiles in both bands of a Sentinel-1 scene, so that no strip is inflated twice.
    "GDAL_CACHEMAX": 160 * 2**20,
}


@contextmanager
def gdal_session() -> Iterator[None]:
    with rasterio.Env(**GDAL_OPTIONS), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


class GdalSource(Source):
    """A raster file. Scale and offset tags are applied.

    Args:
        member: The raster's name within ``path``, if that is a zip file.
        colours: Expand a palette to RGB. Without, the values are its indices.
    """

    def __init__(self, path: Path, member: str | None = None, colours: bool = True) -> None:
        name = str(path if member is None else path / member)
        with self._reading(name):
            address = path.absolute() if member is None else f"/vsizip/{{{path.absolute().as_posix()}}}/{member}"
            self._file = file = rasterio.io.DatasetReader(address, driver=DRIVERS)
            roles = file.colorinterp
            self._stored = [band for band, role in zip(file.indexes, roles) if role != ColorInterp.alpha]
            self._alpha = [band for band in file.indexes if band not in self._stored]
            self._palette = None
            self.has_palette = roles[0] == ColorInterp.palette
            if self.has_palette and colours:
                table = file.colormap(1)
                self._palette = np.array([table[index] for index in range(len(table))], np.uint8).T
            self._has_mask = any(MaskFlags.all_valid not in flags for flags in file.mask_flag_enums)
            self._scaled = any(scale != 1 for scale in file.scales) or any(file.offsets)
            dtype = np.dtype("complex64" if file.dtypes[0] == "complex_int16" else file.dtypes[0])
            if file.driver == "ENVI":
                _check_envi_length(path, file, dtype)
            super().__init__(
                name,
                file.height,
                file.width,
                count=len(self._stored) if self._palette is None else 3,
                dtype=np.promote_types(dtype, "float32") if self._scaled else dtype,
                nodata=file.nodata if self._palette is None and not self._scaled else None,
                georeference=_with_prj(Georeference.of(file), path),
                tags=file.tags(),
                band_names=[file.descriptions[band - 1] for band in self._stored],
                band_units=[file.units[band - 1] for band in self._stored],
                band_tags=[file.tags(band) for band in self._stored],
                files=file.files if member is None else [str(path)],
            )

    @staticmethod
    @contextmanager
    def _reading(name: str) -> Iterator[None]:
        try:
            with gdal_session():
                yield
        except UnicodeEncodeError as error:
            raise InputError(f"{ascii(name)[1:-1]}: its name is not UTF-8, which GDAL needs; rename it") from error
        except (RasterioError, UnicodeDecodeError) as error:
            if "Permission denied" in str(error):
                raise InputError(f"{name}: cannot be read (Permission denied); check who may read it") from error
            raise InputError(
                f"{name}: is truncated, corrupt or not a PNG, JPEG, TIFF or ENVI raster "
                f"({error.__cause__ or error}); copy or export it again"
            ) from error

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        stored = [self._stored[band - 1] for band in bands] if self._palette is None else [1]
        with self._reading(self.name):
            values = self._file.read(stored, window=window)
            missing = np.zeros(values.shape, bool)
            if values.dtype.kind == "c" and self._file.nodata is not None:
                # GDAL would look at the real part alone.
                missing |= (values.real == self._file.nodata) & np.isin(values.imag, (0, self._file.nodata))
            elif self._has_mask:
                missing |= self._file.read_masks(stored, window=window) == 0
            # GDAL's mask covers alpha only beside 1 or 3 integer bands, and not with a nodata tag.
            for alpha in self._alpha:
                missing |= self._file.read(alpha, window=window) == 0
        if self._palette is not None:
            colours = self._palette.take(values[0], axis=1, mode="clip")
            values = colours[[band - 1 for band in bands]]
            missing = np.repeat(missing | (colours[3] == 0), len(bands), 0)
        elif self._scaled:
            packing = np.array([self._file.scales, self._file.offsets], np.float32)
            scale, offset = packing[:, np.array(stored) - 1, None, None]
            values = values * scale + offset
        return np.ma.MaskedArray(values, missing)

    def close(self) -> None:
        self._file.close()


def _with_prj(place: Georeference, path: Path) -> Georeference:
    """GDAL reads a world file, but not the ``.prj`` beside it."""
    if place.transform is None or place.crs:
        return place
    for prj in filter(Path.is_file, (path.with_suffix(".prj"), path.with_suffix(".PRJ"))):
        try:
            return replace(place, crs=CRS.from_wkt(read_text(prj).strip(), morph_from_esri_dialect=True))
        except CRSError as error:
            raise InputError(f"{prj}: is not a coordinate system in WKT; export it again, or remove it") from error
    return place


def _check_envi_length(path: Path, file: Any, dtype: np.dtype) -> None:
    """GDAL reads past the end of a short ENVI file as zeros."""
    header = file.tags(ns="ENVI")
    expected = int(header.get("header_offset", 0)) + file.count * file.height * file.width * dtype.itemsize
    if header.get("file_compression", "0") == "0" and path.stat().st_size < expected:
        raise InputError(
            f"{path}: is truncated: it has {path.stat().st_size:,} bytes and its header describes {expected:,}; "
            "copy it again or correct the header"
        )


def envi_data_file(header: Path) -> Path:
    for suffix in ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip"):
        for candidate in (header.with_name(header.stem + case) for case in (suffix, suffix.upper())):
            if candidate.is_file():
                return candidate
    raise InputError(f"{header}: no data file lies beside this ENVI header; name the data file itself")
