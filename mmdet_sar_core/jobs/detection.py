"""From scenes to a map layer of what a detector finds."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.boxes.detections import Boxes
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_outputs, check_suffix
from mmdet_sar_core.files.journal import Journal, stamp
from mmdet_sar_core.files.listing import PICTURE_SUFFIXES, Image, list_images
from mmdet_sar_core.files.shipped import find_checkpoint
from mmdet_sar_core.geo.tables import MAP_SUFFIXES, companions
from mmdet_sar_core.jobs.batches import Ranks, Report, announcer, raise_failures, scene_names, unit_options
from mmdet_sar_core.jobs.detection_records import SUFFIXES, describe, turned_of, write_detections
from mmdet_sar_core.jobs.scene_detection import DetectionJob, TileDetector
from mmdet_sar_core.masks.areas import Area
from mmdet_sar_core.masks.grids import GridMask
from mmdet_sar_core.masks.land import Land
from mmdet_sar_core.masks.vectors import VECTOR_SUFFIXES, VectorMask
from mmdet_sar_core.pictures.drawing import save_picture, sheet
from mmdet_sar_core.pictures.preview import preview as draw_preview
from mmdet_sar_core.predictors.choosing import open_predictor
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.tiling.engine import Progress, run_scenes

_USUAL_SCORE_THR = 0.3
_MOST_PREVIEWS = 6


def _open_mask(name: str | Path | None) -> VectorMask | GridMask | None:
    if not name:
        return None
    path = Path(name)
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder; name a file' if path.is_dir() else 'no such file; check the path'}")
    return VectorMask(path) if path.suffix.lower() in VECTOR_SUFFIXES else GridMask(path)


@dataclass
class _Search:
    """What holds for every scene of a run."""

    detector: TileDetector
    score_thr: float
    exclude: VectorMask | GridMask | None
    within: VectorMask | GridMask | None
    search_land: bool
    min_length: float | None
    needs_map: bool
    report: Report

    def __post_init__(self) -> None:
        self._announce, self._told_scales = announcer(self.report), {(1.0, 1.0)}

    def _area(self, mask: VectorMask | GridMask | None, raster: Raster, files: ExitStack) -> Area | None:
        area = mask.over(raster, files) if mask else None
        if mask and area and not area.touches(Window(0, 0, raster.width, raster.height)):
            self.report(f"Note: no part of {raster.name} lies within {mask.path}")
        return area

    def start(self, raster: Raster, name: str, files: ExitStack) -> DetectionJob:
        place, manifest = raster.georeference, self.detector.manifest
        if self.needs_map and not place.on_earth:
            raise InputError(
                f"{raster.name}: has no georeferencing, so it cannot go on a map; write .csv or .json, in pixels"
            )
        if self.min_length and not place.on_earth:
            raise InputError(f"{raster.name}: has no georeferencing, so no lengths in metres; drop --min-length")
        self._announce(raster)
        if not raster.has_data:
            self.report(f"Note: every pixel of {raster.name} is nodata")
        job = DetectionJob(self.detector, raster, self.score_thr)
        if not self.detector.scale and job.scales not in self._told_scales:
            self._told_scales.add(job.scales)
            factors = " across and ".join(dict.fromkeys(f"{each:g}" for each in job.scales))
            self.report(f"Resampling {raster.name} by {factors}, to suit its pixel size to the model's")

        # A mask of the user's own takes the shoreline's place.
        skips_land = manifest.afloat and place.on_earth and not (self.search_land or self.exclude or self.within)
        land = Land(raster) if skips_land or (manifest.afloat and place.at_sea_level() is not place) else None
        if land and skips_land and land.share:
            self.report(f"Skipping {land.share:.0%} of {raster.name} as land; --search-land searches it, for rivers")
        job.excluded = [
            area for area in (self._area(self.exclude, raster, files), land if skips_land else None) if area
        ]
        job.within = self._area(self.within, raster, files)

        def finish(boxes: Boxes) -> list[dict]:
            records = describe(raster, name, manifest.classes, boxes, land.at_sea(boxes.centres) if land else None)
            return [record for record in records if not self.min_length or record["length_m"] >= self.min_length]

        job.finish = finish
        return job


def detect(
    inputs: Image | Iterable[Image],
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    config: str | Path | None = None,
    checkpoint: str | Path | None = None,
    score_thr: float | None = None,
    min_length: float | None = None,
    tile: int | None = None,
    scale: float | None = None,
    exclude: str | Path | None = None,
    within: str | Path | None = None,
    search_land: bool = False,
    screen: bool = True,
    preview: str | Path | None = None,
    bands: Bands = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
    ranks: Ranks | None = None,
) -> list[dict]:
    """Find objects in files, products, folders or arrays, and return a record for each, as JSON ``output`` holds.

    The arguments are those of ``mmdet-sar detect``, which under torchrun also passes ``ranks``. If some inputs fail,
    the others are written and ``BatchError`` is raised.
    """
    if (config is None) != (checkpoint is None) or (model and config):
        raise InputError("name one model: --model NAME, or --config together with --checkpoint")
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise InputError(f"a score threshold of {score_thr} is out of range; use 0 to 1")
    sources, ranks, weights = list_images(inputs), ranks or Ranks(), checkpoint or model or "ships"
    masks, others = (
        [_open_mask(mask) for mask in (exclude, within)],
        [find_checkpoint(weights), config, exclude, within],
    )
    protected = [each for each in (*sources, *others) if isinstance(each, (str, Path))]
    for path, suffixes in ((output, SUFFIXES), (preview, PICTURE_SUFFIXES)):
        if path:
            check_suffix(path, suffixes)
            check_outputs([path, *companions(path)], overwrite, protected)

    detector = TileDetector(open_predictor(weights, "detect", ranks.own_device(device), config), tile, scale, screen)
    threshold = next(each for each in (score_thr, detector.manifest.score_thr, _USUAL_SCORE_THR) if each is not None)
    needs_map = output is not None and Path(output).suffix.lower() in MAP_SUFFIXES
    search = _Search(detector, threshold, masks[0], masks[1], search_land, min_length, needs_map, report)
    names, reading = scene_names(sources), unit_options(sources, bands, units)

    def opened(source: Any) -> Raster:
        return detector.open(source, bands=bands, **reading)

    def start(index: int, files: ExitStack) -> DetectionJob:
        return search.start(files.enter_context(opened(sources[index])), names[index], files)

    settings = [detector.predictor.settings, stamp(others), names, threshold, tile, scale, bands, units]
    journal = Journal(output, [settings, search_land, screen, min_length]) if output and len(sources) > 1 else None
    own = range(ranks.rank, len(sources), ranks.count)
    run = partial(
        run_scenes, start=start, compute=detector.compute, on_gpu=detector.predictor.on_gpu, progress=progress
    )
    finished = ranks.gather(_resumed(sources, own, run, journal, report))
    outcomes = [finished[index] for index in range(len(sources))]
    good = [(source, found) for source, found in zip(sources, outcomes) if not isinstance(found, InputError)]
    records = [record for _, found in good for record in found]
    if good and ranks.rank == 0:
        if output:
            write_detections(Path(output), records)
        if preview:
            save_picture(_previews(good, opened), preview)
        if journal:
            journal.discard()
    raise_failures(outcomes, records)
    return records


def _resumed(
    sources: Sequence[Any], own: Sequence[int], run: Any, journal: Journal | None, report: Report
) -> Iterator[tuple[int, Any]]:
    """Yield each scene's number and outcome, from the journal if it is there."""
    files = {index for index in own if journal and isinstance(sources[index], Path)}
    recalled = {index: journal.recall(sources[index]) for index in files if journal}
    left = [index for index in own if recalled.get(index) is None]
    if len(left) < len(own):
        report(f"Going on after {len(own) - len(left)} finished scene(s)")
    yield from ((index, found) for index, found in recalled.items() if found is not None)
    for outcome, index in zip(run(left), left):
        if journal and index in files and not isinstance(outcome, InputError):
            journal.keep(sources[index], outcome)
        yield index, outcome


def _previews(scenes: Sequence[tuple[Any, list[dict]]], opened: Any) -> np.ndarray:
    """Draw the scenes with the most detections."""
    pictures = []
    for source, found in sorted(scenes, key=lambda scene: -len(scene[1]))[:_MOST_PREVIEWS]:
        captions = [f"{record['label'][:8]} {record['score']:.2f}" for record in found]
        with opened(source) as raster:
            pictures.append(draw_preview(raster, turned_of(found), captions, 1600 if len(scenes) == 1 else 640))
    return sheet(pictures, 3)
