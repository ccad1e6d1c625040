"""Arrays in memory and in ``.npy`` and ``.mat`` files."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.sources import Source

_FEW_BANDS = 16


def _mean_spectrum_strength(array: np.ndarray) -> tuple[float, float]:
    """Return how far the slices of the first axis, and of the last, differ in their means."""
    sample = np.abs(
        np.ma.filled(array[:: -(-len(array) // 256), :: -(-array.shape[1] // 32), :: -(-array.shape[2] // 256)], 0)
    )
    sample = np.where(np.isfinite(sample), sample, 0).astype(float)
    # Less what chance alone would give.
    first, last = (
        sample.mean(axes).var() - 2 * sample.var() * sample.shape[kept] / sample.size
        for kept, axes in ((0, (1, 2)), (2, (0, 1)))
    )
    return max(first, 0), max(last, 0)


def has_bands_first(array: np.ndarray, name: str = "array") -> bool:
    """Tell by the shape, or else by the values: bands differ in their means far more than rows or columns do."""
    if array.ndim != 3:
        return False
    first, middle, last = array.shape
    if min(array.shape) <= _FEW_BANDS or first == middle or middle == last:
        return first <= _FEW_BANDS < min(middle, last) or (first < middle == last > _FEW_BANDS)
    of_first, of_last = _mean_spectrum_strength(array)
    if last <= min(first, middle) or of_last > of_first:
        return False
    if of_first > 10 * of_last:
        return True
    raise InputError(
        f"{name}: has the shape {array.shape}, and neither that nor its values tell whether the bands come first "
        "or last; save it as ENVI or GeoTIFF, which say so"
    )


class ArraySource(Source):
    """An (H, W), (H, W, C) or (C, H, W) array."""

    def __init__(self, array: np.ndarray, name: str = "array", files: Sequence[str] = ()) -> None:
        if array.ndim not in (2, 3) or array.dtype.kind not in "buifc" or not array.size:
            raise InputError(f"{name}: holds {array.dtype} of shape {array.shape}; save numbers as H×W or H×W×bands")
        if array.ndim == 2:
            array = array[None]
        elif not has_bands_first(array, name):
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


def _largest_variable(path: Path) -> np.ndarray:
    import scipy.io  # Slow to import, and seldom needed.

    try:
        variables = scipy.io.loadmat(path)
    except scipy.io.matlab.MatReadError as error:
        raise ValueError(str(error)) from error
    arrays = {key: value for key, value in variables.items() if getattr(value, "ndim", 0) in (2, 3)}
    most = max((array.size for array in arrays.values()), default=0)
    largest = [key for key, array in arrays.items() if array.size == most]
    if "data" not in arrays and len(largest) != 1:
        raise InputError(f"{path}: cannot tell which of {sorted(arrays)} is the image; name that variable 'data'")
    return np.asarray(arrays["data" if "data" in arrays else largest[0]])


def open_array(path: Path) -> Source:
    try:
        array = np.lib.format.open_memmap(path, "r") if path.suffix.lower() == ".npy" else _largest_variable(path)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path}: MATLAB's v7.3 format is not read; save it with -v7") from error
    except MemoryError as error:
        raise InputError(f"{path}: does not fit in memory; save it as .npy or ENVI, which are read in parts") from error
    except (ValueError, TypeError, OSError, EOFError, IndexError, zlib.error) as error:
        raise InputError(f"{path}: is truncated, corrupt or not a numeric array ({error}); save it again") from error
    return ArraySource(array, str(path), [str(path)])
