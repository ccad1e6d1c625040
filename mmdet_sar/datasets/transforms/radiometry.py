"""Augmentation that makes one sensor's images look like those of others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.speckle import speckle
from mmdet_sar.datasets.transforms.randomness import worker_rng
from mmdet_sar.io.scaling import compress, expand


@TRANSFORMS.register_module()
class RandomSharedLevel(BaseTransform):
    """Scale some chips by the mean level of all so far, before ``ScaleSARRaster``.

    A chip alone is stretched to its own level. In a whole scene, calm water stays dark and a harbour glares.

    Args:
        prob: Share of the chips that are treated so.
    """

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob
        self._total, self._count = 0.0, 0

    def transform(self, results: dict) -> dict:
        levels = results["scene_levels"]
        own = float(np.mean(levels.mean))
        self._total, self._count = self._total + own, self._count + 1
        if np.random.rand() < self.prob:
            change = self._total / self._count / own
            results["scene_levels"] = replace(levels, mean=[band * change for band in levels.mean])
        return results


@TRANSFORMS.register_module()
class RandomSARRadiometry(BaseTransform):
    """Vary the gain, contrast and speckle of ``img``, after ``ScaleSARRaster``.

    Args:
        gain: Amplitude is multiplied by up to this, or divided: a tile's level is not its scene's.
        gamma: Amplitude is raised to a power of up to this, or its inverse.
        speckle_prob: Share of the images that get more speckle.
        looks: Fewest and most looks of that speckle.
    """

    def __init__(
        self, gain: float = 3.0, gamma: float = 1.4, speckle_prob: float = 0.15, looks: tuple[int, int] = (1, 5)
    ) -> None:
        self.gain, self.gamma, self.speckle_prob, self.looks = gain, gamma, speckle_prob, looks

    def transform(self, results: dict) -> dict:
        rng = worker_rng()
        gain, gamma = np.array([self.gain, self.gamma], np.float32) ** rng.triangular(-1, 0, 1, 2).astype(np.float32)
        amplitude = np.exp(np.log(expand(np.atleast_3d(results["img"])).clip(1e-12)) * gamma) * gain
        if rng.random() < self.speckle_prob:
            looks, blur = int(rng.integers(self.looks[0], self.looks[1] + 1)), max(rng.uniform(-0.5, 1), 0)
            for band in range(amplitude.shape[2]):
                amplitude[..., band] *= np.sqrt(speckle(rng, amplitude.shape[:2], looks, blur))
        results["img"] = compress(amplitude)
        return results
