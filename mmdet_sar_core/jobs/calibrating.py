"""From a Sentinel-1 product to backscatter."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_output
from mmdet_sar_core.jobs.batches import Report, announcer
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.calibration import QUANTITIES, Calibration
from mmdet_sar_core.rasters.outputs import raster_output
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.units import from_intensity
from mmdet_sar_core.tiling.engine import Progress, run_scene

_ROWS = 256


class _CalibrationJob:
    def __init__(self, raster: Raster, calibration: Calibration, units: str, write: Callable[..., None]) -> None:
        self.raster, self.calibration, self.units, self.write = raster, calibration, units, write
        self.windows = list(raster.strips(_ROWS))

    def read(self, window: Window) -> tuple[Window, np.ma.MaskedArray]:
        return window, self.raster.read(window)

    def compute(self, strips: list[tuple[Window, np.ma.MaskedArray]]) -> Iterator[np.ndarray]:
        for window, numbers in strips:
            values = np.empty(numbers.shape, np.float32)
            # A few rows at a time stay in the cache.
            for top in range(0, window.height, 8):
                part = np.square(numbers.data[:, top : top + 8], dtype=np.float32)
                self.calibration.apply(part, Window(0, window.row_off + top, window.width, part.shape[1]))
                values[:, top : top + 8] = from_intensity(part, self.units)
            values[numbers.mask] = np.nan
            yield values

    def gather(self, results: Iterator[tuple[Window, np.ndarray]]) -> None:
        for window, values in results:
            self.write(values, window)


def calibrate(
    product: str | Path,
    output: str | Path | None = None,
    *,
    to: str = "sigma0",
    db: bool = False,
    keep_noise: bool = False,
    bands: Bands = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> Any:
    """Calibrate a Sentinel-1 GRD product. The arguments are those of ``mmdet-sar calibrate``.

    With ``output`` the result is written as a GeoTIFF, whose path is returned. Without, it is returned as float32:
    (H, W), or with the polarisations last, and NaN for nodata.
    """
    if to.lower() not in QUANTITIES:
        raise InputError(f"to={to!r} is unknown; use one of {', '.join(QUANTITIES)}")
    if output is not None:
        check_output(output, overwrite, [product])
    with Raster(product, bands) as raster:
        calibration, units = Calibration(raster, to.lower(), keep_noise), "db" if db else "intensity"
        raster.require_data()
        announcer(report)(raster)
        # Speckle in floats shrinks by a seventh, which would take longer than all else.
        with raster_output(raster, output, overwrite, units, calibration.band_names, compressed=False) as sink:
            job = _CalibrationJob(raster, calibration, units, sink.write)
            run_scene(job, job.compute, False, progress)
    return sink.result
