"""RX over a whole hyperspectral cube."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from mmdet_sar.apis.outputs import raster_output
from mmdet_sar.errors import InputError
from mmdet_sar.io.cubes import Cube
from mmdet_sar.io.inputs import Image
from mmdet_sar.io.raster import Raster
from mmdet_sar.models.anomaly.rx import Background


def rx(
    cube: Image,
    output: str | Path | None = None,
    *,
    window: tuple[int, int] | None = None,
    bands: Sequence[int] | str | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Any:
    """Return (H, W) RX scores with NaN for nodata, or write them to the GeoTIFF ``output`` and return its path.

    The background is the whole cube, or with ``window`` the pixels between an inner and an outer square.
    """
    # The unit does not matter: values are taken as they are stored.
    with Raster(cube, bands, "amplitude") as raster:
        raster.require_data()
        with raster_output(raster, output, overwrite, "score", ["RX score"]) as sink:
            spectra = Cube(raster)
            background = Background.of(spectra.spectra())
            if background is None:
                raise InputError(f"{raster.name}: no pixel has data in every band; choose other --bands")
            if window:
                # Imported late, so that the command's global RX starts without torch.
                from mmdet_sar.apis.local_spectral_anomalies import score_locally

                score_locally(spectra, background, window, sink.write, progress)
                return sink.result
            for strip in raster.strips():
                values, valid = spectra.read(strip)
                sink.write(np.where(valid, background.score(values), np.nan).reshape(1, strip.height, -1), strip)
                if progress:
                    progress((strip.row_off + strip.height) / raster.height)
    return sink.result
