"""Simulated scenes among a detector's real ones."""

from __future__ import annotations

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.transforms.outlines import Shape, put_shapes
from mmdet_sar.datasets.transforms.randomness import worker_rng
from mmdet_sar_core.boxes.outlines import convex
from mmdet_sar_core.rasters.scaling import SceneLevels, scale_radar
from mmdet_sar_core.simulation.draws import log_uniform
from mmdet_sar_core.simulation.ships import simulate_scene
from mmdet_sar_core.simulation.speckle import speckle
from mmdet_sar_core.simulation.terrain import land, open_sea

_RIM = 0.7 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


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
        draw, hulls = rng.random(), np.zeros((0, 5, 2))
        if draw < self.empty:
            intensity = self._empty(rng, shape)
        elif draw < self.empty + self.ships:
            intensity, _, hulls = simulate_scene(rng, shape, int(rng.integers(1, 7)), rng.random() < 0.3, varied=True)
        else:
            return results
        amplitude = np.sqrt(intensity)[..., None].repeat(np.atleast_3d(results["img"]).shape[2], 2)
        scaled = scale_radar(amplitude, SceneLevels.measure(amplitude[::3, ::3].transpose(2, 0, 1)))
        results.update(img=scaled, label_offset=0)
        # People draw outlines a little wide.
        put_shapes(results, [Shape(convex((hull[:, None] + _RIM).reshape(-1, 2)), 0, hull=hull) for hull in hulls])
        return results

    def _empty(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        level = (open_sea if rng.random() < 0.65 else land)(rng, shape)
        looks = 1 if rng.random() < 0.4 else log_uniform(rng, 1.5, 8)
        intensity = level * speckle(rng, shape, looks, max(rng.uniform(-0.5, 1.3), 0))
        if rng.random() < 0.4:
            rows, columns = np.ogrid[: self.size, : self.size]
            intensity[columns + rng.uniform(-1, 1) * rows < rng.uniform(0, 0.5) * self.size] = 0
        return intensity
