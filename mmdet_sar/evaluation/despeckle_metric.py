"""Scores of a despeckler, against a clean image or from the speckle alone."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmdet_sar_core.errors import InputError
from mmdet_sar_core.rasters.flat_regions import flat_regions


def reference_scores(despeckled: np.ndarray, clean: np.ndarray) -> dict[str, float]:
    """Compare two intensities as amplitude, clipped to 0..1."""
    from skimage.metrics import structural_similarity

    result, truth = (np.sqrt(x, dtype=np.float64).clip(0, 1) for x in (despeckled, clean))
    error = float(np.square(result - truth).mean())
    similarity = structural_similarity(truth, result, data_range=1) if min(truth.shape) >= 7 else np.nan
    return {"PSNR": -10 * np.log10(max(error, 1e-20)), "SSIM": float(similarity), "MSE": error}


def blind_scores(despeckled: np.ndarray, noisy: np.ndarray, regions: Sequence[Sequence[int]]) -> dict[str, float]:
    """Measure intensity in flat ``regions``, and the ratio image, which should be the speckle and nothing else."""
    ratio = noisy[despeckled > 0].astype(np.float64) / despeckled[despeckled > 0]
    scores = {"ratio_mean": ratio.mean(), "ratio_variance": ratio.var()} if ratio.size else {}
    variation = []
    for left, top, width, height in regions:
        flat = despeckled[top : top + height, left : left + width].astype(np.float64)
        if min(left, top) < 0 or flat.shape != (height, width) or not flat.any():
            raise InputError(f"the region {left, top, width, height} is empty or outside its image; correct it")
        variation.append(max(flat.std() / flat.mean(), 1e-6))
    if variation:
        scores.update(ENL=np.mean(np.power(variation, -2.0)), Cv=np.mean(variation))
    return scores


@METRICS.register_module()
class DespeckleMetric(BaseMetric):
    """Means over the images of ENL, Cv and the ratio's mean and variance; with clean images PSNR, SSIM and MSE too."""

    default_prefix = "despeckle"

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            noisy, despeckled, clean = sample["noisy"], sample["despeckled"], sample.get("clean")
            scores = {} if clean is None else reference_scores(despeckled, clean)
            regions = sample.get("regions") or flat_regions(noisy)
            self.results.append({**scores, **blind_scores(despeckled, noisy, regions)})

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        names = dict.fromkeys(name for scores in results for name in scores)
        return {name: float(np.mean([scores[name] for scores in results if name in scores])) for name in names}
