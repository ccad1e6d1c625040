"""Simulated scenes among a detector's real ones."""

from __future__ import annotations

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from mmdet_sar.datasets.simulation import simulate_scene
from mmdet_sar.datasets.speckle import speckle
from mmdet_sar.datasets.terrain import land, open_sea
from mmdet_sar.datasets.transforms.randomness import log_uniform, worker_rng
from mmdet_sar.io.scaling import SceneLevels, scale_radar


@TRANSFORMS.register_module()
class RandomSimulatedScene(BaseTransform):
    """Put a simulated scene in place of a labelled image, once that is scaled.

    Args:
        empty: Chance of sea or land with no objects. Chips nearly all hold a target, and a whole scene nearly nowhere.
        ships: Chance of sea with ships of class 0, sharper and larger than most real ones.
    """

    def __init__(self, empty: float = 0.1, ships: float = 0, size: int = 384) -> None:
        self.empty, self.ships, self.size = empty, ships, size

    def transform(self, results: dict) -> dict:
        rng, shape = worker_rng(), (self.size, self.size)
        draw, boxes = rng.random(), np.zeros((0, 4))
        if draw < self.empty:
            intensity = self._empty(rng, shape)
        elif draw < self.empty + self.ships:
            intensity, boxes = simulate_scene(rng, shape, int(rng.integers(1, 7)), rng.random() < 0.3, varied=True)
        else:
            return results
        amplitude = np.sqrt(intensity)[..., None].repeat(np.atleast_3d(results["img"]).shape[2], 2)
        results.update(
            img=scale_radar(amplitude, SceneLevels.measure(amplitude[::3, ::3].transpose(2, 0, 1))),
            # People draw boxes a little wide.
            gt_bboxes=HorizontalBoxes((boxes + [-1, -1, 1, 1]).astype(np.float32)),
            gt_bboxes_labels=np.zeros(len(boxes), np.int64),
            gt_ignore_flags=np.zeros(len(boxes), bool),
        )
        return results

    def _empty(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        level = (open_sea if rng.random() < 0.65 else land)(rng, shape)
        looks = 1 if rng.random() < 0.4 else log_uniform(rng, 1.5, 8)
        intensity = level * speckle(rng, shape, looks, max(rng.uniform(-0.5, 1.3), 0))
        if rng.random() < 0.4:
            rows, columns = np.ogrid[: self.size, : self.size]
            intensity[columns + rng.uniform(-1, 1) * rows < rng.uniform(0, 0.5) * self.size] = 0
        return intensity
