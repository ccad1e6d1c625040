"""RX over a whole hyperspectral cube."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

import numpy as np

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.listing import Image
from mmdet_sar_core.filters.rx import Background
from mmdet_sar_core.jobs.local_spectral_anomalies import score_locally
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.cubes import Cube
from mmdet_sar_core.rasters.outputs import raster_output
from mmdet_sar_core.rasters.raster import Raster


def rx(
    cube: Image,
    output: str | Path | None = None,
    *,
    window: tuple[int, int] | None = None,
    bands: Bands = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Any:
    """Return (H, W) RX scores with NaN for nodata, or write them to the GeoTIFF ``output`` and return its path.

    The background is the whole cube, or with ``window`` the pixels between an inner and an outer square.
    """
    with Raster(cube, bands, as_stored=True) as raster:
        raster.require_data()
        with raster_output(raster, output, overwrite, "score", ["RX score"], own_nodata=True) as sink:
            spectra = Cube(raster)
            background = Background.of(spectra.spectra())
            if background is None:
                raise InputError(f"{raster.name}: no pixel has data in every band; choose other --bands")
            if 0 < background.pixels - 1 <= background.whitening.shape[1]:
                raise InputError(
                    f"{raster.name}: its {background.pixels} pixels are too few for {len(spectra.live)} bands, and all "
                    "would score alike; use a larger cube, or fewer --bands"
                )
            if window:
                score_locally(spectra, background, window, sink.write, progress)
                return sink.result
            for strip in raster.strips():
                values, valid = spectra.read(strip)
                sink.write(np.where(valid, background.score(values), np.nan).reshape(1, strip.height, -1), strip)
                if progress:
                    progress((strip.row_off + strip.height) / raster.height)
    return sink.result
