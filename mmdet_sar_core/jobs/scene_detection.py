"""Run a detector over whole scenes."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.boxes.overlap import one_for_each_object
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.jobs.pixel_sizes import suited_scales
from mmdet_sar_core.masks.areas import Area
from mmdet_sar_core.predictors.base import Predictor
from mmdet_sar_core.rasters.bands import Bands, polarisation_of
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.resizing import resized
from mmdet_sar_core.tiling.merging import merge_boxes
from mmdet_sar_core.tiling.screening import worth_a_look
from mmdet_sar_core.tiling.windows import Grid

TILE, SMALLEST_TILE, LARGEST_TILE = 1024, 64, 4096
# The screen needs sea to compare with, and a smaller image costs little anyway.
_SMALLEST_SCREENED = 384**2
_SAME_IN_TWO_BANDS = (0.25, 0.6)


class _Tile(NamedTuple):
    job: DetectionJob
    amplitude: np.ndarray


class TileDetector:
    """A predictor, ready for scenes.

    Args:
        tile: Largest side of a tile, as the model sees it. By default 1,024, or what the pipeline resizes to.
        scale: Resize each scene by this first: its pixel size over the model's. By default its pixel size decides.
        screen: For ships, run the network only around what stands out.
    """

    def __init__(
        self, predictor: Predictor, tile: int | None = None, scale: float | None = None, screen: bool = True
    ) -> None:
        self.predictor, self.manifest, self.scale = predictor, predictor.manifest, scale
        self.tile = tile or (min(self.manifest.resize[:2]) if self.manifest.resize else TILE)
        self.screen = screen and self.manifest.afloat
        if not SMALLEST_TILE <= self.tile <= LARGEST_TILE or not 1 / 16 <= (1 if scale is None else scale) <= 16:
            raise InputError(
                f"a tile of {self.tile} at a scale of {scale or 1:g} is out of range; "
                f"use --tile {SMALLEST_TILE} to {LARGEST_TILE} and --scale 0.0625 to 16"
            )

    def open(self, source: Any, *, bands: Bands = None, units: str | None = None, **options: Any) -> Raster:
        """Open a scene as the pipeline would.

        A model of one band gets one band for each polarisation that is named, or else the first of two.
        """
        bands = bands or self.manifest.bands
        units = units or (None if options.get("assumed_units") else self.manifest.units)
        raster = Raster(source, bands, units, **options)
        if bands or self.manifest.channels != 1 or raster.count == 1:
            return raster
        named = list(map(polarisation_of, raster.band_names))
        wanted = [named.index(each) for each in dict.fromkeys(named) if each] or ([0] if raster.count == 2 else [])
        if len(wanted) in (0, raster.count):
            return raster
        with raster:
            stored = np.reshape(raster.bands, (raster.count, -1))[wanted].ravel().tolist()
            return Raster(source, stored, units, **{"assumed_units": raster.known_units, **options})

    def compute(self, tiles: list[_Tile]) -> list[Boxes]:
        """Gather the views and parts of all tiles by their size, so that a batch of chips stays one batch."""
        by_size: dict[tuple, list] = defaultdict(list)
        for number, (job, amplitude) in enumerate(tiles):
            for view, part, image in job.views(amplitude):
                by_size[image.shape].append((number, view, part, image))
        found: list[list[tuple[int, Boxes]]] = [[] for _ in tiles]
        for shape, members in by_size.items():
            outputs = self.predictor([image for *_, image in members])
            boxes = Boxes.of(*(outputs.get(name) for name in ("boxes", "scores", "labels", "corners", "sizes")))
            for index, (number, view, part, _) in enumerate(members):
                own, factor = (
                    boxes.take(outputs["image_index"] == index),
                    (part.width / shape[1], part.height / shape[0]),
                )
                found[number].append((view, own.moved((part.col_off, part.row_off), factor)))
        return [
            one_for_each_object(
                Boxes.joined([boxes for _, boxes in parts]),
                np.repeat([view for view, _ in parts], [len(boxes.scores) for _, boxes in parts])
                if parts
                else np.zeros(0),
                *_SAME_IN_TWO_BANDS,
            )
            for parts in found
        ]


@dataclass
class DetectionJob:
    """One scene for the tiling engine. It gathers the merged boxes, or what ``finish`` makes of them."""

    detector: TileDetector
    raster: Raster
    score_thr: float = 0.0
    excluded: Sequence[Area] = ()
    within: Area | None = None
    finish: Callable[[Boxes], Any] | None = None
    windows: list[Window] = field(init=False)

    def __post_init__(self) -> None:
        detector, raster = self.detector, self.raster
        across, down = (detector.scale, detector.scale) if detector.scale else suited_scales(raster, detector.manifest)
        self.scales = (across * detector.manifest.scale, down * detector.manifest.scale)
        size = min(round(detector.tile / math.sqrt(math.prod(self.scales))), 2 * LARGEST_TILE)
        self.grid = Grid(raster.height, raster.width, size, min(round(96 / min(self.scales)), size // 4))
        self.windows = self.grid.windows
        self.levels = raster.levels if raster.has_data else None
        # Each polarisation is searched by itself, since a ship may show in one alone.
        apart = detector.manifest.channels == 1 and all(map(polarisation_of, raster.band_names))
        self._views = [[band] for band in range(raster.count)] if apart else [list(range(raster.count))]
        # In a scene that has to be shrunk, the screen's margins would be too narrow.
        self._screened = (
            detector.screen and raster.height * raster.width >= _SMALLEST_SCREENED and max(self.scales) >= 1
        )

    def read(self, window: Window) -> _Tile | None:
        skipped = any(area.covers(window) for area in self.excluded) or (
            self.within and not self.within.touches(window)
        )
        amplitude = None if skipped or not self.levels else self.raster.read_amplitude(window)
        return _Tile(self, amplitude) if amplitude is not None and amplitude.any() else None

    def views(self, amplitude: np.ndarray) -> Iterator[tuple[int, Window, np.ndarray]]:
        """Yield what the model is to see of a tile, with the number of its view and its place in the tile."""
        assert self.levels is not None
        whole, predictor = Window(0, 0, *amplitude.shape[1::-1]), self.detector.predictor
        for view, bands in enumerate(self._views):
            values = amplitude if len(self._views) == 1 else np.ascontiguousarray(amplitude[..., bands])
            parts = worth_a_look(values[..., 0]) if self._screened else [whole]
            # A GPU is quickest on tiles of one size.
            for part in [whole] if parts and predictor.on_gpu else parts:
                image = values[part.toslices()]
                if self.scales != (1, 1):
                    image = resized(
                        image, *(max(round(side * scale), 1) for side, scale in zip(image.shape[1::-1], self.scales))
                    )
                yield view, part, predictor.scaled(image, self.levels.select(bands), self.raster)

    def gather(self, results: Iterator[tuple[Window, Boxes | None]]) -> Any:
        # Weak boxes take part in the merge whatever the threshold, so that it only filters.
        boxes = merge_boxes(self.grid, results)
        boxes = boxes.take((boxes.scores >= self.score_thr) & (boxes.sides > 0).all(1))
        for area in self.excluded:
            boxes = boxes.take(~area.contains(boxes.centres)) if len(boxes.scores) else boxes
        if self.within and len(boxes.scores):
            boxes = boxes.take(self.within.contains(boxes.centres))
        return self.finish(boxes) if self.finish else boxes
