"""RX over a whole hyperspectral cube."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import torch
from rasterio.windows import Window

from mmdet_sar.apis.outputs import raster_output
from mmdet_sar.errors import InputError
from mmdet_sar.io.inputs import Image
from mmdet_sar.io.raster import Raster
from mmdet_sar.models.anomaly.rx import Background, local_rx
from mmdet_sar.tiling.engine import Progress, run_scene
from mmdet_sar.tiling.windows import Grid

_LOCAL_TILE, _LARGEST_WINDOW = 48, 101


class _Cube:
    """A raster as spectra. A band that is mostly nodata is dead, and is left out instead of its pixels."""

    def __init__(self, raster: Raster) -> None:
        self.raster = raster
        filled = raster.band_cover
        self.live = np.flatnonzero(filled >= 0.5 * filled.max())

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return (H · W, bands) values and which pixels have all of theirs."""
        block = self.raster.read(window)
        block = block if len(self.live) == len(block) else block[self.live]
        return block.filled(0).reshape(len(block), -1).T, ~block.mask.any(0).ravel()

    def spectra(self) -> Iterator[np.ndarray]:
        for window in self.raster.strips():
            values, valid = self.read(window)
            yield values if valid.all() else values[valid]


class _LocalJob:
    def __init__(self, cube: _Cube, background: Background, inner: int, outer: int, write: Callable[..., None]) -> None:
        self.cube, self.background, self.inner, self.outer, self.write = cube, background, inner, outer, write
        self.windows = Grid(cube.raster.height, cube.raster.width, _LOCAL_TILE, 0).windows

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, tuple[slice, slice]]:
        raster, reach = self.cube.raster, self.outer
        left, top, width, height = window.flatten()
        around = Window(left - reach, top - reach, width + 2 * reach, height + 2 * reach)
        around = around.intersection(Window(0, 0, raster.width, raster.height))
        values, valid = self.cube.read(around)
        area = Window(left - around.col_off, top - around.row_off, width, height).toslices()
        return values, valid.reshape(around.height, around.width), area

    def compute(self, tiles: list) -> Iterator[np.ndarray]:
        for values, valid, area in tiles:
            white = self.background.whiten(values).reshape(*valid.shape, -1)
            yield np.where(valid[area], local_rx(white, valid, area, self.inner, self.outer), np.nan)

    def gather(self, results: Iterator[tuple[Window, np.ndarray]]) -> None:
        for window, scores in results:
            self.write(scores[None], window)


def _check_windows(raster: Raster, inner: int, outer: int, directions: int) -> None:
    most = min(raster.height, raster.width, _LARGEST_WINDOW)
    if not (inner % 2 and outer % 2 and 0 < inner < outer <= most):
        raise InputError(
            f"{raster.name}: windows of {inner} and {outer} do not suit it; use odd sides, rising, up to {most}"
        )
    if outer**2 - inner**2 <= directions:
        enough = int(np.ceil((2 * directions + inner**2) ** 0.5)) | 1
        raise InputError(
            f"{raster.name}: {outer**2 - inner**2} background pixels are too few for {directions} bands; "
            f"use --window {inner},{enough}, or fewer --bands"
        )


def rx(
    cube: Image,
    output: str | Path | None = None,
    *,
    window: tuple[int, int] | None = None,
    bands: Sequence[int] | str | None = None,
    overwrite: bool = False,
    progress: Progress = None,
) -> Any:
    """Return (H, W) RX scores with NaN for nodata, or write them to the GeoTIFF ``output`` and return its path.

    The background is the whole cube, or with ``window`` the pixels between an inner and an outer square.
    """
    # The unit does not matter: values are taken as they are stored.
    with Raster(cube, bands, "amplitude") as raster:
        raster.require_data()
        with raster_output(raster, output, overwrite, "score", ["RX score"]) as sink:
            spectra = _Cube(raster)
            background = Background.of(spectra.spectra())
            if background is None:
                raise InputError(f"{raster.name}: no pixel has data in every band; choose other --bands")
            if window:
                _check_windows(raster, *window, background.whitening.shape[1])
                job = _LocalJob(spectra, background, *window, sink.write)
                run_scene(job, job.compute, torch.device("cpu"), progress)
                return sink.result
            for strip in raster.strips():
                values, valid = spectra.read(strip)
                sink.write(np.where(valid, background.score(values), np.nan).reshape(1, strip.height, -1), strip)
                if progress:
                    progress((strip.row_off + strip.height) / raster.height)
    return sink.result
