"""Score scenes of any size with an anomaly model, and map what it flags."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

import numpy as np
import shapely
import torch
from mmcv.transforms import Compose
from mmdet.utils import get_test_pipeline_cfg
from rasterio.windows import Window
from scipy import ndimage

from mmdet_sar.apis.batches import Report, raise_failures, scene_names, unit_announcer
from mmdet_sar.apis.models import ready_model
from mmdet_sar.apis.outputs import raster_output
from mmdet_sar.datasets.normal_scenes import PIECE
from mmdet_sar.engine.inference import choose_device
from mmdet_sar.errors import InputError
from mmdet_sar.io.areas import marked_polygons
from mmdet_sar.io.atomic import check_outputs, check_suffix
from mmdet_sar.io.inputs import Image, list_images
from mmdet_sar.io.overviews import overview
from mmdet_sar.io.pictures import heat_overlay, save_picture, to_picture
from mmdet_sar.io.raster import Raster
from mmdet_sar.io.shipped_configs import find_checkpoint
from mmdet_sar.io.tables import write_csv, write_json, write_map_layer
from mmdet_sar.models import PasteAnomalyDetector
from mmdet_sar.tiling.blending import blend
from mmdet_sar.tiling.engine import Progress, run_scenes
from mmdet_sar.tiling.holes import fill_holes
from mmdet_sar.tiling.windows import Grid

_TILE, _OVERLAP, _PICTURE_SIDE = 768, 96, 1600
_MAP_ENDINGS = ("_heat.tif", "_overlay.png", "_regions.geojson")


class _MapWriter:
    """Turns strips of heat into the three files of ``--maps``."""

    def __init__(self, raster: Raster, paths: Sequence[Path], threshold: float) -> None:
        self.raster, self.paths, self.threshold = raster, paths, threshold
        self.scaled, self.factor = overview(raster, _PICTURE_SIDE)
        self.shrunk = np.full(self.scaled.shape[:2], np.nan, np.float32)
        self.pieces: list[Any] = []
        self.peaks: list[float] = []

    def add(self, window: Window, heat: np.ndarray) -> None:
        # By maximum, so that a small object still shows.
        narrow = np.fmax.reduceat(heat, np.arange(0, window.width, self.factor), 1)
        np.fmax.at(self.shrunk, (window.row_off + np.arange(window.height)) // self.factor, narrow)
        flagged = heat > self.threshold
        if flagged.any():
            parts = ndimage.label(flagged)[0]
            for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
                own = parts[rows, columns] == number
                self.pieces.append(marked_polygons(own, columns.start, window.row_off + rows.start)[0])
                self.peaks.append(float(heat[rows, columns][own].max()))

    def finish(self) -> None:
        shrunk = np.nan_to_num(self.shrunk, nan=float(np.nanmin(self.shrunk)))
        save_picture(heat_overlay(to_picture(self.scaled), shrunk, self.threshold), self.paths[1])
        pieces = np.array(self.pieces, object)
        regions = shapely.get_parts(shapely.union_all(pieces)) if len(pieces) else pieces
        peaks = np.full(len(regions), -np.inf)
        piece, region = shapely.STRtree(regions).query(shapely.point_on_surface(pieces), "intersects")
        np.maximum.at(peaks, region, np.array(self.peaks)[piece])
        records = [{"score": round(peak, 4), "pixels": int(each.area)} for peak, each in zip(peaks.tolist(), regions)]
        place = self.raster.georeference
        if place.on_earth:
            write_map_layer(
                self.paths[2], {"score": float, "pixels": int}, records, shapely.transform(regions, place.to_lonlat)
            )
            return
        features = [
            {"type": "Feature", "geometry": shapely.geometry.mapping(each), "properties": record}
            for each, record in zip(regions, records)
        ]
        write_json(self.paths[2], {"type": "FeatureCollection", "coordinate_unit": "pixel", "features": features})


class _ScoringJob:
    def __init__(self, raster: Raster, model: PasteAnomalyDetector, scaling: Compose, maps: Sequence[Path]) -> None:
        self.raster, self.threshold, self.scaling, self.maps = raster, float(model.threshold), scaling, maps
        # A model that resizes its input gets tiles of the size that it learned from.
        size, overlap = (PIECE, PIECE // 4) if model.input_size else (_TILE, _OVERLAP)
        self.grid = Grid(raster.height, raster.width, size, overlap)
        self.windows = self.grid.windows

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray] | None:
        block = self.raster.read(window)
        nodata = np.asarray(block.mask.all(0))
        if nodata.all():
            return None
        results = {
            "img": self.raster.as_amplitude(block),
            "scene_levels": self.raster.levels,
            "img_path": self.raster.name,
        }
        return self.scaling(results)["img"], nodata

    def gather(self, results: Iterator[tuple[Window, np.ndarray | None]]) -> float:
        score = -np.inf
        with ExitStack() as files:
            if self.maps:
                sink = files.enter_context(raster_output(self.raster, self.maps[0], True, "score", ["anomaly score"]))
                writer = _MapWriter(self.raster, self.maps, self.threshold)
            for window, heat in blend(self.grid, 1, results):
                score = np.fmax.reduce(heat, None, initial=score)
                if self.maps:
                    sink.write(heat, window)
                    writer.add(window, heat[0])
            if self.maps:
                writer.finish()
        return float(score)


def _map_paths(folder: Path, names: Sequence[str]) -> list[list[Path]]:
    stems = [Path(name).stem for name in names]
    clash = len({stem.casefold() for stem in stems}) < len(stems)
    stems = [f"{index}_{stem}" if clash else stem for index, stem in enumerate(stems, 1)]
    return [[folder / f"{stem}{ending}" for ending in _MAP_ENDINGS] for stem in stems]


def score_anomaly(
    inputs: Image | Iterable[Image],
    model: str | Path,
    output: str | Path | None = None,
    *,
    maps: str | Path | None = None,
    bands: Sequence[int] | str | None = None,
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
    sources = list_images(inputs)
    names = scene_names(sources)
    map_paths = _map_paths(Path(maps), names) if maps else [[] for _ in sources]
    protected = [each for each in (*sources, find_checkpoint(model)) if isinstance(each, (str, Path))]
    if output:
        check_suffix(output, [".csv"])
    check_outputs([*filter(None, [output]), *(path for paths in map_paths for path in paths)], overwrite, protected)

    chosen = choose_device(device)
    network = ready_model(model, PasteAnomalyDetector, chosen)
    loader, *steps, _ = get_test_pipeline_cfg(network.cfg)
    scaling, announce, threshold = Compose(steps), unit_announcer(report), float(network.threshold)

    def start(index: int, files: ExitStack) -> _ScoringJob:
        raster = files.enter_context(Raster(sources[index], bands or loader.get("bands"), units or loader.get("units")))
        raster.require_data()
        announce(raster)
        return _ScoringJob(raster, network, scaling, map_paths[index])

    def compute(tiles: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        images = torch.from_numpy(np.stack([fill_holes(*tile) for tile in tiles])).permute(0, 3, 1, 2)
        heat = network.score(images.to(chosen))[1].cpu().numpy()
        return [np.where(nodata, np.float32(np.nan), each)[None] for each, (_, nodata) in zip(heat, tiles)]

    outcomes = list(run_scenes(range(len(sources)), start, compute, chosen, progress))
    records = [
        {
            "path": str(source) if isinstance(source, Path) else name,
            "score": round(score, 4),
            "anomalous": score > threshold,
        }
        for source, name, score in zip(sources, names, outcomes)
        if not isinstance(score, InputError)
    ]
    if output and records:
        write_csv(
            output, ["path", "score", "anomalous"], [{**each, "anomalous": int(each["anomalous"])} for each in records]
        )
    raise_failures(outcomes, records)
    return records
