"""From scenes to a map layer of what a detector finds."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
from mmdet.models.detectors import BaseDetector
from mmdet.utils import get_test_pipeline_cfg

from mmdet_sar.apis.batches import Ranks, Report, raise_failures, scene_names, unit_announcer
from mmdet_sar.apis.detection_records import SUFFIXES, corners_of, describe, write_detections
from mmdet_sar.apis.models import class_names, load_model, ready_model, stored_score_thr
from mmdet_sar.engine.inference import choose_device, for_inference
from mmdet_sar.engine.preview import preview as draw_preview
from mmdet_sar.engine.scene_detection import DetectionJob, TileDetector, lift_caps
from mmdet_sar.errors import InputError
from mmdet_sar.io.areas import Area
from mmdet_sar.io.atomic import check_output, check_suffix
from mmdet_sar.io.inputs import Image, list_images
from mmdet_sar.io.journal import Journal, stamp
from mmdet_sar.io.pictures import PICTURE_SUFFIXES, save_picture, sheet
from mmdet_sar.io.shipped_configs import find_checkpoint
from mmdet_sar.io.tables import MAP_SUFFIXES
from mmdet_sar.tiling.engine import Progress, run_scenes

_USUAL_SCORE_THR = 0.3
_MOST_PREVIEWS = 6


def detect(
    inputs: Image | Iterable[Image],
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    config: str | Path | None = None,
    checkpoint: str | Path | None = None,
    score_thr: float | None = None,
    tile: int | None = None,
    scale: float = 1.0,
    exclude: str | Path | None = None,
    within: str | Path | None = None,
    preview: str | Path | None = None,
    bands: Sequence[int] | str | None = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> list[dict]:
    """Find objects in files, folders or arrays, and return a record for each, as ``output`` in JSON would hold.

    The arguments are those of ``mmdet-sar detect``. If some inputs fail, the others are written and
    ``BatchError`` is raised.
    """
    if (config is None) != (checkpoint is None) or (model and config):
        raise InputError("name one model: --model NAME, or --config together with --checkpoint")
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise InputError(f"a score threshold of {score_thr} is out of range; use 0 to 1")
    sources, ranks, weights = list_images(inputs), Ranks(output), find_checkpoint(checkpoint or model or "ships")
    for mask in filter(None, (exclude, within)):
        if not Path(mask).is_file():
            raise InputError(f"{mask}: no such file; check the path")
    protected = [each for each in (*sources, exclude, within, weights) if isinstance(each, (str, Path))]
    for path, suffixes in ((output, SUFFIXES), (preview, PICTURE_SUFFIXES)):
        if path:
            check_suffix(path, suffixes)
            check_output(path, overwrite, protected)

    chosen = choose_device(ranks.own_device(device))
    network = (
        for_inference(load_model(weights, config, BaseDetector), chosen)
        if config
        else ready_model(weights, BaseDetector, chosen, score_thr)
    )
    threshold = next(each for each in (score_thr, stored_score_thr(network), _USUAL_SCORE_THR) if each is not None)
    lift_caps(network, threshold)
    detector = TileDetector(network, get_test_pipeline_cfg(network.cfg), tile, scale)
    opened = partial(detector.open, bands=bands, units=units)
    names, classes, announce = scene_names(sources), class_names(network), unit_announcer(report)
    needs_map = output is not None and Path(output).suffix.lower() in MAP_SUFFIXES

    def start(index: int, files: ExitStack) -> DetectionJob:
        raster = files.enter_context(opened(sources[index]))
        if needs_map and not raster.georeference.on_earth:
            raise InputError(
                f"{raster.name}: has no georeferencing, so it cannot go on a map; write .csv or .json, in pixels"
            )
        announce(raster)
        if not raster.has_data:
            report(f"Note: every pixel of {raster.name} is nodata")
        outside, inside = (Area(mask, raster) if mask else None for mask in (exclude, within))
        for mask, area in ((exclude, outside), (within, inside)):
            if area and not len(area.polygons):
                report(f"Note: no part of {raster.name} lies within {mask}")
        return DetectionJob(
            detector, raster, threshold, outside, inside, partial(describe, raster, names[index], classes)
        )

    settings = [network.cfg.model, get_test_pipeline_cfg(network.cfg), stamp([weights, exclude, within]), names]
    journal = Journal(output, [settings, threshold, tile, scale, bands, units]) if output and len(sources) > 1 else None
    own = range(ranks.rank, len(sources), ranks.count)
    run = partial(run_scenes, start=start, compute=detector.compute, device=detector.device, progress=progress)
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
        scores = np.array([record["score"] for record in found])
        with opened(source) as raster:
            pictures.append(draw_preview(raster, corners_of(found), scores, 1600 if len(scenes) == 1 else 640))
    return sheet(pictures, 3)
