"""From a clean picture to a despeckler's training pair. ``img`` is amplitude throughout."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdet_sar.datasets.transforms.randomness import random_crop, worker_rng
from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.flat_regions import estimate_looks
from mmdet_sar_core.simulation.draws import log_uniform
from mmdet_sar_core.simulation.speckle import blurred, speckle
from mmdet_sar_core.simulation.terrain import land, open_sea


@TRANSFORMS.register_module()
class GreyToAmplitude(BaseTransform):
    """Turn an 8-bit picture into the amplitude (grey + 1) / 256."""

    def transform(self, results: dict) -> dict:
        if results["img"].dtype != np.uint8:
            raise InputError(f"{results.get('img_path')}: is not an 8-bit picture; drop GreyToAmplitude for amplitude")
        results["img"] = (np.atleast_3d(results["img"]).mean(2, np.float32) + 1) / 256
        return results


@TRANSFORMS.register_module()
class RandomBackscatter(BaseTransform):
    """Cut a square of clean amplitude, zoomed, turned and mirrored, or put simulated land or sea in its place.

    Args:
        zoom: Least and greatest resize factor.
        contrast: Amplitude is raised to a power between 1 and this, in a third of the squares.
        simulated: Share of the squares that are simulated.
    """

    def __init__(
        self, size: int = 128, zoom: tuple[float, float] = (1, 1), contrast: float = 1, simulated: float = 0
    ) -> None:
        self.size, self.zoom, self.contrast, self.simulated = size, zoom, contrast, simulated

    def transform(self, results: dict) -> dict:
        rng, shape = worker_rng(), (self.size, self.size)
        if rng.random() < self.simulated:
            level = (land if rng.random() < 0.75 else open_sea)(rng, shape)
            results["img"] = np.sqrt(cv2.GaussianBlur(level, (0, 0), rng.uniform(0.2, 0.8)))
        else:
            power = rng.uniform(1, self.contrast) if rng.random() < 1 / 3 else 1
            crop = random_crop(rng, results["img"], self.size, log_uniform(rng, *self.zoom))
            # The pedestal is a radar's noise floor.
            results["img"] = crop.clip(1 / 256) ** np.float32(power) + np.float32(0.03 * (power - 1) * rng.random())
        return results


@TRANSFORMS.register_module()
class AddSARSpeckle(BaseTransform):
    """Multiply intensity by Gamma speckle, and keep the clean amplitude as ``clean``.

    Args:
        looks: Fewest and most looks, drawn mostly near the fewest. By default the dataset's ``variance`` decides.
        correlated: Share of the images whose speckle is correlated between neighbours, as real speckle is.
        points: Share of the images that get steady point targets, 12 to 45 dB above their background.
        misstated: Share of the images whose looks reach the model wrong, as estimated looks do.
        rounded: Share of the images whose amplitude is rounded, as in 8-bit files, where fades become zeros.
        response: Least, usual and greatest width of the response that correlates it, in pixels.
        seed: Gives each image the same speckle in every run.
    """

    def __init__(
        self,
        looks: tuple[float, float] | None = None,
        correlated: float = 0,
        points: float = 0,
        misstated: float = 0,
        rounded: float = 0,
        seed: int | None = None,
        response: tuple[float, float, float] = (0.35, 0.65, 1.6),
    ) -> None:
        self.looks, self.correlated, self.points = looks, correlated, points
        self.misstated, self.rounded, self.seed, self.response = misstated, rounded, seed, response

    def transform(self, results: dict) -> dict:
        rng = worker_rng() if self.seed is None else np.random.default_rng([self.seed, results.get("sample_idx", 0)])
        clean = np.square(results["img"], dtype=np.float32).reshape(results["img"].shape[:2])
        if self.looks is None and "looks" not in results:
            raise InputError("AddSARSpeckle has no number of looks; give it looks, or the dataset a variance")
        looks = results["looks"] if self.looks is None else self._draw_looks(rng, *self.looks)
        blur = (0.0, 0.0)
        if rng.random() < self.correlated:
            width = rng.triangular(*self.response)
            blur = (width * rng.uniform(0.8, 1.2), width * rng.uniform(0.8, 1.2))
            looks = max(round(looks), 1) if looks < 2.5 else looks
        noisy = clean * speckle(rng, clean.shape, looks, blur)
        if rng.random() < self.points:
            targets = self._point_targets(rng, clean, blur)
            clean, noisy = clean + targets, noisy + targets
        stated = looks * np.exp(rng.normal(0, 0.3)) if rng.random() < self.misstated else looks
        amplitude = np.sqrt(noisy)
        if rng.random() < self.rounded:
            step = np.float32(np.sqrt(np.quantile(clean[::4, ::4], 0.1)) * rng.uniform(0.1, 1.1))
            amplitude = (amplitude / step).round() * step
        results.update(img=amplitude, clean=np.sqrt(clean), looks=stated)
        return results

    @staticmethod
    def _draw_looks(rng: np.random.Generator, fewest: float, most: float) -> float:
        if rng.random() < 0.2:
            return max(fewest, min(1, most))
        return log_uniform(rng, fewest, most if rng.random() < 0.25 else min(most, 8 * fewest))

    @staticmethod
    def _point_targets(rng: np.random.Generator, clean: np.ndarray, blur: tuple[float, float]) -> np.ndarray:
        amplitude = np.zeros_like(clean)
        for row, column in (rng.random((rng.integers(1, 8), 2)) * clean.shape).astype(int):
            height, width = rng.choice([1, 1, 1, 2, 3], 2) if rng.random() < 0.6 else (1, 1)
            level = clean[row, column] * 10 ** rng.uniform(1.2, 4.5)
            amplitude[row : row + height, column : column + width] = level**0.5
        return np.square(blurred(amplitude, blur if rng.random() < 0.7 else 0))


@TRANSFORMS.register_module()
class PackSpeckledInputs(BaseTransform):
    """Hand the first band on as (1, H, W) intensity, with its looks, estimated if need be, and any clean version."""

    def transform(self, results: dict) -> dict:
        def intensity(amplitude: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.square(np.atleast_3d(amplitude)[None, ..., 0], dtype=np.float32))

        packed = {"inputs": intensity(results["img"]), "img_path": results.get("img_path", "")}
        packed["looks"] = float(results.get("looks") or estimate_looks(packed["inputs"].numpy()))
        if "clean" in results:
            packed["clean"] = intensity(results["clean"])
        if results.get("regions"):
            packed["regions"] = torch.tensor(results["regions"])
        return packed
