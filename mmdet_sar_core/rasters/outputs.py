"""A result that covers a raster, gathered in a file or in memory."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.raster import MAX_VALUES_PER_READ, Raster
from mmdet_sar_core.rasters.writer import create_raster


@dataclass
class Sink:
    """``write`` takes (C, H, W) values with NaN for nodata, and their window. ``result`` is the path or the array."""

    write: Callable[[np.ndarray, Window], None]
    result: Any


@contextmanager
def raster_output(
    like: Raster,
    output: str | Path | None,
    overwrite: bool,
    units: str | Sequence[str | None],
    band_names: Sequence[str | None] | None = None,
    **writing: Any,
) -> Iterator[Sink]:
    """``writing`` goes to :func:`create_raster`."""
    if output is not None:
        with create_raster(
            output,
            like,
            np.float32,
            band_names=band_names,
            units=units,
            overwrite=overwrite,
            **writing,
        ) as write:
            yield Sink(write, Path(output))
        return
    count = len(band_names) if band_names else like.count
    if count * like.height * like.width > MAX_VALUES_PER_READ:
        raise InputError(f"{like.name}: its result is too large to return as an array; name an output file")
    array = np.empty((like.height, like.width, count), np.float32)

    def store(values: np.ndarray, window: Window) -> None:
        array[window.toslices()] = values.transpose(1, 2, 0)

    yield Sink(store, array[..., 0] if count == 1 else array)
