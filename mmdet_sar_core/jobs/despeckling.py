"""Despeckle rasters of any size, keeping their units, bands, place and nodata."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_outputs, check_suffix
from mmdet_sar_core.files.listing import PICTURE_SUFFIXES, Image, list_images
from mmdet_sar_core.files.products import is_product
from mmdet_sar_core.jobs.batches import Report, announcer, distinct_stems, raise_failures, scene_names, unit_options
from mmdet_sar_core.jobs.despecklers import Despeckler
from mmdet_sar_core.pictures.comparison import Comparison
from mmdet_sar_core.pictures.drawing import save_picture, sheet
from mmdet_sar_core.rasters.arrays import has_bands_first
from mmdet_sar_core.rasters.bands import Bands, is_auxiliary
from mmdet_sar_core.rasters.calibration import Calibration
from mmdet_sar_core.rasters.flat_regions import estimate_looks
from mmdet_sar_core.rasters.outputs import raster_output
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.sentinel1 import Sentinel1Source
from mmdet_sar_core.rasters.units import from_intensity
from mmdet_sar_core.tiling.blending import blend
from mmdet_sar_core.tiling.engine import Progress, run_scene
from mmdet_sar_core.tiling.windows import Grid

_MOST_PREVIEWS = 3


def scene_looks(raster: Raster) -> list[float]:
    """Estimate each band's looks from patches all over the scene."""
    for sparse in (True, False):
        windows = raster.patches(128, 8) if sparse else raster.strips()
        blocks = (raster.as_intensity(raster.read(window)) for window in windows)
        patches = list(islice((block for block in blocks if block.any()), 64 if sparse else 2))
        if patches:
            break
    return [estimate_looks(patch[band] for patch in patches) for band in range(raster.count)]


class _DespeckleJob:
    """Gathers strips of intensity, and hands them to ``write``."""

    def __init__(self, raster: Raster, despeckler: Despeckler, looks: list[float], write: Callable[..., None]) -> None:
        self.raster, self.despeckler, self.looks, self.write = raster, despeckler, looks, write
        self.grid = Grid(raster.height, raster.width, *despeckler.tiling)
        self.windows = self.grid.windows

    def read(self, window: Window) -> np.ma.MaskedArray | None:
        block = self.raster.read(window)
        return None if block.mask.all() else block

    def compute(self, blocks: list[np.ma.MaskedArray]) -> list[np.ndarray]:
        intensity = np.stack([self.raster.as_intensity(block) for block in blocks], 1)
        nodata = np.stack([block.mask for block in blocks], 1)
        for band, looks in enumerate(self.looks):
            intensity[band] = self.despeckler(intensity[band], looks, nodata[band])
        if self.raster.noise_floors.any():
            intensity -= self.raster.noise_floors[:, None]
        if nodata.any():
            intensity[nodata] = np.nan
        return list(intensity.swapaxes(0, 1))

    def gather(self, results: Iterator[tuple[Window, np.ndarray | None]]) -> None:
        for window, values in blend(self.grid, self.raster.count, results):
            self.write(values, window)


class _Result:
    """What becomes of despeckled intensity: calibrated if it is a product's, and joined by the bands left alone."""

    def __init__(self, raster: Raster, db: bool, all_bands: bool) -> None:
        source, self.raster = raster.source, raster
        self.calibration = Calibration(raster) if isinstance(source, Sentinel1Source) else None
        own = ["intensity" if self.calibration or unit == "complex" else unit for unit in raster.band_units]
        self.units: list[Any] = [*(["db"] * raster.count if db else own)]
        self.names: list[Any] = list(self.calibration.band_names if self.calibration else raster.band_names)
        left_alone = [band for band, name in enumerate(source.band_names, 1) if is_auxiliary(name)]
        self.copied = (
            [band for band in left_alone if band not in raster.bands] if all_bands and raster.units != "complex" else []
        )
        for band in self.copied:
            self.units.insert(band - 1, None)
            self.names.insert(band - 1, source.band_names[band - 1])

    def of(self, intensity: np.ndarray, window: Window) -> np.ndarray:
        intensity = self.calibration.apply(intensity, window) if self.calibration else intensity
        bands = list(map(from_intensity, intensity, filter(None, self.units)))
        for band in self.copied:
            bands.insert(band - 1, self.raster.source.read([band], window)[0].astype(np.float32).filled(np.nan))
        return np.stack(bands)


def _as_it_came(result: np.ndarray, source: np.ndarray, one_band: bool) -> np.ndarray:
    """Give an array's result the array's order of axes."""
    if source.ndim == 2 or (one_band and result.ndim == 2):
        return result
    laid_out = np.atleast_3d(result).transpose(2, 0, 1) if has_bands_first(source) else np.atleast_3d(result)
    # Grey that came as three equal bands goes back as three.
    return np.ascontiguousarray(np.broadcast_to(laid_out, source.shape) if result.ndim == 2 else laid_out)


def despeckle(
    source: Image | Iterable[Image],
    output: str | Path | None = None,
    *,
    looks: float | None = None,
    method: str | Path = "unet",
    db: bool = False,
    preview: str | Path | None = None,
    bands: Bands = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> Any:
    """Despeckle a file, a product or an array. The arguments are those of ``mmdet-sar despeckle``.

    The result is float32 in the input's unit: intensity for complex input, and sigma0 for a Sentinel-1 product. With
    ``output`` it is written as a GeoTIFF, whose path is returned. Without, it is returned: (H, W), or with the bands
    where the input has them (last, for a file), and NaN for nodata.

    A list or a folder gives a list, and ``output`` is then a folder. If some inputs fail, the others are written and
    ``BatchError`` is raised.
    """
    if looks is not None and not 0.1 <= looks <= 10_000:
        raise InputError(f"{looks} looks is out of range; use 0.1 to 10,000, or leave it to be estimated")
    sources = list_images(source)
    many = not isinstance(source, (str, Path, np.ndarray)) or (
        not isinstance(source, np.ndarray) and Path(source).is_dir() and not is_product(Path(source))
    )
    outputs: list[Any] = [output] * len(sources)
    if output is not None and many:
        if Path(output).suffix.lower() in (".tif", ".tiff"):
            raise InputError(f"{output}: names one file, for {len(sources)} input(s) of a batch; name a folder")
        outputs = [Path(output, f"{stem}.tif") for stem in distinct_stems(scene_names(sources))]
    if preview:
        check_suffix(preview, PICTURE_SUFFIXES)
    check_outputs(
        filter(None, [*outputs, preview]),
        overwrite,
        [each for each in (*sources, method) if not isinstance(each, np.ndarray)],
    )
    despeckler, announce, reading = Despeckler(method, device), announcer(report), unit_options(sources, bands, units)
    pictures: list[np.ndarray] = []

    def one(index: int) -> Any:
        with Raster(sources[index], bands, **reading) as raster:
            raster.require_data()
            result = _Result(raster, db, all_bands=not bands)
            comparison = Comparison(raster) if preview and len(pictures) < _MOST_PREVIEWS else None
            # A unit's nodata value may be a value of another unit.
            writing = {"own_nodata": db and raster.units != "db"}
            with raster_output(raster, outputs[index], overwrite, result.units, result.names, **writing) as sink:
                announce(raster)
                each = [float(looks)] * raster.count if looks else scene_looks(raster)
                if not looks:
                    report(f"Estimated looks: {', '.join(f'{count:.2f}' for count in each)}")

                def write(intensity: np.ndarray, window: Window) -> None:
                    if comparison:
                        comparison.add(intensity[0], window)
                    sink.write(result.of(intensity, window), window)

                job = _DespeckleJob(raster, despeckler, each, write)
                run_scene(
                    job,
                    job.compute,
                    despeckler.on_gpu,
                    progress and (lambda share: progress((index + share) / len(sources))),
                )  # type: ignore[arg-type]
            if comparison:
                pictures.append(comparison.picture())
            if output is None and isinstance(sources[index], np.ndarray):
                return _as_it_came(sink.result, sources[index], bool(bands) or raster.units == "complex")  # type: ignore[arg-type]
            return sink.result

    outcomes = []
    for index in range(len(sources)):
        try:
            outcomes.append(one(index))
        except InputError as error:
            outcomes.append(error)
    if preview and pictures:
        save_picture(sheet(pictures, 1), preview)
    results = [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
    raise_failures(outcomes, results)
    return results if many else results[0]
