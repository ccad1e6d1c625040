"""Augmentation that makes one sensor's images look like those of others."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.transforms.randomness import worker_rng
from mmdet_sar_core.rasters.scaling import compress, expand
from mmdet_sar_core.simulation.draws import log_uniform
from mmdet_sar_core.simulation.speckle import speckle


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
        saturate_prob: Share of the images whose brightest values are cut off, as in an 8-bit picture.
        blur_prob: Share of the images that are blurred, as by multilooking or a coarser sensor.
        noise_prob: Share of the images that get a rougher sea, or a higher noise floor.
    """

    def __init__(
        self,
        gain: float = 3.0,
        gamma: float = 1.4,
        speckle_prob: float = 0.15,
        looks: tuple[int, int] = (1, 5),
        saturate_prob: float = 0.0,
        blur_prob: float = 0.0,
        noise_prob: float = 0.0,
    ) -> None:
        self.gain, self.gamma, self.speckle_prob, self.looks = gain, gamma, speckle_prob, looks
        self.saturate_prob, self.blur_prob, self.noise_prob = saturate_prob, blur_prob, noise_prob

    def transform(self, results: dict) -> dict:
        rng = worker_rng()
        gain, gamma = np.array([self.gain, self.gamma], np.float32) ** rng.triangular(-1, 0, 1, 2).astype(np.float32)
        amplitude = np.exp(np.log(expand(np.atleast_3d(results["img"])).clip(1e-12)) * gamma) * gain
        if rng.random() < self.blur_prob:
            amplitude = np.atleast_3d(cv2.GaussianBlur(amplitude, (0, 0), rng.uniform(0.4, 1.1)))
        if rng.random() < self.noise_prob:
            floor = speckle(rng, amplitude.shape[:2], log_uniform(rng, 1, 6), max(rng.uniform(-0.3, 1), 0))
            level = np.float32(amplitude.mean() * log_uniform(rng, 0.3, 1.3))
            amplitude = np.hypot(amplitude, np.sqrt(floor)[..., None] * level * (amplitude > 1e-6))
        if rng.random() < self.speckle_prob:
            looks, blur = int(rng.integers(self.looks[0], self.looks[1] + 1)), max(rng.uniform(-0.5, 1), 0)
            for band in range(amplitude.shape[2]):
                amplitude[..., band] *= np.sqrt(speckle(rng, amplitude.shape[:2], looks, blur))
        if rng.random() < self.saturate_prob:
            amplitude = np.minimum(amplitude, np.float32(amplitude.mean() * log_uniform(rng, 4, 20)))
        results["img"] = compress(amplitude)
        return results
