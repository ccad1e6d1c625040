"""RX over a whole hyperspectral cube."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_outputs
from mmdet_sar_core.files.listing import Image, list_images
from mmdet_sar_core.filters.rx import Background
from mmdet_sar_core.filters.tails import BulkTail, check_rate
from mmdet_sar_core.jobs.anomaly_maps import MapWriter, drawn_paths
from mmdet_sar_core.jobs.batches import Report, distinct_stems, scene_names
from mmdet_sar_core.jobs.local_spectral_anomalies import score_locally
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.cubes import Cube
from mmdet_sar_core.rasters.outputs import raster_output
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.engine import Progress

_SAMPLE = 2**20


def _score(raster: Raster, window: tuple[int, int] | None, write: Callable[..., None], progress: Progress) -> None:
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
        score_locally(spectra, background, window, write, progress)
        return
    for strip in raster.strips():
        values, valid = spectra.read(strip)
        write(np.where(valid, background.score(values), np.nan).reshape(1, strip.height, -1), strip)
        if progress:
            progress((strip.row_off + strip.height) / raster.height)


def _strips_of(scores: Any, raster: Raster) -> Iterator[tuple[Window, np.ndarray]]:
    if isinstance(scores, np.ndarray):
        yield Window(0, 0, raster.width, raster.height), scores
        return
    with Raster(scores, as_stored=True) as written:
        yield from ((strip, written.read(strip).filled(np.nan)[0]) for strip in written.strips())


def rx(
    cube: Image,
    output: str | Path | None = None,
    *,
    window: tuple[int, int] | None = None,
    maps: str | Path | None = None,
    false_alarms: float = 0.05,
    bands: Bands = None,
    overwrite: bool = False,
    report: Report | None = None,
    progress: Progress = None,
) -> Any:
    """Return (H, W) RX scores with NaN for nodata, or write them to the GeoTIFF ``output`` and return its path.

    The background is the whole cube, or with ``window`` the pixels between an inner and an outer square.
    The other arguments are those of ``mmdet-sar anomaly rx``.
    """
    check_rate(false_alarms)
    paths = drawn_paths(maps, distinct_stems(scene_names(list_images(cube)))[0]) if maps else []
    check_outputs(paths, overwrite, [cube] if isinstance(cube, (str, Path)) else [])
    with Raster(cube, bands, as_stored=True) as raster:
        raster.require_data()
        sample, pixels, peak, step = [], 0, 0.0, raster.height * raster.width // _SAMPLE + 1
        with raster_output(raster, output, overwrite, "score", ["RX score"], own_nodata=True) as sink:

            def write(scores: np.ndarray, where: Window) -> None:
                nonlocal pixels, peak
                sink.write(scores, where)
                valid = scores[~np.isnan(scores)]
                sample.append(valid[::step].copy())
                pixels, peak = pixels + len(valid), valid.max(initial=peak)

            _score(raster, window, write, progress)
        if pixels and (maps or report):
            # The cube root of a chi-square is nearly normal. A local background is uncertain, which widens the tail.
            tail = BulkTail.of(np.concatenate(sample), 1 / 20 if window else 1 / 3)
            threshold = tail.threshold(false_alarms, pixels)
            if maps:
                writer = MapWriter(raster, paths, threshold, tail.expected)
                for strip in _strips_of(sink.result, raster):
                    writer.add(*strip)
                writer.finish()
            if report:
                verdict = "anomalous" if peak > threshold else "normal"
                report(f"Highest score {peak:.4g} against a threshold of {threshold:.4g}: {verdict}")
    return sink.result
