"""Despeckle a raster of any size, keeping its units, bands, place and nodata."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from rasterio.windows import Window

from mmdet_sar.apis.batches import Report, unit_announcer
from mmdet_sar.apis.models import ready_model
from mmdet_sar.apis.outputs import raster_output
from mmdet_sar.datasets.flat_regions import estimate_looks
from mmdet_sar.engine.inference import choose_device, for_inference
from mmdet_sar.errors import InputError
from mmdet_sar.io.inputs import Image
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.sources import has_bands_first
from mmdet_sar.io.units import from_intensity, to_intensity
from mmdet_sar.models.despecklers import BaseDespeckler, LocalSpeckleFilter, LogSpeckleFilter
from mmdet_sar.tiling.blending import blend
from mmdet_sar.tiling.engine import Progress, run_scene
from mmdet_sar.tiling.windows import Grid

_TILE, _OVERLAP = 768, 32
_LOCAL_TILE = 512
_FILTERS: dict[str, Callable[..., BaseDespeckler]] = {
    **dict.fromkeys(("lee", "kuan"), LocalSpeckleFilter),
    **dict.fromkeys(("wavelet", "nlm", "bm3d"), LogSpeckleFilter),
}
_NETWORKS = {"unet": "despeckle", "d2se-cnn": "d2se-cnn", "id-cnn": "id-cnn"}


def _despeckler(method: str | Path, device: torch.device) -> BaseDespeckler:
    name = str(method).lower()
    if name in _FILTERS:
        return for_inference(_FILTERS[name](name, radiometric=True), device)
    if name not in _NETWORKS and not name.endswith(".safetensors"):
        raise InputError(
            f"the method {method} is unknown; use {', '.join([*_NETWORKS, *_FILTERS])} or a .safetensors file"
        )
    model = ready_model(_NETWORKS.get(name, method), BaseDespeckler, device)
    model.radiometric = True
    return model


def scene_looks(raster: Raster) -> list[float]:
    """Estimate each band's looks from patches all over the scene."""
    for sparse in (True, False):
        windows = raster.patches(128, 8) if sparse else raster.strips()
        blocks = (to_intensity(raster.read(window), raster.units) for window in windows)
        patches = list(islice((block for block in blocks if block.any()), 64 if sparse else 2))
        if patches:
            break
    return [estimate_looks(patch[band] for patch in patches) for band in range(raster.count)]


class _DespeckleJob:
    def __init__(self, raster: Raster, model: BaseDespeckler, looks: list[float], write: Callable[..., None]) -> None:
        self.raster, self.model, self.looks, self.write = raster, model, looks, write
        # A local filter reaches only half its window, and is quickest on tiles that fit the cache.
        tiling = (_LOCAL_TILE, 8 * (model.window // 2)) if isinstance(model, LocalSpeckleFilter) else (_TILE, _OVERLAP)
        self.grid = Grid(raster.height, raster.width, *tiling)
        self.windows = self.grid.windows

    def read(self, window: Window) -> np.ma.MaskedArray | None:
        block = self.raster.read(window)
        return None if block.mask.all() else block

    def compute(self, blocks: list[np.ma.MaskedArray]) -> list[np.ndarray]:
        units = self.raster.units
        intensity = np.stack([to_intensity(block, units) for block in blocks], 1)
        nodata = np.stack([block.mask for block in blocks], 1)
        for band, looks in enumerate(self.looks):
            intensity[band] = self.model.despeckle_tiles(intensity[band], [looks] * len(blocks), nodata[band])
        results = from_intensity(intensity, units)
        if nodata.any():
            results[nodata] = np.nan
        return list(results.swapaxes(0, 1))

    def gather(self, results: Iterator[tuple[Window, np.ndarray | None]]) -> None:
        for window, values in blend(self.grid, self.raster.count, results):
            self.write(values, window)


def despeckle(
    source: Image,
    output: str | Path | None = None,
    *,
    looks: float | None = None,
    method: str | Path = "unet",
    bands: Sequence[int] | str | None = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> Any:
    """Despeckle a file or an array. The arguments are those of ``mmdet-sar despeckle``.

    The result is float32 in the input's unit, or intensity for complex input. With ``output`` it is written as a
    GeoTIFF, whose path is returned. Without, it is returned: (H, W), or with the bands where the input has them
    (last, for a file), and NaN for nodata.
    """
    if looks is not None and not 0.1 <= looks <= 10_000:
        raise InputError(f"{looks} looks is out of range; use 0.1 to 10,000, or leave it to be estimated")
    chosen = choose_device(device)
    model = _despeckler(method, chosen)
    with Raster(source, bands, units) as raster:
        raster.require_data()
        unit = "intensity" if raster.units == "complex" else raster.units
        with raster_output(raster, output, overwrite, units=unit) as sink:
            unit_announcer(report)(raster)
            each = [float(looks)] * raster.count if looks else scene_looks(raster)
            if not looks:
                report(f"Estimated looks: {', '.join(f'{count:.2f}' for count in each)}")
            job = _DespeckleJob(raster, model, each, sink.write)
            run_scene(job, job.compute, chosen, progress)
    if output is not None or not isinstance(source, np.ndarray) or source.ndim == 2:
        return sink.result
    result = np.atleast_3d(sink.result)
    result = result.transpose(2, 0, 1) if has_bands_first(source) else result
    if raster.count == 1 and (bands or raster.units == "complex"):
        return sink.result
    # Grey that came as three equal bands goes back as three.
    return np.ascontiguousarray(np.broadcast_to(result, source.shape) if raster.count == 1 else result)


@TRANSFORMS.register_module()
class DespeckleSARRaster(BaseTransform):
    """Despeckle the amplitude in ``img`` on the CPU, between ``LoadSARRaster`` and ``ScaleSARRaster``."""

    def __init__(self, method: str = "unet", looks: float | None = None) -> None:
        self.model, self.looks = _despeckler(method, choose_device("cpu")), looks

    def transform(self, results: dict) -> dict:
        image = np.atleast_3d(results["img"])
        if image.dtype == np.uint8 and image.shape[2] == 3:
            # A radar picture that JPEG has tinted. Its levels are measured anew.
            image, results["scene_levels"] = image.mean(2, keepdims=True), None
        intensity = np.square(image, dtype=np.float32).transpose(2, 0, 1)
        looks = [self.looks or estimate_looks([band]) for band in intensity]
        results["img"] = np.sqrt(self.model.despeckle_tiles(intensity, looks)).transpose(1, 2, 0)
        return results
