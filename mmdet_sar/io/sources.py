"""Stored pixels of a file or array, before any meaning is given to them."""

from __future__ import annotations

import warnings
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import rasterio
import scipy.io
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from mmdet_sar.errors import InputError
from mmdet_sar.io.georeference import Georeference

# Formats such as VRT point at other files and at URLs, so only plain rasters are opened.
DRIVERS = ["GTiff", "PNG", "JPEG", "BMP", "GIF", "WEBP", "JP2OpenJPEG", "ENVI"]
RASTER_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2", ".npy", ".mat", ".hdr")
)
GDAL_OPTIONS = {
    # GDAL would fill the rest of a truncated JPEG or PNG with grey or black.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_TIFF_INTERNAL_MASK": True,
    "GDAL_CACHEMAX": 128 * 2**20,
}


@contextmanager
def gdal_session() -> Iterator[None]:
    with rasterio.Env(**GDAL_OPTIONS), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


@dataclass
class Source:
    """What a file says about itself. Bands count from 1, and alpha is not one of them."""

    name: str
    height: int
    width: int
    count: int
    dtype: np.dtype
    nodata: float | None = None
    georeference: Georeference = field(default_factory=Georeference)
    tags: dict[str, str] = field(default_factory=dict)
    band_names: Sequence[str | None] = ()
    band_units: Sequence[str | None] = ()
    files: Sequence[str] = ()

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        """Return (C, H, W) values, masked where the file marks them as missing."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the file."""


def has_bands_first(array: np.ndarray) -> bool:
    return array.ndim == 3 and array.shape[0] <= 16 < min(array.shape[1:])


class ArraySource(Source):
    """An (H, W) or (H, W, C) array; (C, H, W) if the first axis is the shortest and at most 16."""

    def __init__(self, array: np.ndarray, name: str = "array", files: Sequence[str] = ()) -> None:
        if array.ndim not in (2, 3) or array.dtype.kind not in "buifc" or not array.size:
            raise InputError(f"{name}: holds {array.dtype} of shape {array.shape}; save numbers as H×W or H×W×bands")
        if array.ndim == 2:
            array = array[None]
        elif not has_bands_first(array):
            array = array.transpose(2, 0, 1)
        self._array = array
        count, height, width = array.shape
        dtype = np.dtype("uint8") if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
        super().__init__(name, height, width, count, dtype, files=files)

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        block = self._array[(slice(None), *window.toslices())]
        # All bands are a view, not a copy.
        block = block if list(bands) == list(range(1, self.count + 1)) else block[[band - 1 for band in bands]]
        return np.ma.MaskedArray(
            np.asarray(block, self.dtype),
            np.ma.getmaskarray(block).copy() if np.ma.isMA(block) else np.zeros(block.shape, bool),
        )


class GdalSource(Source):
    """A raster file. Palettes are expanded to RGB, and scale and offset tags are applied."""

    def __init__(self, path: Path) -> None:
        with self._reading(str(path)):
            self._file = file = rasterio.io.DatasetReader(path.absolute(), driver=DRIVERS)
            roles = file.colorinterp
            self._stored = [band for band, role in zip(file.indexes, roles) if role != ColorInterp.alpha]
            self._alpha = [band for band in file.indexes if band not in self._stored]
            self._palette = None
            if roles[0] == ColorInterp.palette:
                colours = file.colormap(1)
                self._palette = np.array([colours[index] for index in range(len(colours))], np.uint8).T
            self._has_mask = any(MaskFlags.all_valid not in flags for flags in file.mask_flag_enums)
            self._scaled = any(scale != 1 for scale in file.scales) or any(file.offsets)
            dtype = np.dtype("complex64" if file.dtypes[0] == "complex_int16" else file.dtypes[0])
            if file.driver == "ENVI":
                _check_envi_length(path, file, dtype)
            super().__init__(
                str(path),
                file.height,
                file.width,
                count=len(self._stored) if self._palette is None else 3,
                dtype=np.promote_types(dtype, "float32") if self._scaled else dtype,
                nodata=file.nodata if self._palette is None and not self._scaled else None,
                georeference=Georeference.of(file),
                tags=file.tags(),
                band_names=[file.descriptions[band - 1] for band in self._stored],
                band_units=[file.units[band - 1] for band in self._stored],
                files=file.files,
            )

    @staticmethod
    @contextmanager
    def _reading(name: str) -> Iterator[None]:
        try:
            with gdal_session():
                yield
        except (RasterioError, UnicodeDecodeError) as error:
            raise InputError(
                f"{name}: is truncated, corrupt or not a PNG, JPEG, TIFF or ENVI raster "
                f"({error.__cause__ or error}); copy or export it again"
            ) from error

    def read(self, bands: Sequence[int], window: Window) -> np.ma.MaskedArray:
        stored = [self._stored[band - 1] for band in bands] if self._palette is None else [1]
        with self._reading(self.name):
            values = self._file.read(stored, window=window)
            missing = np.zeros(values.shape, bool)
            if self._has_mask:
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


def _check_envi_length(path: Path, file: Any, dtype: np.dtype) -> None:
    """GDAL reads past the end of a short ENVI file as zeros."""
    header = file.tags(ns="ENVI")
    expected = int(header.get("header_offset", 0)) + file.count * file.height * file.width * dtype.itemsize
    if header.get("file_compression", "0") == "0" and path.stat().st_size < expected:
        raise InputError(
            f"{path}: is truncated: it has {path.stat().st_size:,} bytes and its header describes {expected:,}; "
            "copy it again or correct the header"
        )


def _envi_data_file(header: Path) -> Path:
    for suffix in ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip"):
        for candidate in (header.with_name(header.stem + case) for case in (suffix, suffix.upper())):
            if candidate.is_file():
                return candidate
    raise InputError(f"{header}: no data file lies beside this ENVI header; name the data file itself")


def _largest_variable(path: Path) -> np.ndarray:
    variables = scipy.io.loadmat(path)
    arrays = {key: value for key, value in variables.items() if getattr(value, "ndim", 0) in (2, 3)}
    most = max((array.size for array in arrays.values()), default=0)
    largest = [key for key, array in arrays.items() if array.size == most]
    if "data" not in arrays and len(largest) != 1:
        raise InputError(f"{path}: cannot tell which of {sorted(arrays)} is the image; name that variable 'data'")
    return np.asarray(arrays["data" if "data" in arrays else largest[0]])


def open_source(path: str | Path) -> Source:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".mat"):
        return GdalSource(_envi_data_file(path) if suffix == ".hdr" else path)
    try:
        array = np.lib.format.open_memmap(path, "r") if suffix == ".npy" else _largest_variable(path)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path}: MATLAB's v7.3 format is not read; save it with -v7") from error
    except (
        ValueError,
        TypeError,
        OSError,
        EOFError,
        IndexError,
        MemoryError,
        zlib.error,
        scipy.io.matlab.MatReadError,
    ) as error:
        raise InputError(f"{path}: is truncated, corrupt or not a numeric array ({error}); save it again") from error
    return ArraySource(array, str(path), [str(path)])
