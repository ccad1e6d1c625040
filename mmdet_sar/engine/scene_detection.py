"""Run any mmdet detector over whole scenes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import torch
from mmcv.transforms import Compose
from mmengine.dataset import pseudo_collate
from rasterio.windows import Window

from mmdet_sar.datasets.transforms import ScaleSARRaster
from mmdet_sar.datasets.transforms.randomness import resized
from mmdet_sar.errors import InputError
from mmdet_sar.io.areas import Area
from mmdet_sar.io.raster import Raster
from mmdet_sar.tiling.merging import Boxes, merge_boxes
from mmdet_sar.tiling.windows import Grid

TILE, SMALLEST_TILE, LARGEST_TILE = 1024, 64, 4096
_CAPS = {"nms_pre": 100_000, "max_per_img": 100_000}
# Each proposal costs a pass of the second stage.
_PROPOSAL_CAPS = {"nms_pre": 10_000, "max_per_img": 4_000}


def lift_caps(model: Any, score_thr: float) -> None:
    """Let a tile return every object that scores ``score_thr``. mmdet's configs stop at 100."""
    for module in model.modules():
        stages = getattr(module, "test_cfg", None)
        for cfg in stages if isinstance(stages, (list, tuple)) else [stages]:
            if isinstance(cfg, dict) and "nms" in cfg:
                proposes = module is getattr(model, "rpn_head", None)
                caps = _PROPOSAL_CAPS if proposes else _CAPS
                cfg.update({key: max(cfg[key], most) for key, most in caps.items() if cfg.get(key, 0) > 0})
                if not proposes and "score_thr" in cfg:
                    cfg["score_thr"] = min(cfg["score_thr"], score_thr)


class TileDetector:
    """A detector with its test pipeline, ready for tiles.

    Args:
        tile: Largest side of a tile, as the model sees it. By default 1,024, or what the pipeline resizes to.
        scale: Resize the scene by this first: its pixel size over the model's.
    """

    def __init__(self, model: Any, pipeline: Sequence[dict], tile: int | None = None, scale: float = 1.0) -> None:
        loader, *steps = pipeline
        resizing = next((step["scale"] for step in steps if step["type"] == "Resize" and step.get("scale")), TILE)
        tile = tile or int(np.min(resizing))
        if not SMALLEST_TILE <= tile <= LARGEST_TILE or not 1 / 16 <= scale <= 16:
            raise InputError(
                f"a tile of {tile} at a scale of {scale:g} is out of range; "
                f"use --tile {SMALLEST_TILE} to {LARGEST_TILE} and --scale 0.0625 to 16"
            )
        self.model, self.scale = model, scale
        self.size = min(round(tile / scale), 2 * LARGEST_TILE)
        self.overlap = min(round(96 / scale), self.size // 4)
        self.reads_rasters = loader["type"] == "LoadSARRaster"
        self.reading = {key: loader.get(key) for key in ("bands", "units")}
        self.channels = next((step.get("channels") for step in steps if step["type"] == "ScaleSARRaster"), None)
        self.steps = Compose([step for step in steps if step["type"] != "LoadAnnotations"])

    def open(self, source: Any, bands: Sequence[int] | str | None = None, units: str | None = None) -> Raster:
        """Open a scene as the pipeline would. A model of one band takes the first of two polarisations."""
        bands, units = bands or self.reading["bands"], units or self.reading["units"]
        raster = Raster(source, bands, units)
        if bands or raster.count != 2 or self.channels != 1:
            return raster
        with raster:
            return Raster(source, raster.bands[: len(raster.bands) // 2], units or raster.known_units)

    def prepare(self, raster: Raster, window: Window) -> tuple[dict, np.ndarray] | None:
        """Return a tile as the model takes it and the factors that resized it, or None if it has no data."""
        image = raster.read_amplitude(window)
        if not image.any():
            return None
        width, height = (max(round(side * self.scale), 1) for side in (window.width, window.height))
        image = image if self.scale == 1 else resized(image, width, height)
        results = {"img": image, "scene_levels": raster.levels, "img_path": raster.name, "img_id": 0}
        results.update(img_shape=(height, width), ori_shape=(height, width), scale_factor=(1.0, 1.0))
        if not self.reads_rasters:
            # What mmdet's own loader would give: 8-bit BGR.
            method = "optical" if image.dtype == np.uint8 or raster.count == 3 else "radar"
            scaled = ScaleSARRaster(method, 3)(results)["img"]
            results["img"] = np.ascontiguousarray(scaled[..., ::-1].round(), np.uint8)
        return self.steps(results), np.array([width / window.width, height / window.height] * 2)

    def compute(self, tiles: list[tuple[dict, np.ndarray]]) -> list[Boxes]:
        samples = self.model.test_step(pseudo_collate([packed for packed, _ in tiles]))
        found = [sample.pred_instances.cpu() for sample in samples]
        return [
            Boxes(each.bboxes.double().numpy() / factors, each.scores.double().numpy(), each.labels.numpy())
            for each, (_, factors) in zip(found, tiles)
        ]

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device


@dataclass
class DetectionJob:
    """One scene for the tiling engine. It gathers the merged boxes, or what ``finish`` makes of them."""

    detector: TileDetector
    raster: Raster
    score_thr: float = 0.0
    exclude: Area | None = None
    within: Area | None = None
    finish: Callable[[Boxes], Any] | None = None
    windows: list[Window] = field(init=False)

    def __post_init__(self) -> None:
        self.grid = Grid(self.raster.height, self.raster.width, self.detector.size, self.detector.overlap)
        self.windows = self.grid.windows

    def read(self, window: Window) -> Any:
        if (self.exclude and self.exclude.share_of(window) > 1 - 1e-7) or (
            self.within and not self.within.share_of(window)
        ):
            return None
        return self.detector.prepare(self.raster, window) if self.raster.has_data else None

    def gather(self, results: Iterator[tuple[Window, Boxes | None]]) -> Any:
        # Weaker boxes stay until the merge, as one may be the other half of a strong one.
        strong = ((window, boxes and boxes.take(boxes.scores >= self.score_thr / 3)) for window, boxes in results)
        boxes = merge_boxes(self.grid, strong)
        boxes = boxes.take((boxes.scores >= self.score_thr) & (boxes.sides > 0).all(1))
        if self.exclude:
            boxes = boxes.take(~self.exclude.contains(boxes.centres))
        if self.within:
            boxes = boxes.take(self.within.contains(boxes.centres))
        return self.finish(boxes) if self.finish else boxes
