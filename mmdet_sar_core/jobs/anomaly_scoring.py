"""Score scenes of any size with an anomaly model, and map what it flags."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.files.atomic import check_outputs, check_suffix
from mmdet_sar_core.files.listing import Image, list_images
from mmdet_sar_core.files.shipped import find_checkpoint
from mmdet_sar_core.geo.tables import write_csv
from mmdet_sar_core.jobs.anomaly_labels import labelled_part, labelled_summary
from mmdet_sar_core.jobs.anomaly_maps import MapWriter, drawn_paths
from mmdet_sar_core.jobs.batches import (
    Report,
    announcer,
    distinct_stems,
    raise_failures,
    scene_names,
    unit_options,
)
from mmdet_sar_core.predictors.base import Predictor
from mmdet_sar_core.predictors.choosing import open_predictor
from mmdet_sar_core.predictors.manifest import Manifest
from mmdet_sar_core.rasters.bands import Bands
from mmdet_sar_core.rasters.outputs import raster_output
from mmdet_sar_core.rasters.raster import Raster
from mmdet_sar_core.rasters.scaling import EIGHT_BITS
from mmdet_sar_core.tiling.blending import blend
from mmdet_sar_core.tiling.engine import Progress, run_scenes
from mmdet_sar_core.tiling.heat import heat_grid, heat_of_tiles, valid_pixels


class _ScoringJob:
    def __init__(self, raster: Raster, predictor: Predictor, maps: Sequence[Path]) -> None:
        self.raster, self.predictor, self.maps, self.manifest = raster, predictor, maps, predictor.manifest
        self.grid = heat_grid(raster.height, raster.width, bool(self.manifest.input_size), self.manifest.piece)
        self.windows = self.grid.windows

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray] | None:
        block = self.raster.read(window)
        nodata = np.asarray(block.mask.all(0))
        if nodata.all():
            return None
        amplitude = self.raster.as_amplitude(block)
        as_it_is = amplitude.dtype == np.uint8 and self.manifest.scaling == "optical"
        return self.predictor.scaled(amplitude, EIGHT_BITS if as_it_is else self.raster.levels, self.raster), nodata

    def gather(self, results: Iterator[tuple[Window, np.ndarray | None]]) -> tuple[float, float]:
        """Return the image's score, and the threshold for its size."""
        score, pixels, alarms = -np.inf, 0, self.manifest.alarms
        with ExitStack() as files:
            if self.maps:
                sink = files.enter_context(
                    raster_output(self.raster, self.maps[0], True, "score", ["anomaly score"], own_nodata=True)
                )
                writer = MapWriter(self.raster, self.maps[1:], alarms.threshold, alarms.tail and alarms.tail.expected)
            for window, heat in blend(self.grid, 1, results):
                score, pixels = np.fmax.reduce(heat, None, initial=score), pixels + valid_pixels(heat)
                if self.maps:
                    sink.write(heat, window)
                    writer.add(window, heat[0])
            if self.maps:
                writer.finish()
        return float(score), alarms.for_image(pixels)


def _check_kind(raster: Raster, manifest: Manifest, model: object, report: Report) -> None:
    """Whatever is of another kind than the normal scenes is anomalous all over, or nowhere."""
    if manifest.scaling != "radar" and raster.is_radar:
        if raster.is_surely_radar:
            raise InputError(f"{raster.name}: is radar, and {model} was fitted on pictures; fit one on scenes like it")
        report(f"Note: {raster.name} may be radar, and {model} was fitted on pictures")


def score_anomaly(
    inputs: Image | Iterable[Image],
    model: str | Path,
    output: str | Path | None = None,
    *,
    maps: str | Path | None = None,
    bands: Bands = None,
    units: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    report: Report = print,
    progress: Progress = None,
) -> list[dict]:
    """Return ``path``, ``score`` and ``anomalous`` for each file or array, and write them to the CSV ``output``.

    The arguments are those of ``mmdet-sar anomaly score``. If some inputs fail, the others are written and
    ``BatchError`` is raised.
    """
    inputs = [inputs] if isinstance(inputs, (str, Path, np.ndarray)) else list(inputs)
    labelled = labelled_part(Path(inputs[0])) if len(inputs) == 1 and isinstance(inputs[0], (str, Path)) else None
    sources = list_images(labelled or inputs)
    names = scene_names(sources)
    map_paths = [
        [Path(maps, f"{stem}_heat.tif"), *drawn_paths(maps, stem)] if maps else [] for stem in distinct_stems(names)
    ]
    protected = [each for each in (*sources, find_checkpoint(model)) if isinstance(each, (str, Path))]
    if output:
        check_suffix(output, [".csv"])
    check_outputs([*filter(None, [output]), *(path for paths in map_paths for path in paths)], overwrite, protected)

    predictor = open_predictor(model, "anomaly", device)
    manifest, announce, bands = predictor.manifest, announcer(report), bands or predictor.manifest.bands
    # The unit that the model was fitted with is only for files that tell none.
    reading = {"assumed_units": manifest.units, **unit_options(sources, bands, units)}
    if labelled and labelled != Path(inputs[0]):  # type: ignore[arg-type]
        report(f"Scoring {labelled} alone, which is the labelled part")
    if maps and manifest.alarms.tail:
        report(manifest.alarms.region_rate)

    def start(index: int, files: ExitStack) -> _ScoringJob:
        raster = files.enter_context(Raster(sources[index], bands, **reading))
        raster.require_data()
        announce(raster)
        _check_kind(raster, manifest, model, report)
        return _ScoringJob(raster, predictor, map_paths[index])

    def compute(tiles: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        return heat_of_tiles(lambda pieces: predictor(pieces)["heat"], tiles, manifest.piece)

    outcomes = list(run_scenes(range(len(sources)), start, compute, predictor.on_gpu, progress))
    records = [
        {
            "path": str(source) if isinstance(source, Path) else name,
            "score": round(outcome[0], 4),
            "anomalous": outcome[0] > outcome[1],
        }
        for source, name, outcome in zip(sources, names, outcomes)
        if not isinstance(outcome, InputError)
    ]
    summary = labelled and labelled_summary(labelled, records)
    if summary:
        report(summary)
    if output and records:
        write_csv(
            output, ["path", "score", "anomalous"], [{**each, "anomalous": int(each["anomalous"])} for each in records]
        )
    raise_failures(outcomes, records)
    return records
