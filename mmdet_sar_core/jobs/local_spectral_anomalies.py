"""Local RX through the tiling engine."""

from __future__ import annotations

from typing import Callable, Iterator

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.filters.local_rx import local_rx
from mmdet_sar_core.filters.rx import Background, blas
from mmdet_sar_core.rasters.cubes import Cube
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.engine import Progress, run_scene
from mmdet_sar_core.tiling.windows import Grid

_LOCAL_TILE, _LARGEST_WINDOW = 48, 101


class _LocalJob:
    def __init__(self, cube: Cube, background: Background, inner: int, outer: int, write: Callable[..., None]) -> None:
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


def score_locally(
    cube: Cube, background: Background, window: tuple[int, int], write: Callable[..., None], progress: Progress
) -> None:
    _check_windows(cube.raster, *window, background.whitening.shape[1])
    job = _LocalJob(cube, background, *window, write)
    # The tiles have a core each already.
    with blas().limit(limits=1):
        run_scene(job, job.compute, False, progress)
